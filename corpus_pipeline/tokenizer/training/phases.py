"""Grow a byte-level BPE tokenizer by training on word counts.

Fresh training grows the 256 bytes, extension grows someone else's tokenizer, and superwords grow
an ordinary one under a wider pattern. New merges rank below all old ones and make only new ids, so
they start from the words as the old tokenizer encodes them, and every one of them can apply.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.merge_ranks import NO_ID, merge_ranks
from corpus_pipeline.bpe.encode.word_encoder import WordEncoder
from corpus_pipeline.bpe.train.symbols import TokenSequences
from corpus_pipeline.bpe.train.trainer import MergeRules, learn_merges
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.scanner import PADDING, scan
from corpus_pipeline.pretokenize.superword_pattern import MAX_SUPERWORD_WORDS
from corpus_pipeline.pretokenize.word_counts import WordCounts
from corpus_pipeline.progress import advance
from corpus_pipeline.tokenizer.byte_alphabet import BYTE_ORDER, unspell
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe

_BATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class Growth:
    bpe: ByteBpe
    first_size: int  # of the vocabulary before it grew
    text_bytes: int
    text_tokens: NDArray[np.int64]  # at each size from `first_size` on
    pair_counts: NDArray[np.int64]  # of each new merge

    @property
    def size(self) -> int:
        return len(self.bpe.tokens)

    def at(self, size: int) -> ByteBpe:
        """The tokenizer as it was at a size on the way."""
        merges = self.bpe.merges[: len(self.bpe.merges) - (self.size - size)]
        return replace(self.bpe, tokens=self.bpe.tokens[:size], merges=merges)


def untrained(special_tokens: Sequence[str], pattern: Pattern, normalize: str | None) -> ByteBpe:
    """Special tokens and then bytes, numbered as `BpeTrainer` does."""
    tokens = [name.encode() for name in special_tokens] + [bytes([byte]) for byte in BYTE_ORDER]
    ids = {name: i for i, name in enumerate(special_tokens)}
    return ByteBpe(tokens, [], ids, pattern, normalize)


def grow(
    bpe: ByteBpe, counts: WordCounts, vocab_size: int, rules: MergeRules, threads: int = 1
) -> Growth:
    """`counts` are of words cut by `bpe.pattern`."""
    # A token spelled like a special one would share its id, and plain text could then give it.
    taken = {*bpe.tokens, *filter(None, map(unspell, bpe.added_ids))}
    max_words = MAX_SUPERWORD_WORDS if bpe.pattern.name == "superwords" else None
    counts = _without_added_tokens(counts, bpe)
    if bpe.merges or bpe.ignore_merges or NO_ID in (alphabet := _byte_ids(bpe.ordinary_ids())):
        ids, borders = _encode(bpe, counts.words, threads)
        words = TokenSequences(
            ids, borders[:-1], borders[1:], counts.counts, np.arange(len(bpe.tokens))
        )
    else:
        texts = counts.words
        words = TokenSequences(texts.data, texts.starts, texts.ends, counts.counts, alphabet)
    rules = replace(rules, taken=taken, max_token_words=max_words)
    learned = learn_merges(words, bpe.tokens, vocab_size, rules)
    return Growth(
        bpe=replace(bpe, tokens=learned.tokens, merges=[*bpe.merges, *learned.merges]),
        first_size=len(bpe.tokens),
        text_bytes=int(np.dot(counts.words.sizes, counts.counts)),
        text_tokens=learned.text_tokens,
        pair_counts=learned.pair_counts,
    )


def old_spellings(old: ByteBpe, grown: ByteBpe) -> dict[int, list[int]]:
    """For each id that `old` does not use, the old ids that spell its token."""
    used = {i for i, token in enumerate(old.tokens) if token}
    new = {i: token for i, token in enumerate(grown.tokens) if token and i not in used}
    ids, borders = _encode(old, _packed(list(new.values())))
    return {i: ids[borders[n] : borders[n + 1]].tolist() for n, i in enumerate(new)}


def _without_added_tokens(counts: WordCounts, bpe: ByteBpe) -> WordCounts:
    """Encoding cuts ordinary added tokens out first, so no merge ever sees a word that has one."""
    added = [name.encode() for name in bpe.added_ids if name not in bpe.special_tokens]
    if not added:
        return counts
    search = re.compile(b"|".join(map(re.escape, added))).search
    kept = np.array([search(word) is None for word in counts.words.views()], bool)
    return WordCounts(counts.words.take(kept), counts.counts[kept])


def _byte_ids(ids: Mapping[bytes, int]) -> NDArray[np.int64]:
    return np.array([ids.get(bytes([byte]), NO_ID) for byte in range(256)])


def _encode(
    bpe: ByteBpe, words: Texts, threads: int = 1
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """The ids of words that are not cut any further, and the words' borders among them."""
    ordinary, tokens = bpe.ordinary_ids(), bpe.tokens
    merges = [(left, right, ordinary[tokens[left] + tokens[right]]) for left, right in bpe.merges]
    whole = ordinary if bpe.ignore_merges else {}
    ranks = merge_ranks(np.array(merges, np.int64).reshape(-1, 3), _byte_ids(ordinary))
    whole_words, whole_ids = _packed(list(whole)), np.array(list(whole.values()), np.uint32)

    def encode(batch: Texts) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        # No word comes twice, so an encoder has nothing worth keeping for the next batch.
        encoder = WordEncoder(ranks, whole_words, whole_ids)
        room = np.empty(batch.sizes.sum() + PADDING, np.uint32)
        no_last_ids = np.full(len(batch), NO_ID, np.uint32)
        ends = encoder.encode(scan(batch, Pattern.named("none")), no_last_ids, room)[1:]
        return room[: ends[-1]].copy(), ends

    ids, borders = [np.empty(0, np.uint32)], [np.zeros(1, np.int64)]
    with ThreadPoolExecutor(threads) as pool:
        for batch_ids, ends in pool.map(encode, _batches(words)):
            ids.append(batch_ids)
            borders.append(ends + borders[-1][-1])
            advance(0)  # gives an interrupt its chance
    return np.concatenate(ids), np.concatenate(borders)


def _batches(words: Texts) -> Iterator[Texts]:
    firsts = np.flatnonzero(np.diff(np.cumsum(words.sizes) // _BATCH_BYTES, prepend=-1))
    return (words.take(slice(*pair)) for pair in pairwise([*firsts.tolist(), len(words)]))


def _packed(tokens: Sequence[bytes]) -> Texts:
    sizes = np.fromiter(map(len, tokens), np.int64, len(tokens))
    ends = np.cumsum(sizes)
    return Texts(np.frombuffer(b"".join(tokens), np.uint8), ends - sizes, ends)
