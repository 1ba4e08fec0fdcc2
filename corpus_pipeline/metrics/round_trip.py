"""Which documents change when they are encoded and decoded."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import differing_bytes, get, trailing_zeros
from corpus_pipeline.compiled.jit import lean_kernel, read_only
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.metrics.token_table import TokenTable
from corpus_pipeline.tokenizer.encoders.encoder import Encoder

_PROBE = " a  é . क\n"


class RoundTrip:
    """Compares documents with what Hugging Face `tokenizers` decodes from their ids.

    A byte-level decoder only joins its tokens' bytes. For such a tokenizer, a kernel finds the
    documents that equal those bytes, and only the rest are decoded.
    """

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._table = TokenTable(encoder.vocabulary) if _joins_bytes(encoder) else None

    def failures(
        self, texts: Texts, ids: NDArray[np.uint32], lengths: NDArray[np.int64]
    ) -> Iterator[tuple[int, str, str]]:
        """Yield the index, the text and the decoded text of each document that changes."""
        offsets = np.r_[0, np.cumsum(lengths)]
        equal = np.zeros(len(texts), np.bool_)
        if table := self._table:
            _find_equal(
                read_only(texts.data),
                read_only(texts.starts),
                read_only(texts.ends),
                read_only(ids),
                read_only(offsets),
                read_only(table.data),
                read_only(table.offsets),
                equal,
            )
        doubtful = np.flatnonzero(~equal)
        for index, text in zip(doubtful.tolist(), texts.take(doubtful).strings(), strict=True):
            decoded = self._encoder.decode(ids[offsets[index] : offsets[index + 1]])
            if decoded != text:
                yield index, text, decoded


def _joins_bytes(encoder: Encoder) -> bool:
    vocabulary = encoder.vocabulary
    if not vocabulary.byte_level:
        return False
    # The decoder reads added tokens in the byte-level alphabet too, where `é` means one byte.
    ids = [*encoder.encode(Texts.of([_PROBE]))[0].tolist(), *sorted(vocabulary.added_ids)]
    return encoder.decode(ids).encode() == b"".join(map(vocabulary.token_bytes, ids))


@lean_kernel
def _find_equal(
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    ids: NDArray[np.uint32],
    offsets: NDArray[np.int64],
    token_data: NDArray[np.uint8],
    token_offsets: NDArray[np.int64],
    equal: NDArray[np.bool_],
) -> None:
    """Set `equal[d]` if the bytes of document d's tokens, end to end, are its text.

    `offsets` divides `ids` into documents, and `token_offsets` divides `token_data` into tokens.
    Until `differs` is set, the tokens seen so far equal the document's bytes before `at`.
    """
    for document in range(len(starts)):
        at, end, differs = starts[document], ends[document], False
        for i in range(offsets[document], offsets[document + 1]):
            first = get(token_offsets, get(ids, i))
            size = get(token_offsets, get(ids, i) + 1) - first
            if at + size > end:
                differs = True
                break
            if size <= 32 and at + 32 <= len(data) and first + 32 <= len(token_data):
                differs |= trailing_zeros(differing_bytes(data, at, token_data, first)) < size
            else:
                for byte in range(size):
                    differs |= data[at + byte] != token_data[first + byte]
            at += size
        equal[document] = at == end and not differs
