"""Checks that the text to balance on is parallel, and is paired with the right sources."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.pretokenize.scanner import joined
from corpus_pipeline.pretokenize.word_counts import WordCounts
from corpus_pipeline.tokenizer.training.plan import Warn

ParallelCorpus = tuple[str, Sequence[Texts]]  # its name, and its documents in batches

# Translated news sentences correlate in length at 0.8 or more, and unrelated ones at about 0.
_MIN_CORRELATION, _MIN_SEGMENTS = 0.4, 30
_GRAM_BYTES, _BUCKETS, _MAX_WORDS = 5, 262_139, 50_000
# In 21 languages, 500 sentences had a similarity of 0.48 to 0.98 to their own source, and 20 had
# 0.15 or more. Related languages come close: Hindi's had 0.96 to Hindi and 0.84 to Marathi.
_MIN_SIMILARITY, _MIN_SIMILARITY_OF_LITTLE, _LITTLE_BYTES = 0.35, 0.1, 30_000
_CLEAR_GAIN = 0.05


def check_parallel(sources: Sequence[str], corpora: Sequence[ParallelCorpus], warn: Warn) -> None:
    """There must be a corpus for each source, all with as many lines, of matching lengths."""
    if len(sources) < 2:
        raise ConfigError(
            "balance_on: the input has no sources to reweight. Train on a mix of two corpora or "
            "more, one for each language."
        )
    if len(corpora) != len(sources):
        raise ConfigError(
            f"balance_on: it lists {len(corpora)}, but the mix has text from {len(sources)} "
            f"sources. List one parallel corpus for each, in this order: {', '.join(sources)}."
        )
    (first, expected), *others = [(name, _line_lengths(batches)) for name, batches in corpora]
    if not len(expected):
        raise InputError(f"balance_on: {first!r} has no text. Give it some hundred sentences.")
    for name, lengths in others:
        if len(lengths) != len(expected):
            raise InputError(
                f"balance_on: {name!r} has {len(lengths):,} lines of text and {first!r} has "
                f"{len(expected):,}, so they are not parallel. Each corpus must hold the same "
                "sentences, one a line. To use a part of each, take the same lines, not bytes. "
                "If `wc -l` gives equal counts, a line holds a carriage return: set newlines: keep."
            )
        comparable = len(lengths) >= _MIN_SEGMENTS and lengths.std() and expected.std()
        if comparable and np.corrcoef(lengths, expected)[0, 1] < _MIN_CORRELATION:
            warn(
                f"balance_on: the lengths of the lines of {name!r} do not follow those of "
                f"{first!r}. If they are not the same sentences, the balance means nothing. If "
                "only their order differs, it is unharmed."
            )


def _line_lengths(batches: Sequence[Texts]) -> NDArray[np.int64]:
    documents = (document for batch in batches for document in batch.strings())
    return np.array([len(line) for text in documents for line in text.split("\n") if line.strip()])


def check_languages(
    sources: Mapping[str, WordCounts], parallel: Sequence[tuple[str, WordCounts]], warn: Warn
) -> None:
    """Each (name, counts) must resemble its own source, and belong to no other one."""
    names, profiles = list(sources), np.array(list(map(_profile, sources.values())))
    similarity = np.array([profiles @ _profile(counts) for _, counts in parallel])
    own = similarity.diagonal()
    gain_of_swap = similarity + similarity.T - own - own[:, None]
    for i, (name, counts) in enumerate(parallel):
        problem = f"balance_on: {name!r} is paired with the source {names[i]!r}, but"
        remedy = f"List one parallel corpus for each source, in this order: {', '.join(names)}."
        little = min(counts.text_bytes, sources[names[i]].text_bytes) < _LITTLE_BYTES
        enough = _MIN_SIMILARITY_OF_LITTLE if little else _MIN_SIMILARITY
        closest = int(similarity[i].argmax())
        if gain_of_swap[i, closest] > _CLEAR_GAIN or similarity[i, closest] > 2 * own[i] + 0.2:
            raise InputError(f"{problem} looks like the language of {names[closest]!r}. {remedy}")
        if own[i] < enough:
            warn(f"{problem} does not look like its language. {remedy}")


def _profile(counts: WordCounts) -> NDArray[np.float64]:
    """The square roots of the shares of hashed byte n-grams within words.

    The product of two profiles is their Bhattacharyya coefficient, from 0 (nothing shared) to 1.
    """
    some = np.argsort(-counts.counts, kind="stable")[:_MAX_WORDS]
    words = counts.words.take(some)
    words = Texts(words.data, words.starts, words.starts + words.head_sizes(100))
    data, word_of = joined(words), np.repeat(np.arange(len(words)), words.sizes)
    starts = np.flatnonzero(word_of[_GRAM_BYTES - 1 :] == word_of[: 1 - _GRAM_BYTES])
    grams = sum(data[starts + i].astype(np.int64) << 8 * i for i in range(_GRAM_BYTES))
    totals = np.bincount(grams % _BUCKETS, counts.counts[some][word_of[starts]], _BUCKETS)
    return np.asarray(np.sqrt(totals / max(totals.sum(), 1)))
