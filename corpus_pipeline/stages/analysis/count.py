"""The `count` stage."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import Field

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.files import write_json
from corpus_pipeline.stages.base import Job, Metrics, Result, Stage
from corpus_pipeline.stages.fields import Product, Ref, SpecialTokensInText
from corpus_pipeline.stages.tokens.load_tokens import LoadTokens
from corpus_pipeline.token_files.paths import find_datasets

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

    gives = Product.COUNTS
    headline = ("tokens", "bytes_per_token", "tokens_per_word")

    kind: Literal["count"]
    input: Annotated[str, Ref(Product.CORPUS, Product.TOKENS)] = Field(
        description="The corpus or the token files to count."
    )
    tokenizer: Annotated[str | None, Ref(Product.TOKENIZER)] = Field(
        None,
        description="Needed for a corpus. For `load_tokens`, it names the ids and bounds them.",
    )
    add_special_tokens: bool = Field(
        False, description="Add what the tokenizer's template adds to a text, such as `[CLS]`."
    )
    special_tokens_in_text: SpecialTokensInText = "plain"

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        if inputs[self.input].gives == Product.CORPUS:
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

    def run(self, job: Job) -> Metrics:
        import numpy as np

        from corpus_pipeline.metrics.distributions import COUNTS_FILE, entropy, top_tokens

        source = job.input(self.input)
        tokenizer = self._tokenizer_file(job, source)
        if tokenizer and source.stage.gives == Product.CORPUS:
            tally = self._count_text(job, tokenizer)
        else:
            tally = _count_ids(job, source, tokenizer)
        counts, tokens = tally.counts, int(tally.counts.sum())

        np.save(job.folder / COUNTS_FILE, counts)
        totals = {"token_count": tokens, "byte_count": tally.bytes}
        write_json(job.folder / "token_byte_counts.json", totals)
        write_json(job.folder / "top_tokens.json", top_tokens(counts, tally.vocabulary))
        if tokenizer:
            shutil.copyfile(tokenizer, job.data / "tokenizer.json")  # for `compare`
        return {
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

    def _tokenizer_file(self, job: Job, source: Result) -> Path | None:
        from corpus_pipeline.tokenizer.vocabulary import Vocabulary

        given = job.input(self.tokenizer).folder / "tokenizer.json" if self.tokenizer else None
        if source.stage.kind != "tokenize":
            return given
        used = source.data / "tokenizer.json"
        if given and Vocabulary.read(given).digest != Vocabulary.read(used).digest:
            raise ConfigError(
                f"tokenizer: '{self.tokenizer}' is not the tokenizer that made '{self.input}'. "
                "Remove the setting: these token files bring their own."
            )
        return used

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


def _count_ids(job: Job, source: Result, tokenizer: Path | None) -> _Tally:
    from corpus_pipeline.metrics.token_counts import IdsTask, count_ids, sum_counts, task_ranges
    from corpus_pipeline.token_files.reader import open_tokens
    from corpus_pipeline.tokenizer.vocabulary import Vocabulary

    vocabulary = Vocabulary.read(tokenizer) if tokenizer else None
    vocab_size = vocabulary.size if vocabulary else None
    stage, format = source.stage, dict(source.stage)["format"]
    tasks, sizes = [], []
    for file in stage.datasets() if isinstance(stage, LoadTokens) else find_datasets(source.folder):
        ids = open_tokens(file, format).ids
        for tokens in task_ranges(len(ids)):
            tasks.append(IdsTask(file, format, tokens, vocab_size))
            sizes.append(len(tokens) * ids.itemsize)
    folders = (part.folder for part in job.map(count_ids, tasks, sizes))
    return _Tally(sum_counts(folders, vocab_size), vocabulary, source.metrics["documents"])
