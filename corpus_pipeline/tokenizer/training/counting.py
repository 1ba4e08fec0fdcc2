"""Counting words under any pre-tokenizer, so that training splits text just as encoding does."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.normalize import normalize_texts
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.word_counts import WordCounts, count_words, merge_counts
from corpus_pipeline.tokenizer.byte_alphabet import to_byte_level
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe

if TYPE_CHECKING:
    from corpus_pipeline.tokenizer.encoders.huggingface import HuggingFaceEncoder

_END_OF_WORD = "</w>"


def count_texts(
    texts: Texts,
    pattern: Pattern,
    normalize: str | None = None,
    place: Callable[[int], str] | None = None,
) -> WordCounts:
    """`place` names a document, by its index, if the regex fails on it."""
    texts = normalize_texts(texts, normalize)
    if pattern.prefix_space:
        texts = _with_prefix_space(texts)
    if pattern.scannable:
        return count_words(texts, pattern)
    whole = Pattern.named("none")
    return merge_counts(count_words(words, whole) for words in _split(texts, pattern, place))


def _with_prefix_space(texts: Texts) -> Texts:
    """An empty document gets none, as in encoding."""
    views = [view for view in texts.views() if view]
    data = np.frombuffer(b" ".join([b"", *views]), np.uint8)
    return Texts.from_sizes(data, texts.sizes[texts.sizes > 0] + 1)


def _split(texts: Texts, pattern: Pattern, place: Callable[[int], str] | None) -> Iterator[Texts]:
    for ids, _ in splitter(pattern).batches(texts, place):
        offsets = np.r_[0, np.flatnonzero(ids >= 256) + 1]
        yield Texts(ids.astype(np.uint8), offsets[:-1], offsets[1:])


@lru_cache(maxsize=4)
def splitter(pattern: Pattern) -> "HuggingFaceEncoder":
    """A Hugging Face tokenizer whose ids are the text's bytes, plus 256 where a pre-token ends.

    Regex engines differ in syntax and in their version of Unicode, so only the engine that will
    encode can say where a regex splits. Version 1.0 has no such call, but it can mark word ends.
    """
    from corpus_pipeline.tokenizer.encoders.huggingface import HuggingFaceEncoder

    singles = [bytes([byte]) for byte in range(256)]
    spec = ByteBpe(singles, [], {}, pattern).to_spec()
    spec["model"]["end_of_word_suffix"] = _END_OF_WORD
    spec["model"]["vocab"] |= {to_byte_level(one) + _END_OF_WORD: 256 + one[0] for one in singles}
    return HuggingFaceEncoder(spec, "a tokenizer with this regex")
