"""The `clean` stage."""

from __future__ import annotations

import unicodedata
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, Field

from corpus_pipeline.corpus.user_regex import check_replacement, checked_regex
from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job
from corpus_pipeline.stages.corpus.base import SIZE_METRICS, ShardStage
from corpus_pipeline.stages.fields import ByteCount, NormalForm, Text
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    from corpus_pipeline.corpus.edits import Edit
    from corpus_pipeline.corpus.shards import Corpus, Shard


def _checked_rules(rules: dict[str, str]) -> dict[str, str]:
    for source, replacement in rules.items():
        check_replacement(source, replacement)
    return rules


class Clean(ShardStage):
    """Rewrite and filter documents. The steps run in the order of the settings below.

    Each document that is removed is listed in `dropped.jsonl`, with its file, line and reason.
    """

    output_revision = 5
    random = False
    metric_globs = f"""{SIZE_METRICS} dropped.too_short dropped.duplicate stripped_bytes
        replacements rule_matches.* replaced_documents replaced_bytes unmatched_bytes"""

    kind: Literal["clean"]
    normalize: NormalForm | None = Field(None, description="A Unicode normal form.")
    strip_lines: bool = Field(False, description="Remove white space from both ends of each line.")
    replace: Annotated[dict[Text, str], AfterValidator(_checked_rules)] | None = Field(
        None,
        description=r"A mapping from regex to replacement, applied in order. `\1` is a group, and "
        "`''` deletes the match. The metric `rule_matches.N` counts the matches of rule N, from 1.",
    )
    keep_matches: Annotated[Text, AfterValidator(checked_regex)] | None = Field(
        None,
        description="Keep only this regex's whole matches, joined with nothing between them. "
        "The metric `unmatched_bytes` counts what is removed.",
    )
    min_document_bytes: ByteCount | None = Field(None, description="Drop smaller documents.")
    dedup: bool = Field(False, description="Keep only the first of equal documents.")

    def model_post_init(self, context: Any) -> None:
        if not any(self.keyed_settings().values()):
            raise ValueError(f"nothing is cleaned. Set one of {', '.join(self.keyed_settings())}.")

    def keyed_settings(self) -> dict[str, Any]:
        """The rules are a list, so that `diff` shows a change of their order."""
        rules = [list(rule) for rule in (self.replace or {}).items()]
        return super().keyed_settings() | {"replace": rules or None}

    def libraries(self) -> tuple[str, ...]:
        uses_regex = bool(self.keep_matches or self.replace)
        return ("unicodedata",) * bool(self.normalize) + ("regex",) * uses_regex

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return Estimate(disk=text_bytes * self.rewrites_text(), text={"": text_bytes})

    def edit(self, shard: Shard) -> Edit:
        from corpus_pipeline.corpus.edits import Edit

        edit = self._rewritten(shard) if self.rewrites_text() else Edit()
        if self.dedup or not self.min_document_bytes:
            return edit
        sizes = shard.sizes() if edit.texts is None else edit.texts.sizes
        return replace(edit, drop={"too_short": sizes < self.min_document_bytes})

    def _rewritten(self, shard: Shard) -> Edit:
        from corpus_pipeline.corpus.cleaning import Rewriting, rewrite
        from corpus_pipeline.pretokenize.normalize import normalize_texts
        from corpus_pipeline.pretokenize.stripping import strip_lines

        texts, counts = normalize_texts(shard.texts(), self.normalize), Counter[str]()
        if self.strip_lines:
            size, texts = texts.sizes.sum(), strip_lines(texts)
            counts["stripped_bytes"] = int(size - texts.sizes.sum())
        return rewrite(Rewriting(self.replace, self.keep_matches), shard, texts, counts)

    def goes_shard_by_shard(self) -> bool:
        return not self.dedup

    def rewrites_text(self) -> bool:
        return bool(self.normalize or self.strip_lines or self.replace or self.keep_matches)

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        """Duplicates are found across shards, so documents are dropped in a second pass."""
        from corpus_pipeline.curation.exact_duplicates import ExactJoin, drop_documents
        from corpus_pipeline.stages.corpus.joins import hash_shards, run_join, warn_of_repeats

        if not self.dedup:
            return super().process(job, corpus)
        rewrites = self.rewrites_text()
        rewritten = super().process(job, corpus) if rewrites else CorpusOutput.of(corpus, {})
        corpus = rewritten.parts[""]
        warn_of_repeats(job, corpus, "dedup drops the copies again")
        repeats = run_join(job, ExactJoin(), hash_shards(job, corpus, "documents"), corpus)
        edits = [partial(drop_documents, self.min_document_bytes, found) for found in repeats]
        output = self.apply(job, corpus, edits)
        return CorpusOutput(rewritten.metrics | output.metrics, output.parts)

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
        if (share := (output.metrics.get("replaced_bytes") or 0) / max(corpus.bytes, 1)) > 0.5:
            job.warn(f"replace removes {share:.0%} of the text. Check what its regexes match.")
        for number, source in enumerate(self.replace or (), 1):
            if corpus.documents and not output.metrics[f"rule_matches.{number}"]:
                job.warn(
                    f"rule {number} of replace, {source!r}, matches nothing.{self._why(source)}"
                )

    def _why(self, source: str) -> str:
        """Return the likely reason why a regex matches nothing, if there is one."""
        if "\b" in source:
            return r" In double quotes, YAML reads \b as a backspace. Use single quotes."
        form: Any = (self.normalize or "").upper()
        if form and not unicodedata.is_normalized(form, source):
            normal = unicodedata.normalize(form, source)
            return f" The text is in {form} by then, and the regex is not. Write it as {normal!a}."
        return ""
