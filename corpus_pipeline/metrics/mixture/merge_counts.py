"""How often each merge fires on a corpus, from its token counts alone.

Every token is put together in just one way, so a merge fires once for each token that has it in its
tree. If `abc` = `ab` + `c` occurs twice and `ab` once, the merge (a, b) has fired three times.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array

from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.character_bpe import CharacterBpe
from corpus_pipeline.tokenizer.config import TokenizerConfig
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from corpus_pipeline.tokenizer.merge_paths import merge_paths
from corpus_pipeline.tokenizer.metaspace import prefix_of
from corpus_pipeline.tokenizer.spec import Spec, merge_pairs
from corpus_pipeline.tokenizer.vocabulary import Vocabulary

GROUPS = 128  # a corpus's documents are dealt into so many groups, which are what is resampled
_BATCH_BYTES = 4_000_000


@dataclass(frozen=True)
class Merges:
    """The merges that can fire, in order. Of a rank file's splits of a token, only one can."""

    ids: NDArray[np.int64]  # a row for each merge: left, right and the token that it makes
    trees: csr_array  # how often each token (a row) contains each merge (a column)
    tokens: list[bytes]
    byte_level: bool

    @classmethod
    def of(cls, spec: Spec) -> "Merges":
        """Raises NotByteBpe for another kind of tokenizer."""
        model, vocabulary = spec["model"], Vocabulary(spec)
        if model["type"] != "BPE":
            raise NotByteBpe(f"its model is {model['type']}")
        if not vocabulary.byte_level and prefix_of(spec) is None:
            raise NotByteBpe("it has neither the byte-level alphabet nor ▁ for a space")
        vocab, prefix = model["vocab"], model.get("continuing_subword_prefix") or ""
        rows = [
            (vocab[left], vocab[right], vocab[left + right.removeprefix(prefix)])
            for left, right in merge_pairs(model)
        ]
        tokens = list(map(vocabulary.token_bytes, range(vocabulary.size)))
        if len({made for _, _, made in rows}) < len(rows):
            plain = ByteBpe(tokens, [row[:2] for row in rows], {}, Pattern.named("none"))
            paths = merge_paths(plain if vocabulary.byte_level else _over_characters(spec))
            used = sorted(path.last_merge for path in paths.values() if len(path.parts) == 1)
            rows = [rows[position] for position in used]
        if not vocabulary.byte_level:  # Llama 2 and Mistral rank runs of spaces last, by hand
            rows = [row for row in rows if not tokens[row[2]].isspace()]
        ids = np.array(rows, np.int64).reshape(-1, 3)
        return cls(ids, _trees(ids, len(tokens)), tokens, vocabulary.byte_level)

    def __len__(self) -> int:
        return len(self.ids)

    def edges(self) -> NDArray[np.uint8]:
        """Return two rows: each token's first byte, and its last."""
        tokens = self.tokens if self.byte_level else map(_letters_as_ascii, self.tokens)
        return np.array([(t[0], t[-1]) if t else (0, 0) for t in tokens], np.uint8).T


def _over_characters(spec: Spec) -> CharacterBpe:
    return CharacterBpe.of_bundle(Bundle(spec, TokenizerConfig()))


def _letters_as_ascii(token: bytes) -> bytes:
    """Over characters, no text has pairs inside one. Pairs of letters in any script serve instead.

    Fallback bytes stay: like an unmerged pair, a character with no token was rare in training.
    """
    text = token.decode(errors="surrogateescape")
    plain = regex.sub(r"[^\p{L}\p{M}\udc80-\udcff]", " ", text)
    return regex.sub(r"[\p{L}\p{M}]", "a", plain).encode(errors="surrogateescape")


def _trees(ids: NDArray[np.int64], size: int) -> csr_array:
    halves = _tally(np.repeat(ids[:, 2], 2), ids[:, :2].ravel(), (size, size))
    total = level = eye_array(size, dtype=np.int64, format="csr")
    while (level := level @ halves).nnz:
        total = total + level
    return total[:, ids[:, 2]]


def _tally(
    rows: NDArray[np.integer], columns: NDArray[np.integer], shape: tuple[int, int]
) -> csr_array:
    """Count how often each (row, column) occurs."""
    cells, counts = np.unique(rows.astype(np.int64) * shape[1] + columns, return_counts=True)
    return csr_array((counts, np.divmod(cells, shape[1])), shape)


@dataclass(frozen=True)
class Tally:
    """What encoding some documents shows. Tallies add up with `+`, exactly."""

    tokens: csr_array  # by group and id
    pairs: csr_array  # of tokens that meet inside a word, by left and right id
    bytes: NDArray[np.int64]  # by group

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.tokens + other.tokens, self.pairs + other.pairs, self.bytes + other.bytes)


class Task(NamedTuple):
    tokenizer: Path
    edges: NDArray[np.uint8]
    shard: Shard
    first: int  # the position of its first document in the corpus


def tally_shard(task: Task) -> Tally:
    encoder, texts = open_encoder(task.tokenizer), task.shard.texts()
    groups, size = (task.first + np.arange(len(texts))) % GROUPS, encoder.vocabulary.size

    def tally(part: slice) -> Tally:
        batch = texts.take(part)
        ids, lengths = encoder.encode(batch, lambda i: task.shard.origins().place(part.start + i))
        document = np.repeat(np.arange(len(batch)), lengths)
        joined = _inside_words(ids, task.edges) & (document[1:] == document[:-1])
        return Tally(
            _tally(groups[part][document], ids, (GROUPS, size)),
            _tally(ids[:-1][joined], ids[1:][joined], (size, size)),
            np.bincount(groups[part], batch.sizes, GROUPS).astype(np.int64),
        )

    return reduce(add, map(tally, texts.batches(_BATCH_BYTES)))


def _inside_words(ids: NDArray[np.uint32], edges: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Whether each token meets the next inside a character, or between two letters of a to z.

    No pre-tokenizer splits there, so training was free to merge those pairs.
    """
    before, after = edges[1][ids[:-1]], edges[0][ids[1:]]
    letters = (np.minimum(before, after) >= ord("a")) & (np.maximum(before, after) <= ord("z"))
    return np.asarray(letters | (after & 0xC0 == 0x80))
