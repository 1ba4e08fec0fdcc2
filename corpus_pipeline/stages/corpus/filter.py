"""The `filter` stage."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, Field

from corpus_pipeline.corpus.user_regex import checked_regex, compile_regex, map_documents, search
from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Identity, Job, Probe, Source
from corpus_pipeline.stages.corpus.base import SIZE_METRICS, ShardStage, require_field
from corpus_pipeline.stages.corpus.where import (
    Conditions,
    Test,
    WrittenTest,
    described,
    listed_files,
    listed_values,
    nested,
    passes,
)
from corpus_pipeline.stages.fields import NestedLocation, Text
from corpus_pipeline.stages.outputs import CorpusOutput, Metrics
from corpus_pipeline.units import listed

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

    from corpus_pipeline.corpus.edits import Edit, Editor
    from corpus_pipeline.corpus.shards import Corpus, Shard

_SEEN = "seen."  # starts the counts that serve only for warnings, and are not metrics


class Filter(ShardStage):
    """Keep the documents whose fields pass every test and whose text does not match a regex.

    Each document that is removed is listed in `dropped.jsonl`, with the first test that it failed.
    `where` reads no text. The metric `failed.where.FIELD` counts the documents that fail a test,
    and `failed_only.where.FIELD` those that fail no other test of `where`.
    """

    random = False
    output_revision = 6
    metric_globs = f"""{SIZE_METRICS} dropped.where.* dropped.drop_regex failed.where.*
        failed_only.where.*"""

    kind: Literal["filter"]
    where: Annotated[dict[Text, WrittenTest] | None, NestedLocation("in_file")] = Field(
        None,
        description="Tests of kept or added fields: a value, a list of values, or inclusive "
        "bounds, as in `{lang: [hi, mr], score: {min: 3}, nsfw: false}`. A test may also be "
        "`{regex: PATTERN}`, `{in_file: PATH}` for a file with one value a line, or `{not: TEST}`. "
        "A null passes no test.",
    )
    drop_regex: Annotated[Text, AfterValidator(checked_regex)] | None = Field(
        None, description="Drop a document that holds a match of this regex."
    )

    def model_post_init(self, context: Any) -> None:
        if not (self.where or self.drop_regex):
            raise ValueError("nothing is filtered. Set where or drop_regex.")

    def keyed_settings(self) -> dict[str, Any]:
        """The tests are a list, so that `diff` shows a change of their order."""
        tests = [[name, described(test)] for name, test in (self.where or {}).items()]
        return super().keyed_settings() | {"where": tests}

    def _conditions(self) -> list[tuple[str, Conditions]]:
        return [(name, one) for name, test in (self.where or {}).items() for one in nested(test)]

    def identify(self, probe: Probe) -> Identity:
        files = [(name, one.in_file) for name, one in self._conditions() if one.in_file]
        for name, path in files:
            if not Path(path).is_file():
                raise InputError(f"{path}: no such file. Correct in_file in the test of {name!r}.")
        digests = probe.digest_files([(path, None) for _, path in files]) if files else []
        return Identity([Source(n, d, path) for (n, path), d in zip(files, digests, strict=True)])

    def libraries(self) -> tuple[str, ...]:
        uses_regex = self.drop_regex or any(one.regex for _, one in self._conditions())
        return ("regex",) if uses_regex else ()

    def editor_for(self, corpus: Corpus) -> Editor:
        return partial(self.edit, schema=corpus.field_schema(self.where) if self.where else None)

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        for name in (self.where or ()) if corpus.documents else ():  # else it has no fields
            require_field("where", name, corpus)
            _check_every_file_has(name, corpus)
        output = super().process(job, corpus)
        if corpus.documents:
            self._warn_of_idle_tests(job, output.metrics)
        metrics = {key: value for key, value in output.metrics.items() if not key.startswith(_SEEN)}
        return replace(output, metrics=metrics)

    def _warn_of_idle_tests(self, job: Job, counts: Metrics) -> None:
        """A misspelt value would filter in silence."""
        for name, test in (self.where or {}).items():
            values = enumerate(listed_values(test))
            if absent := [v for n, v in values if counts.get(f"{_SEEN}{n}.{name}") == 0]:
                job.warn(
                    f"no document has {listed(list(map(repr, absent)))} in the field {name!r}. "
                    "Values are compared whole and with their case, so check the spelling."
                )
            files = range(len(listed_files(test)))
            if not all(counts.get(f"{_SEEN}file{n}.{name}") for n in files):
                job.warn(
                    f"no value of the field {name!r} is in its in_file. Values are compared whole "
                    "and with their case, so a list of domains matches no URL."
                )

    def edit(self, shard: Shard, schema: pa.Schema | None = None) -> Edit:
        import numpy as np

        from corpus_pipeline.corpus.edits import Edit

        drop, counts = {}, {}
        if self.where:
            fields = shard.fields(schema)
            for name, test in self.where.items():
                passed, files_found = self._apply_test(shard, name, fields[name], test)
                drop[f"where.{name}"] = ~passed
                for number, is_found in enumerate(files_found):
                    counts[f"{_SEEN}file{number}.{name}"] = int(is_found)
                for number, is_found in enumerate(_find_labels(fields[name], listed_values(test))):
                    counts[f"{_SEEN}{number}.{name}"] = int(is_found)
            fails_one = np.sum(list(drop.values()), axis=0, dtype=np.int32) == 1
            for reason, fails in drop.items():
                counts[f"failed.{reason}"] = int(np.count_nonzero(fails))
                counts[f"failed_only.{reason}"] = int(np.count_nonzero(fails & fails_one))
        if self.drop_regex:
            left = np.flatnonzero(
                ~np.any([np.zeros(shard.documents, bool), *drop.values()], axis=0)
            )
            pattern, matched = compile_regex(self.drop_regex), np.zeros(shard.documents, bool)
            matched[left] = map_documents(
                lambda text: search(pattern, text) is not None,
                shard.texts().take(left),
                lambda index: shard.origins().place(left[index]),
            )
            drop["drop_regex"] = matched
        return Edit(drop, counts=counts)

    def _apply_test(
        self, shard: Shard, name: str, column: pa.ChunkedArray, test: Test
    ) -> tuple[NDArray[np.bool_], list[bool]]:
        """Return which values pass, and whether each of the test's files has any of them."""
        import numpy as np

        from corpus_pipeline.corpus.conditions import Mismatch
        from corpus_pipeline.corpus.value_files import shared_file

        if column.null_count == len(column):
            return np.zeros(len(column), bool), []
        try:
            in_files = {
                path: shared_file(path, self._run_id).holds(column) for path in listed_files(test)
            }
            return passes(column, test, in_files)[0], [bool(f.any()) for f in in_files.values()]
        except Mismatch as error:
            raise InputError(
                f"{shard.origins().place(error.row)}: the field {name!r} {error}"
            ) from None


def _find_labels(column: pa.ChunkedArray, values: list[str]) -> list[bool]:
    """Return whether the column has each value, or nothing unless they are compared as text."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from corpus_pipeline.corpus.conditions import are_days

    if not values or column.type != pa.string() or are_days(values):
        return []
    found = set(column.filter(pc.is_in(column, pa.array(values))).unique().to_pylist())
    return [value in found for value in values]


def _check_every_file_has(name: str, corpus: Corpus) -> None:
    """A file that calls the field something else would otherwise be dropped whole."""
    from corpus_pipeline.corpus.fields import file_without

    if file := file_without(corpus.shards, name):
        raise InputError(
            f"{file}: no record has the field {name!r}, so `where` would drop the whole file. "
            "Rename the field there, name the file under exclude, or load and filter it apart."
        )
