"""Units of work of about one block each, whose boundaries depend on the data nearby."""

from collections.abc import Callable, Iterator, Sequence
from io import BufferedReader
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from corpus_pipeline import hashes
from corpus_pipeline.batching import batched
from corpus_pipeline.corpus.shards import Origins
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.batches import Batch
from corpus_pipeline.reading.formats.json.values import holds_lines
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.sources.files import SourceFile
from corpus_pipeline.reading.sources.streams import CHUNK_BYTES, opened

MAX_FILES = 2000  # in one unit
_EXPANSION = 4  # a typical compression ratio


class ReadUnit(NamedTuple):
    """Some whole files, or one window of a plain file, or some row groups of a Parquet file."""

    files: tuple[SourceFile, ...]
    first_file: int  # the index of the first among all the files
    size: int  # on disk
    window: int | None = None
    row_groups: range | None = None

    @property
    def likely_bytes(self) -> int:
        """A guess at its size when decompressed."""
        whole = self.window is None and self.row_groups is None
        return sum(map(_likely_bytes, self.files)) if whole else blocks.BLOCK_BYTES

    def origins(self, batch: Batch) -> Origins:
        return Origins([file.name for file in self.files], batch.files, batch.lines)


def _likely_bytes(file: SourceFile) -> int:
    return file.size * (_EXPANSION if file.compression or file.format == "parquet" else 1)


def plan_units(files: Sequence[SourceFile], options: ReadOptions) -> Iterator[ReadUnit]:
    """Yield units lazily, since planning opens each large Parquet or JSON file.

    A run of files that is too large for one unit is split before the file whose name has the lowest
    hash, and so on. A boundary then depends only on the files within one block of it, so a new or
    changed file leaves the units elsewhere as they were, and their work can be reused.
    """
    # A request costs about as much as reading a megabyte.
    costs = (_likely_bytes(file) + CHUNK_BYTES * file.remote for file in files)
    ends = list(accumulate(costs, initial=0))
    names = (file.name.encode(errors="backslashreplace") for file in files)
    ranks = np.fromiter(map(xxh3_64_intdigest, names), np.uint64, len(files))
    runs = [(0, len(files))] if files else []
    while runs:
        start, stop = runs.pop()
        group = tuple(files[start:stop]) if stop - start <= MAX_FILES else ()
        whole = ReadUnit(group, start, sum(file.size for file in group))
        if group and ends[stop] - ends[start] <= blocks.BLOCK_BYTES:
            yield whole
        elif len(group) == 1:
            yield from _parts(whole, options) or [whole]
        else:
            middle = start + 1 + int(ranks[start + 1 : stop].argmin())
            runs += [(middle, stop), (start, middle)]


def keep_workers_busy(files: Sequence[SourceFile], options: ReadOptions, workers: int) -> bool:
    """Whether the units are so even that no worker would long be left working alone."""
    limit = max(sum(map(_likely_bytes, files)) / (2 * workers), blocks.BLOCK_BYTES)
    large = [file for file in files if _likely_bytes(file) > limit]
    return workers == 1 or all(len(_parts(ReadUnit((f,), 0, f.size), options)) > 1 for f in large)


def unit_key(unit: ReadUnit, digests_of: Callable[[SourceFile, slice], Sequence[str]]) -> Any:
    """Return a JSON value that covers all the bytes that the unit reads.

    `digests_of` returns the digests of some of a file's blocks. A window depends only on those that
    it reaches, so what is appended to a file leaves the keys of its earlier windows alone.
    """
    reached = slice(None)
    if unit.window is not None:
        start, stop = unit.window * blocks.BLOCK_BYTES, _reach(unit.files[0], unit.window)
        reached = slice(start // hashes.DIGEST_BLOCK_BYTES, stop // hashes.DIGEST_BLOCK_BYTES + 1)
    files = [[file.name, file.format, digests_of(file, reached)] for file in unit.files]
    groups = unit.row_groups and [unit.row_groups.start, unit.row_groups.stop]
    return [files, unit.window, groups, blocks.BLOCK_BYTES]


def _reach(file: SourceFile, window: int) -> int:
    """Return the last offset that a window's block can depend on, usually in the next window."""
    start = (window + 1) * blocks.BLOCK_BYTES
    with opened(file) as stream:
        stream.seek(start)
        rest = BufferedReader(stream).readline(blocks.BLOCK_BYTES)  # type: ignore[type-var]
    return start + blocks.BLOCK_BYTES - 1 if rest.endswith(b"\n") else file.size


def _parts(whole: ReadUnit, options: ReadOptions) -> list[ReadUnit]:
    """Divide the unit of one large file. Returns none if it can be read only from its start."""
    (file,) = whole.files
    if file.format == "parquet" and not file.compression:
        return _row_groups(whole)
    if file.compression or file.remote or options.encoding != "utf-8":
        return []
    with opened(file) as stream:
        if file.format != "text" and not holds_lines(
            stream.read(CHUNK_BYTES), file.format, options
        ):
            return []
    return [
        whole._replace(size=min(blocks.BLOCK_BYTES, file.size - start), window=index)
        for index, start in enumerate(range(0, file.size, blocks.BLOCK_BYTES))
    ]


def _row_groups(whole: ReadUnit) -> list[ReadUnit]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with opened(whole.files[0]) as stream:
        try:
            footer = pq.read_metadata(stream)
        except (pa.ArrowException, OSError, UnicodeDecodeError):
            return []  # reading will report it, after any error in an earlier file
    sizes = [footer.row_group(index).total_byte_size for index in range(footer.num_row_groups)]
    # Each unit parses the footer anew, which takes long where there are thousands of groups.
    enough, total = blocks.BLOCK_BYTES * (1 + len(sizes) // 500), max(sum(sizes), 1)
    return [
        whole._replace(
            size=whole.size * sum(sizes[index] for index in run) // total,
            row_groups=range(run[0], run[-1] + 1),
        )
        for run in batched(range(len(sizes)), sizes.__getitem__, enough)
    ]
