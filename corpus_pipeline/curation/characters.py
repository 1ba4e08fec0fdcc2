"""What each code point is to a word, as one table for kernels.

A character stands for its decomposed and case-folded form, which may be several code points: `É`
is `e` and an acute accent. Each of those has an entry, and each entry leads to the next. Letters,
marks and digits take their compatibility decomposition, so that full-width `Ａ` is `a` and Thai
`ำ` is the same before and after NFKC. So do symbols that stand for letters or digits, such as
`℃`. Other symbols take the canonical one, so that `´` does not become a space and a mark.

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
Codes = NDArray[np.int64]

# An entry's kind. That of a letter or digit is the quarters of a word that its unit counts for.
SEPARATOR, QUARTER, HALF, MARK, WHOLE, IGNORED = range(6)
KIND = 7
MARK_CLASSES = 64  # Unicode has 56 combining classes; an entry holds the rank of its own

_CLASS_SHIFT, _CODE_SHIFT, _NEXT_SHIFT = 3, 9, 32
CODE_POINTS = 0x110000
_MAX_FURTHER_ENTRIES = 1 << 17  # Unicode 14 needs half as many
_UNSPACED = {
    QUARTER: r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}",
    HALF: r"\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}",
}
# This mark folds to the letter iota, but must first take its place among the other marks.
_IOTA_SUBSCRIPT = "\u0345"


@cache
def _assigned() -> tuple[Codes, str]:
    """The code points outside the empty and private planes, as numbers and as text."""
    codes = np.r_[:0xD800, 0xE000:0x40000, 0xE0000:0xE1000]
    return codes, _characters(codes)


def having(character_class: str) -> Codes:
    """The code points in a class of the `regex` package, given without its brackets."""
    codes, every = _assigned()
    runs = regex.finditer(f"[{character_class}]+", every)
    return np.concatenate([codes[run.start() : run.end()] for run in runs])


@cache
def character_table() -> Table:
    """Return the first entry of every code point, followed by the further entries."""
    table, codes = np.zeros(CODE_POINTS + _MAX_FURTHER_ENTRIES, np.int64), _assigned()[0]
    table[having(r"\p{L}\p{N}")] = WHOLE
    for kind, scripts in _UNSPACED.items():
        members = having(scripts)
        table[members[table[members] == WHOLE]] = kind
    table[marks := having(r"\p{M}")] = MARK
    table[having(r"\p{Cf}\p{Variation_Selector}\N{ARABIC TATWEEL}")] = IGNORED

    changing = having(r"\P{dt=None}\p{Cased}")
    is_word = table[changing] > 0
    spelled = unicodedata.normalize("NFKD", _apart(changing[~is_word])).split("\0")[:-1]
    is_word[~is_word] = [any(map(str.isalnum, form)) for form in spelled]
    in_words, symbols = changing[is_word], changing[~is_word]
    classes = list(map(unicodedata.combining, _characters(marks)))
    table[marks] |= np.unique(classes, return_inverse=True)[1] << _CLASS_SHIFT
    table[codes] |= np.where(codes == ord(_IOTA_SUBSCRIPT), ord("ι"), codes) << _CODE_SHIFT

    forms = _folded(_apart(in_words)) + unicodedata.normalize("NFD", _apart(symbols))
    _set_forms(table, np.r_[in_words, symbols], np.frombuffer(forms.encode("utf-32-le"), "<u4"))
    return read_only(table)


def _characters(codes: Codes) -> str:
    return codes.astype("<u4").tobytes().decode("utf-32-le")


def _apart(codes: Codes) -> str:
    """Follow each character with a zero, so that one call can transform them all."""
    return _characters(np.column_stack([codes, np.zeros_like(codes)]))


def _folded(text: str) -> str:
    parts = unicodedata.normalize("NFKD", text).split(_IOTA_SUBSCRIPT)
    return unicodedata.normalize("NFKD", _IOTA_SUBSCRIPT.join(map(str.casefold, parts)))


def _set_forms(table: Table, codes: Codes, forms: NDArray[np.uint32]) -> None:
    """Make each of `codes` stand for the entries of its form. A zero ends each form."""
    places = CODE_POINTS + np.arange(len(forms))
    following = np.where(np.roll(forms, -1) == 0, 0, places + 1)
    table[places] = table[forms] | following << _NEXT_SHIFT
    table[codes] = table[places[np.roll(forms, 1) == 0]]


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
