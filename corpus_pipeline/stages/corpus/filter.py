"""The `filter` stage."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from corpus_pipeline.corpus.user_regex import checked_regex, compile_regex, map_documents, search
from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Job
from corpus_pipeline.stages.corpus.base import SIZE_METRICS, ShardStage, require_field
from corpus_pipeline.stages.fields import Text
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

    from corpus_pipeline.corpus.edits import Edit, Editor
    from corpus_pipeline.corpus.shards import Corpus, Shard


class Bounds(BaseModel, extra="forbid", frozen=True):
    min: str | None = None
    max: str | None = None


Test = list[str] | Bounds


def _as_test(value: Any) -> Any:
    """One value stands for a list of one."""
    test = [value] if isinstance(value, str) else value
    if isinstance(test, dict):
        valid = test.keys() <= {"min", "max"} and all(
            isinstance(v, str) and v for v in test.values()
        )
    else:
        valid = isinstance(test, list) and all(isinstance(item, str) for item in test)
    if not (valid and test):
        raise ValueError("a test is a value, a list of values, or bounds like {min: 3, max: 5}.")
    return test


class Filter(ShardStage):
    """Keep the documents whose fields pass every test and whose text does not match a regex.

    Each document that is removed is listed in `dropped.jsonl`, with the first test that it failed.
    `where` reads no text.
    """

    random = False
    output_revision = 2
    metric_globs = f"{SIZE_METRICS} dropped.where.* dropped.drop_regex"

    kind: Literal["filter"]
    where: dict[Text, Annotated[Test, BeforeValidator(_as_test)]] | None = Field(
        None,
        description="Tests of the fields that `load` kept: a value, a list of values, or inclusive "
        "bounds, as in `{lang: [hi, mr], score: {min: 3}, nsfw: false}`. A null passes no test.",
    )
    drop_regex: Annotated[Text, AfterValidator(checked_regex)] | None = Field(
        None, description="Drop a document that holds a match of this regex."
    )

    def model_post_init(self, context: Any) -> None:
        if not (self.where or self.drop_regex):
            raise ValueError("nothing is filtered. Set where or drop_regex.")

    def keyed_settings(self) -> dict[str, Any]:
        """The tests are a list, so that `diff` shows a change of their order."""
        settings = super().keyed_settings()
        return settings | {"where": [list(test) for test in (settings["where"] or {}).items()]}

    def libraries(self) -> tuple[str, ...]:
        return ("regex",) if self.drop_regex else ()

    def editor_for(self, corpus: Corpus) -> Editor:
        return partial(self.edit, schema=corpus.field_schema(self.where) if self.where else None)

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        for name in self.where or ():
            require_field("where", name, corpus)
            _check_every_file_has(name, corpus)
        return super().process(job, corpus)

    def edit(self, shard: Shard, schema: pa.Schema | None = None) -> Edit:
        import numpy as np

        from corpus_pipeline.corpus.edits import Edit

        drop = {}
        if self.where:
            fields = shard.fields(schema)
            drop = {f"where.{n}": ~_passes(shard, n, fields[n], t) for n, t in self.where.items()}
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
        return Edit(drop)


def _check_every_file_has(name: str, corpus: Corpus) -> None:
    """A file that calls the field something else would otherwise be dropped whole."""
    from corpus_pipeline.corpus.fields import file_without

    if file := file_without(corpus.shards, name):
        raise InputError(
            f"{file}: no record has the field {name!r}, so `where` would drop the whole file. "
            "Rename the field there, name the file under exclude, or load and filter it apart."
        )


def _passes(shard: Shard, name: str, column: pa.ChunkedArray, test: Test) -> NDArray[np.bool_]:
    import numpy as np

    from corpus_pipeline.corpus.conditions import Mismatch, is_among, is_within

    if column.null_count == len(column):
        return np.zeros(len(column), bool)
    try:
        if isinstance(test, Bounds):
            return is_within(column, test.min, test.max)
        return is_among(column, test)
    except Mismatch as error:
        raise InputError(
            f"{shard.origins().place(error.row)}: the field {name!r} {error}"
        ) from None
