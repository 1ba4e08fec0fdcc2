"""Token files in Parquet: a row for each sequence, with its ids in a list column."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from corpus_pipeline.errors import InputError
from corpus_pipeline.token_files.mapping import damaged

IDS_COLUMN = "input_ids"
LENGTHS_KEY = b"sequence_lengths"  # in the file's metadata: the shortest and the longest


class ParquetIds:
    """The ids in a file that `tokenize` wrote. Only the row groups that are asked for are read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._file = pq.ParquetFile(path)
        except pa.ArrowInvalid as error:
            raise damaged(path, f"the file is damaged ({error})") from None
        metadata = self._file.metadata
        if LENGTHS_KEY not in (metadata.metadata or {}):
            raise InputError(
                f"{path}: this is not a token file. Only the tokens-*.parquet files of a "
                "tokenize stage can be read as tokens."
            )
        self.extreme_lengths: list[int] = json.loads(metadata.metadata[LENGTHS_KEY])
        self.dtype = np.dtype(str(self._file.schema_arrow.field(IDS_COLUMN).type.value_type))
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        # Where each row group starts, and where the last one ends.
        self.first_rows = np.cumsum([0, *(group.num_rows for group in groups)])
        self.first_tokens = np.cumsum([0, *(group.column(0).num_values for group in groups)])
        self.row_group = lru_cache(maxsize=1)(self._read_row_group)

    def _read_row_group(self, number: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """Return a row group's ids end to end, and the offsets of its sequences."""
        try:
            table = self._file.read_row_group(number, [IDS_COLUMN], use_threads=False)
        except (pa.ArrowInvalid, OSError) as error:
            raise damaged(self._path, f"the file is damaged ({error})") from None
        sequences = table[IDS_COLUMN].combine_chunks()
        return sequences.values.to_numpy(), sequences.offsets.to_numpy()

    def sequence(self, number: int) -> tuple[int, NDArray[Any]]:
        """Return the position of a sequence's first token in the file, and its ids."""
        group = int(self.first_rows.searchsorted(number, side="right")) - 1
        ids, offsets = self.row_group(group)
        start, end = offsets[number - self.first_rows[group] :][:2]
        return int(self.first_tokens[group] + start), ids[start:end]

    def blocks(self, positions: range) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield (start, ids) for the part of each row group that lies at these positions."""
        for number, first in enumerate(self.first_tokens[:-1].tolist()):
            start = max(positions.start, first)
            end = min(positions.stop, int(self.first_tokens[number + 1]))
            if start < end:
                yield start, self.row_group(number)[0][start - first : end - first]
