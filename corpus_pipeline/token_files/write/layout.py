"""Where each segment goes in the token files. Planning reads documents' lengths, and never ids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from corpus_pipeline.token_files.write.segments import Segment, Size


class Span(NamedTuple):
    """A range of one segment, and the size of all that precedes it in its token file."""

    segment: Segment
    tokens: range
    documents: range | None  # None when the file does not record document boundaries
    before: Size

    @property
    def ends_segment(self) -> bool:
        return self.tokens.stop == self.segment.size.tokens


@dataclass
class FilePlan:
    spans: list[Span] = field(default_factory=list)
    size: Size = field(default_factory=lambda: Size(0, 0, 0))

    def add(self, segment: Segment, tokens: range, documents: range | None, sequences: int) -> None:
        self.spans.append(Span(segment, tokens, documents, self.size))
        self.size = Size(
            self.size.documents + (sequences if documents is None else len(documents)),
            self.size.sequences + sequences,
            self.size.tokens + len(tokens),
        )


def plan_documents(segments: Sequence[Segment], tokens_per_file: int | None) -> Iterator[FilePlan]:
    """Fill each file with as many whole documents as fit. An oversized one gets its own file."""
    file = FilePlan()
    for segment in segments:
        if tokens_per_file is None or file.size.tokens + segment.size.tokens <= tokens_per_file:
            documents, sequences, tokens = segment.size
            file.add(segment, range(tokens), range(documents), sequences)
            continue
        offsets, first = segment.offsets(), 0
        while first < segment.size.documents:
            start = int(offsets[first])
            end = start + max(tokens_per_file - file.size.tokens, 0)
            if file.size.tokens == 0 and start < segment.size.tokens:
                end = max(end, int(offsets[offsets.searchsorted(start, side="right")]))
            last = int(offsets.searchsorted(end, side="right")) - 1
            sequences = int(np.count_nonzero(np.diff(offsets[first : last + 1])))
            file.add(segment, range(start, offsets[last]), range(first, last), sequences)
            if (first := last) < segment.size.documents:
                yield file
                file = FilePlan()
    yield file


def plan_stream(
    segments: Sequence[Segment], tokens_per_file: int | None, pack_to: int | None
) -> Iterator[FilePlan]:
    """Cut the stream of ids with no regard to documents, into files of whole packed sequences.

    Tokens too few for a last sequence are left out.
    """
    unit = pack_to or 1
    left = sum(segment.size.tokens for segment in segments) // unit * unit
    limit = (tokens_per_file or left) // unit * unit
    file = FilePlan()
    for segment in segments:
        start = 0
        while left and start < segment.size.tokens:
            if file.size.tokens == limit:
                yield file
                file = FilePlan()
            taken = min(segment.size.tokens - start, limit - file.size.tokens, left)
            # A packed sequence belongs to the span in which it ends.
            ended = (file.size.tokens + taken) // unit - file.size.sequences if pack_to else 0
            file.add(segment, range(start, start + taken), None, ended)
            start, left = start + taken, left - taken
    yield file
