"""One phase of training: add merges to a BPE tokenizer.

Fresh training starts from bytes or characters, extension from a base tokenizer, and superwords from
an ordinary tokenizer under a wider pattern. New merges rank after all old ones and create only new
ids. They start from the words as the old tokenizer encodes them, so every one of them can apply.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from corpus_pipeline.bpe.encode.merge_ranks import NO_ID, merge_ranks
from corpus_pipeline.bpe.encode.word_encoder import WordEncoder
from corpus_pipeline.bpe.train.symbols import NEVER_MERGED, Int64s, TokenSequences, Unsigned
from corpus_pipeline.bpe.train.token_traits import MergeRules
from corpus_pipeline.bpe.train.trainer import learn_merges
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.word_counts import WordCounts
from corpus_pipeline.progress import advance
from corpus_pipeline.threads import map_on_threads
from corpus_pipeline.tokenizer.character_bpe import CharacterBpe
from corpus_pipeline.tokenizer.editable_bpe import Bpe
from corpus_pipeline.tokenizer.training.characters import Characters, with_characters
from corpus_pipeline.tokenizer.training.scripts import Scripts

MAX_SUPERWORD_WORDS = 4
_BATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class Phase:
    bpe: Bpe
    first_size: int  # of the vocabulary before the phase's first merge
    text_bytes: int
    text_tokens: Int64s  # at each size from `first_size` on
    pair_counts: Int64s  # of each new merge

    @property
    def size(self) -> int:
        return len(self.bpe.tokens)

    def scaled_down(self, unit: int) -> "Phase":
        """With its figures as if the word counts had been `unit` times smaller."""
        half = unit // 2
        return replace(
            self,
            text_bytes=(self.text_bytes + half) // unit,
            text_tokens=(self.text_tokens + half) // unit,
            pair_counts=(self.pair_counts + half) // unit,
        )

    def at(self, size: int) -> Bpe:
        """The tokenizer as it was at a size on the way."""
        merges = self.bpe.merges[: len(self.bpe.merges) - (self.size - size)]
        return replace(self.bpe, tokens=self.bpe.tokens[:size], merges=merges)


def train_phase(
    bpe: Bpe,
    counts: WordCounts,
    vocab_size: int,
    rules: MergeRules,
    threads: int = 1,
    coverage: float = 1.0,
    scripts: Scripts | None = None,
) -> Phase:
    """Continue training `bpe` on words that were split by `bpe.pattern`.

    A BPE over characters first gets those of `scripts` that cover a share `coverage` of the text.
    """
    counts, more_tokens = _without_unmerged(counts, bpe), 0
    if isinstance(bpe, CharacterBpe):
        first_size, characters = len(bpe.tokens), Characters(counts)
        bpe = with_characters(bpe, characters.covering(coverage), scripts, vocab_size)
        advance(len(bpe.tokens) - first_size)
        if bpe.merges:
            words = _encoded(bpe, counts, threads)
            words.alphabet[bpe.fallback_ids()] = NEVER_MERGED
        else:
            words, more_tokens = characters.sequences(bpe)
    elif bpe.merges or bpe.ignore_merges or NO_ID in (alphabet := _byte_ids(bpe.ordinary_ids())):
        words = _encoded(bpe, counts, threads)
    else:
        texts = counts.words
        words = TokenSequences(texts.data, texts.starts, texts.ends, counts.counts, alphabet)
    # A token with the name of a special one would share its id, so plain text could produce it.
    taken = {*bpe.tokens, *filter(None, map(bpe.token_of, bpe.added_ids))}
    max_words = MAX_SUPERWORD_WORDS if bpe.pattern.name == "superwords" else None
    rules = rules._replace(taken=taken, max_token_words=max_words)
    learned = learn_merges(words, bpe.tokens, vocab_size, rules)
    return Phase(
        bpe=replace(bpe, tokens=learned.tokens, merges=[*bpe.merges, *learned.merges]),
        first_size=len(bpe.tokens),
        text_bytes=counts.text_bytes,
        text_tokens=learned.text_tokens + more_tokens,
        pair_counts=learned.pair_counts,
    )


def _encoded(bpe: Bpe, counts: WordCounts, threads: int) -> TokenSequences:
    ids, offsets = encode_words(bpe, counts.words, threads)
    return TokenSequences(ids, offsets[:-1], offsets[1:], counts.counts, np.arange(len(bpe.tokens)))


def old_encodings(old: Bpe, extended: Bpe) -> dict[int, list[int]]:
    """For each id that `old` does not use, the ids with which `old` encodes its token."""
    used = {i for i, token in enumerate(old.tokens) if token}
    new = {i: token for i, token in enumerate(extended.tokens) if token and i not in used}
    ids, offsets = encode_words(old, Texts.of_bytes(list(new.values())))
    return {i: ids[offsets[n] : offsets[n + 1]].tolist() for n, i in enumerate(new)}


def _without_unmerged(counts: WordCounts, bpe: Bpe) -> WordCounts:
    """Encoding extracts ordinary added tokens first, so no merge sees a word that contains one."""
    added = [bpe.tokens[i] for i in bpe.unmerged_ids()]
    if not added:
        return counts
    search = re.compile(b"|".join(map(re.escape, added))).search
    return counts.take(np.array([search(word) is None for word in counts.words.views()], bool))


def _byte_ids(ids: Mapping[bytes, int]) -> Int64s:
    return np.array([ids.get(bytes([byte]), NO_ID) for byte in range(256)])


def encode_words(bpe: Bpe, words: Texts, threads: int = 1) -> tuple[Unsigned, Int64s]:
    """Encode each word without splitting it. Return the ids, and the words' offsets in them."""
    if isinstance(bpe, CharacterBpe):
        from corpus_pipeline.tokenizer.encoders.encoder import Encoder

        encoded, lengths = Encoder(bpe.without_context(), "the tokenizer in training").encode(words)
        return encoded, np.r_[0, lengths.cumsum()]
    ordinary, tokens = bpe.ordinary_ids(), bpe.tokens
    merges = [(left, right, ordinary[tokens[left] + tokens[right]]) for left, right in bpe.merges]
    whole = ordinary if bpe.ignore_merges else {}
    ranks = merge_ranks(np.array(merges, np.int64).reshape(-1, 3), _byte_ids(ordinary))
    whole_words, whole_ids = Texts.of_bytes(list(whole)), np.array(list(whole.values()), np.uint32)
    encoder = WordEncoder(ranks, whole_words, whole_ids)

    def encode(batch: Texts) -> tuple[Unsigned, Int64s]:
        ids, lengths = encoder.encode_words(batch)
        return ids.copy(), lengths.cumsum()

    ids, offsets = [np.empty(0, np.uint32)], [np.zeros(1, np.int64)]
    batches = map(words.take, words.batches(_BATCH_BYTES))
    for batch_ids, ends in map_on_threads(encode, batches, threads):
        ids.append(batch_ids)
        offsets.append(ends + offsets[-1][-1])
        advance(0)  # lets an interrupt through
    return np.concatenate(ids), np.concatenate(offsets)
