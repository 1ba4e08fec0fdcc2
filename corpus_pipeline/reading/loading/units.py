"""Units of work of about one block each, whose boundaries depend on the data alone."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.json.values import holds_lines
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.files import SourceFile
from corpus_pipeline.reading.sources.streams import CHUNK_BYTES, Unreadable, opened

MAX_FILES = 2000  # in one unit
_EXPANSION = 4  # a typical compression ratio


class ReadUnit(NamedTuple):
    """Some whole files, or one window of a plain file, or some row groups of a Parquet file."""

    files: tuple[SourceFile, ...]
    size: int  # on disk
    window: int | None = None
    row_groups: range | None = None

    @property
    def likely_bytes(self) -> int:
        """A guess at its size when decompressed."""
        whole = self.window is None and self.row_groups is None
        return sum(map(_likely_bytes, self.files)) if whole else blocks.BLOCK_BYTES


def _likely_bytes(file: SourceFile) -> int:
    return file.size * (_EXPANSION if file.compression or file.format == "parquet" else 1)


def plan_units(files: Iterable[SourceFile], options: ReadOptions) -> Iterator[ReadUnit]:
    """Yield units lazily, since planning opens each large Parquet or JSON file."""
    group: list[SourceFile] = []
    size = 0
    for file in files:
        # A request costs about as much as reading a megabyte.
        cost = _likely_bytes(file) + CHUNK_BYTES * file.remote
        if group and (size + cost > blocks.BLOCK_BYTES or len(group) == MAX_FILES):
            yield ReadUnit(tuple(group), sum(member.size for member in group))
            group, size = [], 0
        if cost > blocks.BLOCK_BYTES:
            yield from _parts(file, options) or [ReadUnit((file,), file.size)]
        else:
            group.append(file)
            size += cost
    if group:
        yield ReadUnit(tuple(group), sum(member.size for member in group))


def _parts(file: SourceFile, options: ReadOptions) -> list[ReadUnit]:
    """The units of a large file; none if it can be read only from its start."""
    seekable = not (file.compression or file.remote) and options.encoding == "utf-8"
    with suppress(Unreadable):  # reading will report it, after any error in an earlier file
        if file.format == "parquet" and not file.compression:
            return _row_groups(file)
    in_lines = file.format == "jsonl"
    if seekable and file.format == "json":
        with opened(file) as stream:
            in_lines = holds_lines(stream.read(CHUNK_BYTES))
    if not seekable or not (file.format == "text" or (in_lines and options.records_field is None)):
        return []
    return [
        ReadUnit((file,), min(blocks.BLOCK_BYTES, file.size - start), window=index)
        for index, start in enumerate(range(0, file.size, blocks.BLOCK_BYTES))
    ]


def _row_groups(file: SourceFile) -> list[ReadUnit]:
    from corpus_pipeline.reading.formats.columnar.files import row_group_bytes

    with opened(file) as stream:
        sizes = row_group_bytes(stream)
    # Each unit parses the footer anew, which takes long where there are thousands of groups.
    enough = blocks.BLOCK_BYTES * (1 + len(sizes) // 500)
    units, first, size, total = [], 0, 0, max(sum(sizes), 1)
    for stop, group_size in enumerate(sizes, 1):
        size += group_size
        if size >= enough or stop == len(sizes):
            units.append(ReadUnit((file,), file.size * size // total, None, range(first, stop)))
            first, size = stop, 0
    return units
