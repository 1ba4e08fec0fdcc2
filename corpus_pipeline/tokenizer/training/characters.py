"""The alphabet of a SentencePiece-style training: which characters get tokens of their own."""

from dataclasses import replace
from fractions import Fraction
from math import ceil

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.train.symbols import NEVER_MERGED, Int64s, TokenSequences
from corpus_pipeline.errors import ConfigError
from corpus_pipeline.pretokenize.scanner import joined
from corpus_pipeline.pretokenize.word_counts import WordCounts
from corpus_pipeline.tokenizer.character_bpe import CharacterBpe
from corpus_pipeline.tokenizer.metaspace import SPACE
from corpus_pipeline.tokenizer.training.scripts import Scripts

# sentencepiece refuses a piece with NUL, and `▁` is the name of the space's token.
_NO_TOKEN = "\0" + SPACE
_BATCH_BYTES = 1 << 20


class Characters:
    """Distinct words as code points, and how often each code point occurs in the text."""

    def __init__(self, counts: WordCounts) -> None:
        self._counts, self._lengths = counts.counts, np.empty(len(counts.counts), np.int64)
        totals, parts = np.zeros(0x110000, np.int64), [np.empty(0, np.uint32)]
        for batch in counts.words.batches(_BATCH_BYTES):
            words = counts.words.take(batch)
            data, starts = joined(words), words.sizes.cumsum() - words.sizes
            self._lengths[batch] = np.add.reduceat(data & 0xC0 != 0x80, starts, dtype=np.int64)
            parts.append(np.frombuffer(data.tobytes().decode().encode("utf-32-le"), "<u4"))
            np.add.at(totals, parts[-1], np.repeat(counts.counts[batch], self._lengths[batch]))
        self._codes = np.concatenate(parts)
        self._totals = totals[: self._codes.max(initial=0) + 1]

    def covering(self, coverage: float) -> list[str]:
        """Return the commonest characters, in order, that make up this share of the text.

        In `aaab`, `a` covers 0.75. A tie goes to the lower code point.
        """
        codes: NDArray[np.intp] = np.flatnonzero(self._totals)
        codes = codes[np.argsort(-self._totals[codes], kind="stable")]
        wanted = ceil(Fraction(str(coverage)) * int(self._totals.sum()))
        last = np.searchsorted(self._totals[codes].cumsum(), wanted)
        return [c for c in map(chr, codes[: last + 1]) if c not in _NO_TOKEN]

    def sequences(self, bpe: CharacterBpe) -> tuple[TokenSequences, int]:
        """Return the words for a tokenizer with no merges, in which one id stands for a character.

        Also return how many more tokens the text has, since a character may fall back to bytes.
        """
        ids, codes = bpe.ordinary_ids(), np.flatnonzero(self._totals)
        characters = [chr(code).encode() for code in codes]
        alphabet: Int64s = np.full(len(self._totals), NEVER_MERGED)
        alphabet[codes] = [ids.get(character, NEVER_MERGED) for character in characters]
        more = np.array([0 if c in ids else len(c) - 1 for c in characters], np.int64)
        ends = self._lengths.cumsum()
        words = TokenSequences(self._codes, ends - self._lengths, ends, self._counts, alphabet)
        return words, int(more @ self._totals[codes])


def with_characters(
    bpe: CharacterBpe, wanted: list[str], scripts: Scripts | None, vocab_size: int
) -> CharacterBpe:
    """Give a token to each character that has none. With `scripts`, only to theirs."""
    known, tokens = set(bpe.tokens), [c.encode() for c in dict.fromkeys([*wanted, " "])]
    new = [t for t in tokens if t not in known and (not scripts or scripts.is_exclusive(t))]
    if (size := len(bpe.tokens) + len(new)) > vocab_size:
        raise ConfigError(
            f"vocab_size: {vocab_size:,} is too small: with the text's {len(new):,} new "
            f"characters, there are {size:,} tokens before the first merge. Raise vocab_size, or "
            "lower character_coverage, so that more characters fall back to bytes."
        )
    return replace(bpe, tokens=[*bpe.tokens, *new])
