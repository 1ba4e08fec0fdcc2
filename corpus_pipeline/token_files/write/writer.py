"""The last step of tokenizing: tasks move segments into files that already have their final size.

A task fills one block of a file, and takes the block's digest while the ids pass. It frees each
segment that it has copied whole, and finds the ids of a freed segment in the file. Every byte has
one writer and one possible value, so tasks may run in any order, or twice.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.errors import WorkLost
from corpus_pipeline.hashes import ALGORITHMS, DIGEST_BLOCK_BYTES, algorithm_for
from corpus_pipeline.token_files.formats import llmc
from corpus_pipeline.token_files.formats.id_types import TokenFormat
from corpus_pipeline.token_files.formats.megatron import create_index, fill_index
from corpus_pipeline.token_files.mapping import create_file, map_file, write_at
from corpus_pipeline.token_files.paths import index_of
from corpus_pipeline.token_files.write.layout import Span
from corpus_pipeline.token_files.write.segments import Segment, Size, checksum_of


@dataclass(frozen=True)
class Target:
    path: Path  # of the .bin
    format: TokenFormat
    dtype: str
    size: Size
    pack_to: int | None

    @property
    def id_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def header(self) -> bytes:
        return llmc.header(self.id_bytes, self.size.tokens) if self.format == "llmc" else b""

    def offset(self, token: int) -> int:
        """Return the byte at which one of the file's tokens starts."""
        return len(self.header) + token * self.id_bytes


class Move(NamedTuple):
    """Some of a segment's ids, and the bytes of a token file where they belong."""

    segment: Segment
    tokens: range
    path: Path
    bytes: range

    def moved_ids(self) -> NDArray[np.uint8]:
        return map_file(self.path)[self.bytes.start : self.bytes.stop]


class Block(NamedTuple):
    path: Path
    header: bytes  # empty in all but a file's first block
    moves: list[Move]
    algorithm: str  # of its digest

    @property
    def bytes(self) -> int:
        return sum(len(move.bytes) for move in self.moves)

    def free_segments(self) -> None:
        """Free the segments that end here. Call it once this and all earlier blocks are written."""
        for move in self.moves:
            if move.tokens.stop == move.segment.size.tokens:
                move.segment.free()


def create_files(target: Target) -> None:
    """Create one dataset's files at their final size. Ids from an earlier attempt stay."""
    documents, sequences, tokens = target.size
    create_file(target.path, target.header, target.offset(tokens))
    if target.format == "megatron":
        create_index(index_of(target.path), np.dtype(target.dtype), sequences, documents)


def plan_blocks(target: Target, spans: Iterable[Span]) -> list[Block]:
    """Cut a file's spans at the boundaries of the blocks that its digest is made of."""
    starts = range(0, target.offset(target.size.tokens) or 1, DIGEST_BLOCK_BYTES)
    algorithm = algorithm_for(len(starts))
    blocks = [
        Block(target.path, b"" if start else target.header, [], algorithm) for start in starts
    ]
    for span in spans:
        tokens, start = span.tokens, target.offset(span.before.tokens)
        while tokens:
            number, used = divmod(start, DIGEST_BLOCK_BYTES)
            fitting = tokens[: (DIGEST_BLOCK_BYTES - used) // target.id_bytes]
            end = start + len(fitting) * target.id_bytes
            blocks[number].moves.append(Move(span.segment, fitting, target.path, range(start, end)))
            tokens, start = tokens[len(fitting) :], end
    return blocks


def write_block(block: Block) -> bytes:
    """Fill a block, and return its digest."""
    digest = ALGORITHMS[block.algorithm](block.header)
    for move in block.moves:
        digest.update(_move(move).view(np.uint8).data)
    return bytes(digest.digest())


def _move(move: Move) -> NDArray[Any]:
    try:
        ids = move.segment.ids()[move.tokens.start : move.tokens.stop]
    except WorkLost:  # an earlier attempt freed it, and `check_moves` has checked that one's work
        return move.moved_ids()
    write_at(move.path, (move.bytes.start, ids))
    if len(ids) == move.segment.size.tokens:
        move.segment.free()
    return ids


def earlier_moves(blocks: Iterable[Block]) -> Iterator[list[Move]]:
    """Yield the moves of each segment that an earlier attempt has freed."""
    by_segment = defaultdict(list)
    for block in blocks:
        for move in block.moves:
            by_segment[move.segment.folder].append(move)
    return (moves for moves in by_segment.values() if moves[0].segment.freed)


def check_moves(moves: list[Move]) -> None:
    """Raise WorkLost unless the files hold a freed segment's ids. A power cut can lose them."""
    if checksum_of(move.moved_ids() for move in moves) != moves[0].segment.checksum:
        raise WorkLost("ids that an earlier attempt wrote are damaged")


def index_span(task: tuple[Target, Span]) -> None:
    """Write a span's entries in a Megatron index."""
    target, span = task
    if span.documents is not None:
        lengths = np.diff(span.segment.offsets()[span.documents.start : span.documents.stop + 1])
        first_token = span.before.tokens
    else:
        assert target.pack_to, "only packing takes a Megatron dataset's documents apart"
        ended = (span.before.tokens + len(span.tokens)) // target.pack_to
        lengths = np.full(ended - span.before.sequences, target.pack_to)
        first_token = span.before.sequences * target.pack_to
    fill_index(
        index_of(target.path),
        target.size.sequences,
        lengths,
        first_document=span.before.documents,
        first_sequence=span.before.sequences,
        first_byte=first_token * target.id_bytes,
        id_bytes=target.id_bytes,
    )
