"""The `count` stage."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.files import write_json, write_text
from corpus_pipeline.stages.base import Inputs, Job, Part, ShardWork, Stage
from corpus_pipeline.stages.fields import Ref, SpecialTokensInText
from corpus_pipeline.stages.outputs import (
    CorpusOutput,
    CountsOutput,
    Metrics,
    Output,
    TokenizerOutput,
    TokensOutput,
)
from corpus_pipeline.tokenizer.lost_text import LostText

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Shard
    from corpus_pipeline.tokenizer.encoders.encoder import Encoder

_TASK_TOKENS = 1 << 25
_STATS = ("characters", "words")


class Count(Stage):
    """Count how often each token occurs in a corpus or in token files.

    Writes `token_counts.npy` (an int64 for each id), `token_byte_counts.json`, `top_tokens.json`
    and `unused_ids.json`. For token files, the metrics about text are null.
    """

    output_type = CountsOutput
    output_revision = 3
    random = False
    metric_globs = """documents bytes characters words tokens bytes_per_token tokens_per_word
        entropy distinct_tokens vocab_size unknown_tokens lost_bytes special_token_strings"""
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

    def goes_shard_by_shard(self) -> bool:
        return True

    def shard_work(self, inputs: Inputs) -> ShardWork:
        assert self.tokenizer  # see `conflicts`
        file = inputs.open(self.tokenizer, TokenizerOutput).file
        return ShardWork.on_text(partial(self._count_shard, file))

    def run(self, job: Job) -> CountsOutput:
        from corpus_pipeline.metrics.distributions import entropy, top_tokens
        from corpus_pipeline.metrics.token_counts import TokenCounts
        from corpus_pipeline.tokenizer.special_strings import reported

        source = job.open(self.input, Output)
        tokenizer = self._tokenizer(job, source)
        if isinstance(source, TokensOutput):
            vocabulary = tokenizer.vocabulary() if tokenizer else None
            parts = _count_token_files(job, source, vocabulary.size if vocabulary else None)
        else:
            assert tokenizer  # see `conflicts`
            vocabulary, corpus = self._encoder(tokenizer.file).vocabulary, job.corpus(self.input)
            parts = list(self.shard_work(job).run(job, corpus))
        vocab_size = vocabulary.size if vocabulary else None
        loaded = (TokenCounts.load(part.folder) for part in parts)
        counts = sum(loaded, TokenCounts.empty(vocab_size or 0))

        sizes: Metrics = {"documents": counts.documents, "bytes": counts.bytes}
        if isinstance(source, TokensOutput):
            sizes = {"documents": source.metrics["documents"]} | dict.fromkeys(("bytes", *_STATS))
        else:
            sizes |= {name: sum(part.value[name] for part in parts) for name in _STATS}
        totals = {"token_count": counts.tokens, "byte_count": sizes["bytes"]}
        write_json(job.folder / "token_byte_counts.json", totals)
        write_json(job.folder / "top_tokens.json", top_tokens(counts.by_id, vocabulary))
        unused = (counts.by_id == 0).nonzero()[0].tolist()
        write_text(job.folder / "unused_ids.json", json.dumps(unused) + "\n")
        is_text = not isinstance(source, TokensOutput)
        lost = counts.lost(vocabulary) if vocabulary else LostText(0, 0, 0, 0)
        strings = sum(p.value["special_strings"] for p in parts) if is_text else None
        for warning in lost.warnings():
            job.warn(warning)
        metrics: Metrics = {
            **sizes,
            "tokens": counts.tokens,
            "bytes_per_token": counts.bytes_per_token,
            "tokens_per_word": counts.tokens / sizes["words"] if sizes["words"] else None,
            "entropy": entropy(counts.by_id),
            "distinct_tokens": int((counts.by_id > 0).sum()),
            "vocab_size": vocab_size,
            **lost.metrics(),
            **reported(strings, job.warn),
        }
        return CountsOutput(metrics, tokenizer, counts.by_id)

    def _tokenizer(self, job: Job, source: Output) -> TokenizerOutput | None:
        """Return the tokenizer that made the token files, or else the configured one."""
        configured = job.open(self.tokenizer, TokenizerOutput) if self.tokenizer else None
        used = source.tokenizer if isinstance(source, TokensOutput) else None
        if configured and used and configured.vocabulary().digest != used.vocabulary().digest:
            raise ConfigError(
                f"tokenizer: '{self.tokenizer}' is not the tokenizer that made '{self.input}'. "
                "Remove the setting: these token files bring their own."
            )
        return used or configured

    def _encoder(self, tokenizer: Path) -> Encoder:
        from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

        match, add = self.special_tokens_in_text == "match", self.add_special_tokens
        return open_encoder(tokenizer, match_special_tokens=match, add_special_tokens=add)

    def _count_shard(self, tokenizer: Path, shard: Shard, folder: Path) -> dict[str, int]:
        from corpus_pipeline.metrics.token_counts import TokenCounts
        from corpus_pipeline.pretokenize.text_stats import text_stats
        from corpus_pipeline.tokenizer.special_strings import count_special_strings

        encoder, texts = self._encoder(tokenizer), shard.texts()
        TokenCounts.of(encoder, texts, lambda i: shard.origins().place(i)).save(folder)
        is_plain = self.special_tokens_in_text == "plain"
        strings = count_special_strings(encoder.vocabulary, texts) if is_plain else 0
        stats = zip(_STATS, text_stats(texts), strict=True)
        return {name: int(each.sum()) for name, each in stats} | {"special_strings": strings}


def _count_token_files(job: Job, source: TokensOutput, vocab_size: int | None) -> list[Part]:
    from corpus_pipeline.metrics.token_counts import count_ids
    from corpus_pipeline.token_files.reader import open_tokens

    tasks, sizes = [], []
    for file in source.datasets:
        dataset = open_tokens(file, source.format, source.dtype)
        for start in range(0, dataset.tokens, _TASK_TOKENS):
            positions = range(start, min(start + _TASK_TOKENS, dataset.tokens))
            tasks.append((file, source.format, source.dtype, positions, vocab_size))
            sizes.append(len(positions) * dataset.dtype.itemsize)
    return list(job.map(count_ids, tasks, sizes))
