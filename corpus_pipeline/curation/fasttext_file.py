"""Reading the labels of a fastText model, and checking that its file is whole.

The library checks neither: on a file that is cut off, it hangs or predicts from zeros. The layout
is that of its `FastText::saveModel`: a header, the arguments, the dictionary and two matrices.
"""

import mmap
import re
import struct
from pathlib import Path
from typing import Any

from corpus_pipeline.errors import InputError

_MAGIC = struct.pack("<i", 793712314)
_SUPERVISED = 3
_CENTROIDS = 256
_ENTRY = rb"([^\0]*+)\0.{9}"  # a word, its count and its type


def model_labels(path: Path) -> list[str]:
    """Return the labels as the model has them, usually after `__label__`."""
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise InputError(
                f"{path}: this is not a fastText model. Give the .bin or .ftz file, decompressed. "
                "If it comes from Git LFS, check that it was fetched."
            )
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                return _Reader(data).labels(path)
            except (struct.error, OverflowError, EOFError):
                raise InputError(
                    f"{path}: the fastText model is cut off or damaged. Download it again."
                ) from None


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        self._data, self._at = data, len(_MAGIC)

    def labels(self, path: Path) -> list[str]:
        _version, *arguments = self._read("<13id")
        if arguments[7] != _SUPERVISED:
            raise InputError(
                f"{path}: this fastText model holds word vectors, and has no labels. "
                "Give a classifier, such as one from `fasttext supervised`."
            )
        _size, words, labels, _tokens, pruned = self._read("<3I2q")
        self._match(rb"(?:[^\0]*+\0.{9}){%d}+" % words)
        found = [self._match(_ENTRY)[0].decode(errors="replace") for _ in range(labels)]
        self._at += 8 * max(pruned, 0)
        (is_quantized,) = self._read("?")
        self._skip_matrix(is_quantized)
        self._skip_matrix(self._read("?")[0] and is_quantized)
        if self._at > len(self._data):
            raise EOFError
        return found

    def _read(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(layout, self._data, self._at)
        self._at += struct.calcsize(layout)
        return values

    def _match(self, pattern: bytes) -> tuple[bytes, ...]:
        if not (match := re.compile(pattern, re.DOTALL).match(self._data, self._at)):
            raise EOFError
        self._at = match.end()
        return match.groups()

    def _skip_matrix(self, is_quantized: bool) -> None:
        if not is_quantized:
            rows, columns = self._read("<2Q")
            self._at += 4 * rows * columns
            return
        has_norms, rows, _columns, code_bytes = self._read("<?2QI")
        for codes in [code_bytes, rows] if has_norms else [code_bytes]:
            self._at += codes
            dimensions, *_ = self._read("<4I")
            self._at += 4 * dimensions * _CENTROIDS
