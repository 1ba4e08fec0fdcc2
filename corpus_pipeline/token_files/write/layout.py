"""Where each piece goes in the token files. Planning reads documents' lengths, and never ids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from corpus_pipeline.token_files.write.segments import Segment, Size


class SegmentRange(NamedTuple):
    """Some of a piece, and how much of its file comes before it."""

    piece: Segment
    tokens: range
    documents: range | None  # None when documents are packed or cut, and so lose their borders
    before: Size


@dataclass
class FilePlan:
    spans: list[SegmentRange] = field(default_factory=list)
    size: Size = field(default_factory=lambda: Size(0, 0, 0))

    def add(self, piece: Segment, tokens: range, documents: range | None, sequences: int) -> None:
        self.spans.append(SegmentRange(piece, tokens, documents, self.size))
        self.size = Size(
            self.size.documents + (sequences if documents is None else len(documents)),
            self.size.sequences + sequences,
            self.size.tokens + len(tokens),
        )


def plan_documents(pieces: Sequence[Segment], tokens_per_file: int | None) -> Iterator[FilePlan]:
    """Fill each file with as many whole documents as fit. One that fits none gets its own."""
    file = FilePlan()
    for piece in pieces:
        if tokens_per_file is None or file.size.tokens + piece.size.tokens <= tokens_per_file:
            documents, sequences, tokens = piece.size
            file.add(piece, range(tokens), range(documents), sequences)
            continue
        borders, first = piece.borders(), 0
        while first < piece.size.documents:
            start = int(borders[first])
            end = start + max(tokens_per_file - file.size.tokens, 0)
            if file.size.tokens == 0 and start < piece.size.tokens:
                end = max(end, int(borders[borders.searchsorted(start, side="right")]))
            last = int(borders.searchsorted(end, side="right")) - 1
            sequences = int(np.count_nonzero(np.diff(borders[first : last + 1])))
            file.add(piece, range(start, borders[last]), range(first, last), sequences)
            if (first := last) < piece.size.documents:
                yield file
                file = FilePlan()
    yield file


def plan_stream(
    pieces: Sequence[Segment], tokens_per_file: int | None, pack_to: int | None
) -> Iterator[FilePlan]:
    """Cut the stream of ids with no regard to documents, into files of whole packed sequences.

    What is too short for a last sequence is left out.
    """
    unit = pack_to or 1
    left = sum(piece.size.tokens for piece in pieces) // unit * unit
    limit = (tokens_per_file or left) // unit * unit
    file = FilePlan()
    for piece in pieces:
        start = 0
        while left and start < piece.size.tokens:
            if file.size.tokens == limit:
                yield file
                file = FilePlan()
            taken = min(piece.size.tokens - start, limit - file.size.tokens, left)
            # A packed sequence belongs to the span in which it ends.
            ended = (file.size.tokens + taken) // unit - file.size.sequences if pack_to else 0
            file.add(piece, range(start, start + taken), None, ended)
            start, left = start + taken, left - taken
    yield file
