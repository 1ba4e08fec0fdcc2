"""The `clean` stage."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, Field

from corpus_pipeline.corpus.user_regex import compile_regex
from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job
from corpus_pipeline.stages.corpus.base import ShardStage
from corpus_pipeline.stages.fields import ByteCount, NormalForm, Text
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    from corpus_pipeline.corpus.edits import Edit
    from corpus_pipeline.corpus.shards import Corpus, Shard


def _compiles(source: str) -> str:
    compile_regex(source)
    return source


class Clean(ShardStage):
    """Rewrite and filter documents. The steps run in the order of the settings below.

    Each document that is removed is listed in `dropped.jsonl`, with its file, line and reason.
    """

    random = False

    kind: Literal["clean"]
    normalize: NormalForm | None = Field(None, description="A Unicode normal form.")
    strip_lines: bool = Field(False, description="Remove white space from both ends of each line.")
    keep_matches: Annotated[Text, AfterValidator(_compiles)] | None = Field(
        None,
        description="Keep only this regex's whole matches, joined with nothing between them. "
        "The metric `unmatched_bytes` counts what is removed.",
    )
    min_document_bytes: ByteCount | None = Field(None, description="Drop smaller documents.")
    dedup: bool = Field(False, description="Keep only the first of equal documents.")

    def model_post_init(self, context: Any) -> None:
        if not any(self.keyed_settings().values()):
            raise ValueError(f"nothing is cleaned. Set one of {', '.join(self.keyed_settings())}.")

    def libraries(self) -> tuple[str, ...]:
        return ("unicodedata",) * bool(self.normalize) + ("regex",) * bool(self.keep_matches)

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return Estimate(disk=text_bytes, text={"": text_bytes})

    def edit(self, shard: Shard) -> Edit:
        from corpus_pipeline.corpus.cleaning import rewrite

        return rewrite(shard, self.normalize, self.strip_lines, self.keep_matches)

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        """Duplicates are found across shards, so documents are dropped in a second pass."""
        from corpus_pipeline.corpus.cleaning import drop_documents, find_duplicates, fingerprint

        rewritten = CorpusOutput.of(corpus, {})
        if self.normalize or self.strip_lines or self.keep_matches:
            rewritten = super().process(job, corpus)
        corpus = rewritten.parts[""]
        duplicates: list[Any] = [None] * len(corpus.shards)
        if self.dedup:
            parts = job.map(fingerprint, corpus.shards, corpus.shard_bytes)
            duplicates = find_duplicates([part.folder for part in parts], corpus)
        edits = [partial(drop_documents, self.min_document_bytes, found) for found in duplicates]
        output = self.apply(job, corpus, edits)
        return replace(output, metrics=rewritten.metrics | output.metrics)

    def review(self, job: Job, corpus: Corpus, output: CorpusOutput) -> None:
        if corpus.documents and not output.metrics["documents"]:
            raise InputError(
                f"all {corpus.documents:,} documents are under min_document_bytes. Lower it"
                + (", or check keep_matches." if self.keep_matches else ".")
            )
        if (share := (output.metrics.get("unmatched_bytes") or 0) / max(corpus.bytes, 1)) > 0.5:
            job.warn(
                f"keep_matches removes {share:.0%} of the text. It keeps nothing that the regex "
                r"does not match: add \s for spaces, and \p{M} for vowel signs."
            )
