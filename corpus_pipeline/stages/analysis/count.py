"""The `count` stage."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import Field

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.files import write_json
from corpus_pipeline.stages.base import Job, Stage
from corpus_pipeline.stages.fields import Ref, SpecialTokensInText
from corpus_pipeline.stages.outputs import (
    CorpusOutput,
    CountsOutput,
    Metrics,
    Output,
    TokenizerOutput,
    TokensOutput,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from corpus_pipeline.tokenizer.vocabulary import Vocabulary


class _Tally(NamedTuple):
    counts: NDArray[np.int64]
    vocabulary: Vocabulary | None
    documents: float | None
    # Token files hold no text, so these are unknown for them.
    bytes: int | None = None
    characters: int | None = None
    words: int | None = None


class Count(Stage):
    """Count how often each token occurs in a corpus or in token files.

    Writes `token_counts.npy` (an int64 for each id), `token_byte_counts.json` and
    `top_tokens.json`. For token files, the metrics about text are null.
    """

    output_type = CountsOutput
    random = False
    headline = ("tokens", "bytes_per_token", "tokens_per_word")
    main_files = (CountsOutput.file_name,)

    kind: Literal["count"]
    input: Annotated[str, Ref(CorpusOutput, TokensOutput)] = Field(
        description="The corpus or the token files to count."
    )
    tokenizer: Annotated[str | None, Ref(TokenizerOutput)] = Field(
        None,
        description="Needed for a corpus. For `load_tokens`, it names the ids and bounds them.",
    )
    add_special_tokens: bool = Field(
        False, description="Add what the tokenizer's template adds to a text, such as `[CLS]`."
    )
    special_tokens_in_text: SpecialTokensInText = "plain"

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        if inputs[self.input].output_type is CorpusOutput:
            if self.tokenizer is None:
                yield "input", f"'{self.input}' is text, so counting it needs a tokenizer. Set one."
            return
        encoded = f"'{self.input}' is already encoded, so this has no effect. Remove it."
        if self.add_special_tokens:
            yield "add_special_tokens", encoded
        if self.special_tokens_in_text == "match":
            yield "special_tokens_in_text", encoded

    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers",)

    def run(self, job: Job) -> CountsOutput:
        import numpy as np

        from corpus_pipeline.metrics.distributions import entropy, top_tokens

        source = job.open(self.input, Output)
        tokenizer = job.open(self.tokenizer, TokenizerOutput) if self.tokenizer else None
        if isinstance(source, TokensOutput):
            tokenizer = self._tokenizer_of(source, tokenizer)
            tally = _count_ids(job, source, tokenizer)
        else:
            assert tokenizer  # see `conflicts`
            tally = self._count_text(job, tokenizer.file)
        counts, tokens = tally.counts, int(tally.counts.sum())

        totals = {"token_count": tokens, "byte_count": tally.bytes}
        write_json(job.folder / "token_byte_counts.json", totals)
        write_json(job.folder / "top_tokens.json", top_tokens(counts, tally.vocabulary))
        metrics: Metrics = {
            "documents": tally.documents,
            "bytes": tally.bytes,
            "characters": tally.characters,
            "words": tally.words,
            "tokens": tokens,
            "bytes_per_token": tally.bytes / tokens if tally.bytes and tokens else None,
            "tokens_per_word": tokens / tally.words if tally.words else None,
            "entropy": entropy(counts),
            "distinct_tokens": int(np.count_nonzero(counts)),
            "vocab_size": tally.vocabulary.size if tally.vocabulary else None,
        }
        return CountsOutput(metrics, tokenizer, counts)

    def _tokenizer_of(
        self, source: TokensOutput, given: TokenizerOutput | None
    ) -> TokenizerOutput | None:
        used = source.tokenizer
        if given and used and given.vocabulary().digest != used.vocabulary().digest:
            raise ConfigError(
                f"tokenizer: '{self.tokenizer}' is not the tokenizer that made '{self.input}'. "
                "Remove the setting: these token files bring their own."
            )
        return used or given

    def _count_text(self, job: Job, tokenizer: Path) -> _Tally:
        from corpus_pipeline.metrics.token_counts import TextTask, count_text, sum_counts
        from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

        match, add = self.special_tokens_in_text == "match", self.add_special_tokens
        encoder = open_encoder(tokenizer, match_special_tokens=match, add_special_tokens=add)
        corpus = job.corpus(self.input)
        tasks = [TextTask(shard, tokenizer, match, add) for shard in corpus.shards]
        parts = list(job.map(count_text, tasks, corpus.shard_bytes))
        return _Tally(
            sum_counts((part.folder for part in parts), encoder.vocabulary.size),
            encoder.vocabulary,
            corpus.documents,
            corpus.bytes,
            sum(part.value["characters"] for part in parts),
            sum(part.value["words"] for part in parts),
        )


def _count_ids(job: Job, source: TokensOutput, tokenizer: TokenizerOutput | None) -> _Tally:
    from corpus_pipeline.metrics.token_counts import IdsTask, count_ids, sum_counts, task_ranges
    from corpus_pipeline.token_files.reader import open_tokens

    vocabulary = tokenizer.vocabulary() if tokenizer else None
    vocab_size = vocabulary.size if vocabulary else None
    tasks, sizes = [], []
    for file in source.datasets:
        ids = open_tokens(file, source.format).ids
        for tokens in task_ranges(len(ids)):
            tasks.append(IdsTask(file, source.format, tokens, vocab_size))
            sizes.append(len(tokens) * ids.itemsize)
    folders = (part.folder for part in job.map(count_ids, tasks, sizes))
    return _Tally(sum_counts(folders, vocab_size), vocabulary, source.metrics["documents"])
