"""The `classify` stage."""

from __future__ import annotations

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from corpus_pipeline.curation.classifying import LABEL_PREFIX, Prediction, predict
from corpus_pipeline.curation.fasttext_file import model_labels
from corpus_pipeline.errors import InputError, PipelineError, did_you_mean
from corpus_pipeline.processes import WorkerDied, map_in_processes
from corpus_pipeline.progress import advance
from corpus_pipeline.stages.base import Identity, Probe, SettingError, Source
from corpus_pipeline.stages.corpus.base import SIZE_METRICS, batches_for_processes
from corpus_pipeline.stages.corpus.measuring import MeasuringStage
from corpus_pipeline.stages.fields import Location, Text, Unkeyed
from corpus_pipeline.tokenizer.files import is_hub_name
from corpus_pipeline.tokenizer.formats.hub import fetch
from corpus_pipeline.units import listed

if TYPE_CHECKING:
    from corpus_pipeline.corpus.edits import Edit
    from corpus_pipeline.corpus.shards import Shard


class Classify(MeasuringStage):
    """Add a fastText model's best label and its probability, such as a document's language.

    The whole document is read as one line, and a blank one gets null. Each core holds a copy of the
    model. No text is copied. It needs the extra `fasttext`.
    """

    output_revision = 2
    metric_globs = SIZE_METRICS
    headline = ("documents", "bytes")

    kind: Literal["classify"]
    path: Annotated[Text | None, Location()] = Field(
        None, description="The model's `.bin` or `.ftz` file."
    )
    hub: Annotated[Text | None, Unkeyed()] = Field(
        None, description="A repository on the Hub, such as `cis-lmu/glotlid`."
    )
    file: Annotated[Text, Unkeyed()] = Field("model.bin", description="The model's file in `hub`.")
    revision: Annotated[Text | None, Unkeyed()] = Field(
        None, description="A branch, tag or commit of `hub`. The manifest records the commit."
    )
    field: Text = Field(
        "language",
        description="Gets the label, without `__label__`. `FIELD_score` gets its probability.",
    )
    label: Text | None = Field(
        None, description="Add only this label's probability, as `FIELD_score`."
    )

    # What `identify` found.
    _file: str = ""
    _label: str | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.path and self.hub:
            raise SettingError("hub", "path and hub each name a model. Keep one of them.")
        if not self.path and not self.hub:
            raise SettingError("path", "set path (a fastText model's file) or hub (a repository).")
        for setting in ("file", "revision"):
            if self.path and setting in self.model_fields_set:
                raise SettingError(setting, f"{setting} belongs to hub. Remove it, or use hub.")
        if self.hub and not is_hub_name(self.hub):
            raise SettingError(
                "hub", f"{self.hub!r} is not like 'owner/name'. For a file, use path."
            )
        if self.field == "text":
            raise SettingError("field", "'text' is the document itself. Choose another name.")
        return self

    def new_fields(self) -> list[str]:
        score = f"{self.field}_score"
        return [score] if self.label else [self.field, score]

    def name_remedy(self) -> tuple[str, str]:
        return "field", "Set field to another name."

    def libraries(self) -> tuple[str, ...]:
        return ("fasttext-predict", "fasttext")

    def origin(self) -> str | None:
        return self.hub

    def identify(self, probe: Probe) -> Identity:
        if not find_spec("fasttext"):
            raise InputError(
                "classify needs the fastText library: pip install 'corpus-pipeline[fasttext]'"
            )
        path, location, pins = Path(self.path or ""), str(self.path), {}
        if self.hub:
            if not (fetched := fetch(self.hub, self.file, self.revision)):
                raise InputError(f"{self.hub} on the Hub has no {self.file}. Set file to its name.")
            path, commit = fetched, fetched.parents[len(Path(self.file).parts) - 1].name
            location, pins = f"hf://{self.hub}@{commit}/{self.file}", {"revision": commit}
        elif not path.is_file():
            raise InputError(f"{path}: no such file. For a name on the Hub, set hub.")
        [digest] = probe.digest_files([(str(path), None)])
        self._file, self._label = str(path), self._own_label(model_labels(path))
        return Identity([Source("model", digest, location)], path.stat().st_size, pins=pins)

    def _own_label(self, labels: list[str]) -> str | None:
        """Return `label` as the model spells it."""
        by_name = {label.removeprefix(LABEL_PREFIX): label for label in labels}
        if self.label and (name := self.label.removeprefix(LABEL_PREFIX)) not in by_name:
            raise InputError(
                f"the model has no label {name!r}.{did_you_mean(name, by_name)} "
                f"Set label to one of {listed(list(by_name), 10)}."
            )
        return by_name[name] if self.label else None

    def edit(self, shard: Shard) -> Edit:
        import numpy as np
        import pyarrow as pa

        from corpus_pipeline.corpus.edits import Edit
        from corpus_pipeline.corpus.fields import label_column, number_column

        predictions = self._predictions(shard)
        labels = {name: n for n, name in enumerate(dict.fromkeys(p[0] for p in predictions if p))}
        indices = np.array([labels[p[0]] if p else -1 for p in predictions], np.int64)
        scores = np.array([p[1] if p else 0 for p in predictions], np.float64)
        columns = {
            self.field: label_column([name.removeprefix(LABEL_PREFIX) for name in labels], indices),
            f"{self.field}_score": number_column(scores, indices >= 0),
        }
        names = self.new_fields()
        return Edit(fields=pa.Table.from_arrays([columns[name] for name in names], names=names))

    def _predictions(self, shard: Shard) -> list[Prediction]:
        texts = shard.texts()
        batches, predictions = batches_for_processes(texts, self._cores), []

        def call(rows: slice) -> partial[list[Prediction]]:
            documents = list(map(bytes, texts.take(rows).views()))
            return partial(predict, self._file, self._label, documents)

        try:
            results = map_in_processes(call, batches, self._cores, f"classify {self._run_id}")
            for rows, result in zip(batches, results, strict=True):
                predictions += result
                advance(int(texts.take(rows).sizes.sum()))
        except WorkerDied as error:
            raise PipelineError(
                f"the process that ran the model ended with {error}. Each worker holds a copy of "
                "the model, so if memory ran out, use fewer --workers."
            ) from None
        return predictions
