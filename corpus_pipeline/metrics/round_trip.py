"""Which documents do not come back from their tokens, and how they differ."""

from collections.abc import Iterator
from os.path import commonprefix

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.jit import lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.metrics.token_table import TokenTable
from corpus_pipeline.tokenizer.encoders.encoder import Encoder

_CONTEXT = 24  # characters on each side of the first difference
_PROBE = " a  é . क\n"


class RoundTrip:
    """The library's decoder is the judge. A byte-level one only joins its tokens' bytes, so
    there a kernel clears the documents that those bytes spell, and the library sees the rest.
    """

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._table = TokenTable(encoder.vocabulary) if _joins_bytes(encoder) else None

    def failures(
        self, texts: Texts, ids: NDArray[np.uint32], lengths: NDArray[np.int64]
    ) -> Iterator[tuple[int, str, str]]:
        """The index, the text and the decoded text of each document that changes."""
        borders = np.r_[0, np.cumsum(lengths)]
        cleared = np.zeros(len(texts), np.bool_)
        if table := self._table:
            _mark_spelled(
                read_only(texts.data),
                read_only(texts.starts),
                read_only(texts.ends),
                read_only(ids),
                read_only(borders),
                read_only(table.data),
                read_only(table.borders),
                cleared,
            )
        doubtful = np.flatnonzero(~cleared)
        for index, text in zip(doubtful.tolist(), texts.take(doubtful).strings(), strict=True):
            decoded = self._encoder.decode(ids[borders[index] : borders[index + 1]])
            if decoded != text:
                yield index, text, decoded


def first_difference(text: str, decoded: str) -> dict[str, str]:
    """Both texts around the place where they part, and the code points there: often the two
    look alike."""
    at = len(commonprefix([text, decoded]))  # noqa: RUF071 (by character is what we want)
    start = max(at - _CONTEXT, 0)
    if start and (space := text.find(" ", start, at)) >= 0:
        start = space + 1  # not in the middle of a syllable
    near = slice(start, at + _CONTEXT)
    was, now = (f"U+{ord(s[at]):04X}" if at < len(s) else "the end" for s in (text, decoded))
    return {"text": text[near], "decoded": decoded[near], "change": f"{was} becomes {now}"}


def _joins_bytes(encoder: Encoder) -> bool:
    vocabulary = encoder.vocabulary
    if not vocabulary.byte_level:
        return False
    # The decoder takes the characters of an added token for stand-ins too, and `é` is one.
    ids = [*encoder.encode(Texts.of([_PROBE]))[0].tolist(), *sorted(vocabulary.added_ids)]
    return encoder.decode(ids).encode() == b"".join(map(vocabulary.token_bytes, ids))


@lean_kernel
def _mark_spelled(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    ids: NDArray[np.uint32],
    borders: NDArray[np.int64],
    token_data: NDArray[np.uint8],
    token_borders: NDArray[np.int64],
    spelled: NDArray[np.bool_],
) -> None:
    """Mark each document whose tokens' bytes, end to end, are its text."""
    for document in range(len(starts)):
        at, end, differs = starts[document], ends[document], 0
        for token in ids[borders[document] : borders[document + 1]]:
            first = token_borders[token]
            size = token_borders[token + 1] - first
            if at + size > end:
                differs = 1
                break
            for i in range(size):
                differs |= data[at + i] ^ token_data[first + i]
            at += size
        spelled[document] = at == end and not differs
