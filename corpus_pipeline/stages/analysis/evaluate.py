"""The `evaluate` stage."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from corpus_pipeline.errors import InputError, did_you_mean
from corpus_pipeline.files import write_json, write_text
from corpus_pipeline.stages.base import Job, Stage
from corpus_pipeline.stages.fields import Ref, SpecialTokensInText, Text, TextList
from corpus_pipeline.stages.outputs import CorpusOutput, Output, TokenizerOutput
from corpus_pipeline.units import counted, listed

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus, Shard

_ONE_A_LINE = "Load plain text with `document_per: line`"
_PAIR_METRICS = (
    "documents bytes words tokens single_token_words utilisation renyi_efficiency "
    "partial_characters unknown_tokens lost_bytes round_trip_failures round_trip_normalized "
    "round_trip_corrupted"
)


class Evaluate(Stage):
    """Measure every tokenizer on every corpus. The metrics are named `TOKENIZER.CORPUS.METRIC`.

    Writes `round_trip_failures.json`, with examples of text that a tokenizer changes, and
    `profiles.json`, which the report draws.
    """

    output_type = Output
    output_revision = 4
    prints_names = True
    headline = ("*.tokens_per_word", "*.gini", "*.worst_premium")
    reported_files = ("profiles.json",)

    kind: Literal["evaluate"]
    tokenizers: Annotated[TextList, Ref(TokenizerOutput)] = Field(
        min_length=1, description="The tokenizers to measure."
    )
    inputs: Annotated[TextList, Ref(CorpusOutput)] = Field(
        min_length=1, description="The corpora to measure them on."
    )
    parallel: bool = Field(
        False,
        description="Whether the corpora are translations of each other, document for document. "
        "Adds each language's `premium` and each tokenizer's `gini` and `worst_premium`.",
    )
    reference: Annotated[Text | None, Ref(CorpusOutput)] = Field(
        None, description="The input that premiums are measured against. By default, the first."
    )
    baseline: Annotated[Text | None, Ref(TokenizerOutput)] = Field(
        None,
        description="One of `tokenizers`, such as the base of an extension. Adds "
        "`changed_documents`: the share of documents whose ids differ from the baseline's.",
    )
    special_tokens_in_text: SpecialTokensInText = "plain"

    def metric_names(self) -> Iterator[str]:
        ratios = ["tokens_per_word", "bytes_per_token", *["premium"] * self.parallel]
        keys = [f"{ratio}{end}" for ratio in ratios for end in ("", "_low", "_high")]
        keys += _PAIR_METRICS.split() + ["changed_documents"] * bool(self.baseline)
        for name in self.tokenizers:
            yield from (f"{name}.{corpus}.{key}" for corpus in self.inputs for key in keys)
            yield from [f"{name}.gini", f"{name}.worst_premium"] * self.parallel

    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers", "regex", "unicodedata")

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        if self.reference and not self.parallel:
            yield "reference", "only parallel text has a reference. Add `parallel: true`."
        for setting, name, among, names in (
            ("reference", self.reference, "inputs", self.inputs),
            ("baseline", self.baseline, "tokenizers", self.tokenizers),
        ):
            if name and name not in names:
                remedy = did_you_mean(name, names) or " Add it there."
                yield setting, f"'{name}' is not among the {among}.{remedy}"
        if self.parallel and len(set(self.inputs)) < 2:
            yield "parallel", "parallel text needs two inputs or more, one for each language."

    def run(self, job: Job) -> Output:
        from corpus_pipeline.metrics.bootstrap import MIN_DOCUMENTS
        from corpus_pipeline.metrics.evaluation import Evaluation
        from corpus_pipeline.metrics.profiles import find_passage, passage_profile
        from corpus_pipeline.metrics.tally import Task, add_up, tally_shard
        from corpus_pipeline.metrics.token_table import TokenTable
        from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

        corpora = {name: job.corpus(name) for name in self.inputs}
        files = {name: job.open(name, TokenizerOutput).file for name in self.tokenizers}
        reference = (self.reference or self.inputs[0]) if self.parallel else None
        if reference:
            _check_parallel(job, corpora, reference)
        if any(corpus.documents < MIN_DOCUMENTS for corpus in corpora.values()):
            job.warn(
                f"a corpus of fewer than {MIN_DOCUMENTS} documents gets no intervals. "
                f"{_ONE_A_LINE} or `paragraph`, or measure on more text."
            )

        pairs = [(corpus, corpora[reference or name]) for name, corpus in corpora.items()]
        passages = dict(zip(corpora, job.each(find_passage, pairs, [1] * len(pairs)), strict=True))
        match = self.special_tokens_in_text == "match"
        baseline = files[self.baseline] if self.baseline else None
        tasks = [  # one tokenizer after another, so that a worker holds few of a sweep's at a time
            Task(file, baseline, match, self.seed, shard, end - shard.documents, corpus.documents)
            for file in files.values()
            for corpus in corpora.values()
            for shard, end in zip(
                corpus.shards, accumulate(s.documents for s in corpus.shards), strict=True
            )
        ]
        evaluation = Evaluation(self.seed, reference, self.baseline)
        with closing(job.map(tally_shard, tasks, [task.shard.bytes for task in tasks])) as parts:
            for tokenizer, file in files.items():
                encoder = open_encoder(file, match_special_tokens=match)
                size = encoder.vocabulary.size
                tallies = {
                    name: add_up(islice(parts, len(corpus.shards)), corpus.documents, size)
                    for name, corpus in corpora.items()
                }
                samples = {name: passage_profile(encoder, text) for name, text in passages.items()}
                evaluation.add(tokenizer, TokenTable(encoder.vocabulary), tallies, samples)
        write_json(job.folder / "round_trip_failures.json", evaluation.failures)
        profiles = json.dumps(evaluation.profiles(), ensure_ascii=False, separators=(",", ":"))
        write_text(job.folder / "profiles.json", profiles + "\n")
        return Output(evaluation.metrics)


def _check_parallel(job: Job, corpora: Mapping[str, Corpus], reference: str) -> None:
    counts, unit = {name: corpus.documents for name, corpus in corpora.items()}, "document"
    if set(counts.values()) == {1}:
        # Each file was loaded whole, so equal numbers of documents prove nothing.
        shards = [next(s for s in corpus.shards if s.documents) for corpus in corpora.values()]
        lines = job.each(_count_lines, shards, [shard.bytes for shard in shards])
        counts, unit = dict(zip(corpora, lines, strict=True)), "line"
    if odd := [f"'{name}' has {n:,}" for name, n in counts.items() if n != counts[reference]]:
        raise InputError(
            f"the corpora are not parallel: '{reference}' has {counted(counts[reference], unit)}, "
            f"but {listed(odd)}. {_ONE_A_LINE}, give each language the same lines in the same "
            "order, and look in each load stage's dropped.jsonl. If `wc -l` gives equal counts, a "
            "line holds a carriage return (CR), which `load` names in a warning: set newlines: "
            "keep. Or remove `parallel`."
        )
    # A blank or dropped line in each of two files leaves them equally long but misaligned.
    if len({_first_lines(corpus) for corpus in corpora.values()}) > 1:
        job.warn(
            "the corpora have equally many documents, but not on the same lines of their files. "
            "If blank or dropped lines are the cause, they are no longer parallel."
        )


def _first_lines(corpus: Corpus) -> tuple[int, ...]:
    """Return the lines of their files on which the first 100,000 documents begin."""
    lines = (line for shard in corpus.shards for line in shard.origins().lines.tolist())
    return tuple(islice(lines, 100_000))


def _count_lines(shard: Shard) -> int:
    [text] = shard.texts().views()
    return bytes(text).rstrip().count(b"\n") + 1
