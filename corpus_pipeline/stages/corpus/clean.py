"""The `clean` stage."""

from __future__ import annotations

import shutil
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, Field

from corpus_pipeline.corpus.user_regex import compile_regex
from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job, Stage
from corpus_pipeline.stages.fields import ByteCount, CorpusRef, NormalForm, Text
from corpus_pipeline.stages.outputs import CorpusOutput, Metrics

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus


def _compiles(source: str) -> str:
    compile_regex(source)
    return source


class Clean(Stage):
    """Rewrite and filter documents. The steps run in the order of the settings below.

    Each document that is removed is listed in `dropped.jsonl`, with its file, line and reason.
    """

    output_type = CorpusOutput
    random = False
    headline = ("documents", "bytes", "dropped")

    kind: Literal["clean"]
    input: CorpusRef
    normalize: NormalForm | None = Field(None, description="A Unicode normal form.")
    strip_lines: bool = Field(False, description="Remove white space from both ends of each line.")
    keep_matches: Annotated[Text, AfterValidator(_compiles)] | None = Field(
        None,
        description="Keep only this regex's whole matches, joined with nothing between them. "
        "The metric `unmatched_bytes` gives the loss.",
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

    def run(self, job: Job) -> CorpusOutput:
        corpus = job.corpus(self.input)
        rewritten, losses = corpus, Metrics()
        if self.normalize or self.strip_lines or self.keep_matches:
            rewritten, losses = self._rewrite(job, corpus)
        kept, reasons = self._filter(job, rewritten)
        if corpus.documents and not kept.documents:
            raise InputError(
                f"all {corpus.documents:,} documents are under min_document_bytes. Lower it"
                + (", or check keep_matches." if self.keep_matches else ".")
            )
        if (share := (losses.get("unmatched_bytes") or 0) / max(corpus.bytes, 1)) > 0.5:
            job.warn(
                f"keep_matches removes {share:.0%} of the text. It keeps nothing that the regex "
                r"does not match: add \s for spaces, and \p{M} for vowel signs."
            )
        metrics: Metrics = {
            "dropped": reasons.total(),
            **{f"dropped.{reason}": count for reason, count in reasons.items()},
            **losses,
            "input_documents": corpus.documents,
            "input_bytes": corpus.bytes,
        }
        return CorpusOutput.of(kept, metrics)

    def _rewrite(self, job: Job, corpus: Corpus) -> tuple[Corpus, Metrics]:
        from corpus_pipeline.corpus.cleaning import Rewriting, rewrite_shard
        from corpus_pipeline.corpus.shards import Corpus, Shard

        work = partial(
            rewrite_shard, Rewriting(self.normalize, self.strip_lines, self.keep_matches)
        )
        shards, losses = [], Counter[str]()
        parts = job.map(work, corpus.shards, corpus.shard_bytes, keep=True)
        for part, shard in zip(parts, corpus.shards, strict=True):
            shards.append(Shard(part.folder / "text", shard.documents, part.value["bytes"]))
            losses.update(part.value["losses"])
        return Corpus(shards), dict(losses)

    def _filter(self, job: Job, corpus: Corpus) -> tuple[Corpus, Counter[str]]:
        from corpus_pipeline.corpus.cleaning import filter_shard, find_duplicates, fingerprint_shard
        from corpus_pipeline.corpus.shards import Corpus

        duplicates: list[Any] = [[] for _ in corpus.shards]
        if self.dedup:
            parts = job.map(fingerprint_shard, corpus.shards, corpus.shard_bytes)
            duplicates = find_duplicates([part.folder for part in parts], corpus)
        work = partial(filter_shard, self.min_document_bytes or 0)
        tasks = list(zip(corpus.shards, duplicates, strict=True))
        asked = {"too_short": self.min_document_bytes, "duplicate": self.dedup}
        shards, reasons = [], Counter({reason: 0 for reason in asked if asked[reason]})
        with (job.folder / "dropped.jsonl").open("wb") as listing:
            parts = job.map(work, tasks, corpus.shard_bytes, keep=True)
            for part, shard in zip(parts, corpus.shards, strict=True):
                kept = part.value["kept"]
                shards.append(replace(shard, selection=part.folder / "kept.npy", **kept))
                reasons.update(part.value["dropped"])
                with (part.folder / "dropped.jsonl").open("rb") as rows:
                    shutil.copyfileobj(rows, listing)
        return Corpus(shards), reasons
