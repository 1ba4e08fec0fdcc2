"""The character classes of the named patterns, as one byte of flags for each byte of text.

A character's flags are stored at its first byte, and its other bytes hold only CONTINUES.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import (
    bytes_at_least,
    get,
    load_8_bytes,
    map_ranges,
    put,
    trailing_zeros,
)
from corpus_pipeline.compiled.jit import inline, read_only
from corpus_pipeline.pretokenize.patterns import JOINERS

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.uint32]

END = 0  # follows the text
UPPER = 1  # may occur in the first, upper-case part of a word
LOWER = 2  # may occur in the second, lower-case part
OTHER = 4  # may occur in a run of punctuation
NUMBER = 8
SPACE = 16
NEWLINE = 32  # with SPACE, under a pattern that tells line ends from other whitespace
CONTINUES = 128
LETTER = UPPER | LOWER

CODE_POINTS = 0x110000
# The flags of upper-case letters, lower-case letters, letters without case, and marks.
_BY_CASE = (UPPER, LOWER, LETTER, LETTER | OTHER)
_BY_LETTERS = (LETTER, LETTER, LETTER, OTHER)
_WORD_FLAGS = {
    "o200k": _BY_CASE,
    "indic": _BY_CASE,
    "qwen35": (LETTER, LETTER, LETTER, LETTER),
    "tekken": _BY_CASE,
    "gpt2": _BY_LETTERS,
    "cl100k": _BY_LETTERS,
    "qwen2": _BY_LETTERS,
    "sentencepiece": (LETTER, LETTER, LETTER, LETTER),
    "superwords": (OTHER, OTHER, OTHER, OTHER),
}


@cache
def class_table(pattern_name: str, marks: str = "") -> Bytes:
    """The flags of every code point under a named pattern, with `marks` as letters."""
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    entries = [entry for line in lines if not line.startswith("#") for entry in line.split()]
    flags = dict(zip("ULOMNSP", (*_WORD_FLAGS[pattern_name], NUMBER, SPACE, OTHER), strict=True))
    sizes = np.diff([int(entry[1:], 16) for entry in entries], append=CODE_POINTS)
    table = np.repeat(np.array([flags[entry[0]] for entry in entries], np.uint8), sizes)
    if pattern_name not in ("gpt2", "sentencepiece"):
        table[[ord("\r"), ord("\n")]] |= NEWLINE
    if pattern_name == "indic":
        table[list(map(ord, JOINERS))] |= LETTER
    if pattern_name == "sentencepiece":
        table[list(map(ord, JOINERS))] = LETTER
    table[list(map(ord, marks))] = LETTER
    return read_only(table)


def having(character_class: str) -> NDArray[np.bool_]:
    """A mask of the code points in a class, by the Unicode version of the `regex` package."""
    import regex

    every = np.arange(CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    members = np.zeros(CODE_POINTS, np.bool_)
    for run in regex.finditer(character_class + "+", every):
        members[run.start() : run.end()] = True
    return members


@inline
def code_point(raw: int) -> int:
    """Decode a character of two bytes or more, whose first byte is the lowest of `raw`."""
    if raw & 0x20 == 0:
        return (raw & 0x1F) << 6 | raw >> 8 & 0x3F
    three = (raw & 0x0F) << 12 | raw >> 2 & 0xFC0 | raw >> 16 & 0x3F
    if raw & 0x10 == 0:
        return three
    return min(three << 6 | raw >> 24 & 0x3F, CODE_POINTS - 1)


@inline
def wide_characters(text: Bytes, at: int, end: int) -> int:
    """A bit for each multi-byte character that starts in the next 64 bytes and before `end`."""
    starts = bytes_at_least(text, at, 0xC0)
    return starts if end - at >= 64 else starts & ((1 << end - at) - 1)


@inline
def classify(text: Bytes, classes: Bytes, start: int, end: int, table: Bytes) -> None:
    """Fill `classes[start:end + 1]`: ASCII 64 bytes at a time, the rest from the table."""
    upper, lower, newline = get(table, 0x41), get(table, 0x61), get(table, 0x0A)
    for at in range(start, end, 64):
        # fmt: off
        map_ranges(
            classes, text, at, OTHER,
            0x09, 0x0D, SPACE,
            0x0A, 0x0A, newline,
            0x0D, 0x0D, newline,
            0x20, 0x20, SPACE,
            0x30, 0x39, NUMBER,
            0x41, 0x5A, upper,
            0x61, 0x7A, lower,
            0x80, 0xBF, CONTINUES,
        )
        # fmt: on
        wide = wide_characters(text, at, end)
        while wide:
            place = at + trailing_zeros(wide)
            put(classes, place, get(table, code_point(load_8_bytes(text, place))))
            wide &= wide - 1
    put(classes, end, END)
