"""What each code point is to a word, as one table for kernels.

A character stands for its decomposed and case-folded form, which may be several code points: `É`
is `e` and an acute accent. Each of those has an entry, and each entry leads to the next. Letters,
marks and digits take their compatibility decomposition, so that full-width `Ａ` is `a` and Thai
`ำ` is the same before and after NFKC. Symbols take the canonical one, so `™` stays a separator.

The table follows the Unicode versions of `regex` and `unicodedata`, so both belong in cache keys.
"""

import unicodedata
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get
from corpus_pipeline.compiled.jit import inline, read_only

Table = NDArray[np.int64]

# An entry's kind. That of a letter or digit is the quarters of a word that its unit counts for.
SEPARATOR, QUARTER, HALF, MARK, WHOLE, IGNORED = range(6)
KIND = 7
# These flags describe the character as written, and stand in its first entry.
LETTER, SPACE = 8, 16
MARK_CLASSES = 64  # Unicode has 56 combining classes; an entry holds the rank of its own

_CLASS_SHIFT, _CODE_SHIFT, _NEXT_SHIFT = 5, 11, 32
_CODE_POINTS = 0x110000
# This mark folds to the letter iota, but must first take its place among the other marks.
_IOTA_SUBSCRIPT = "\u0345"


@cache
def character_table() -> Table:
    """Return the first entry of every code point, followed by the further entries."""
    codes = np.r_[:0xD800, 0xE000:0x40000, 0xE0000:0xE1000]  # the rest is unassigned or private
    every = _characters(codes)

    def having(character_class: str) -> NDArray[np.int64]:
        runs = regex.finditer(f"[{character_class}]+", every)
        return np.concatenate([codes[run.start() : run.end()] for run in runs])

    def letters_among(members: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.asarray(members[table[members] == WHOLE])

    table = np.zeros(_CODE_POINTS, np.int64)
    table[having(r"\p{L}\p{N}")] = WHOLE
    table[letters_among(having(r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"))] = QUARTER
    table[letters_among(having(r"\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}"))] = HALF
    table[having(r"\p{M}")] = MARK
    table[having(r"\p{Cf}\p{Variation_Selector}")] = IGNORED

    marks, changing = having(r"\p{M}"), having(r"\P{dt=None}\p{Cased}")
    forms = map(_folded, _characters(changing), (table[changing] != SEPARATOR).tolist())
    classes = list(map(unicodedata.combining, _characters(marks)))
    table[marks] |= np.unique(classes, return_inverse=True)[1] << _CLASS_SHIFT
    table[codes] |= np.where(codes == ord(_IOTA_SUBSCRIPT), ord("ι"), codes) << _CODE_SHIFT

    table = _with_forms(table, changing, list(forms))
    table[having(r"\p{L}")] |= LETTER
    table[having(r"\s")] |= SPACE
    return read_only(table)


def _characters(codes: NDArray[np.int64]) -> str:
    return codes.astype("<u4").tobytes().decode("utf-32-le")


def _folded(character: str, in_words: bool) -> str:
    if not in_words:
        return unicodedata.normalize("NFD", character)
    parts = unicodedata.normalize("NFKD", character).split(_IOTA_SUBSCRIPT)
    return unicodedata.normalize("NFKD", _IOTA_SUBSCRIPT.join(map(str.casefold, parts)))


def _with_forms(table: Table, codes: NDArray[np.int64], forms: list[str]) -> Table:
    """Make each of `codes` stand for the entries of its form."""
    entries = table[np.frombuffer("".join(forms).encode("utf-32-le"), "<u4")]
    ends = np.cumsum(list(map(len, forms)))
    following = len(table) + np.arange(1, len(entries) + 1)
    following[ends - 1] = 0
    entries |= following << _NEXT_SHIFT
    table[codes] = entries[np.r_[0, ends[:-1]]]
    return np.concatenate([table, entries])


@inline
def read_character(data: NDArray[np.uint8], at: int) -> tuple[int, int]:
    """Return the code point that starts at `data[at]` in valid UTF-8, and where it ends."""
    first = get(data, at)
    if first < 0x80:
        return first, at + 1
    second = get(data, at + 1) & 0x3F
    if first < 0xE0:
        return (first & 0x1F) << 6 | second, at + 2
    rest = second << 6 | get(data, at + 2) & 0x3F
    if first < 0xF0:
        return (first & 0x0F) << 12 | rest, at + 3
    return (first & 0x07) << 18 | rest << 6 | get(data, at + 3) & 0x3F, at + 4


@inline
def folded_code(entry: int) -> int:
    return entry >> _CODE_SHIFT & (1 << _NEXT_SHIFT - _CODE_SHIFT) - 1


@inline
def mark_class(entry: int) -> int:
    """The rank of the combining class. Canonical order moves nothing past a character of rank 0."""
    return entry >> _CLASS_SHIFT & MARK_CLASSES - 1


@inline
def next_entry(entry: int) -> int:
    """Where the character's next entry is in the table, or 0."""
    return entry >> _NEXT_SHIFT
