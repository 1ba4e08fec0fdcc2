"""Text coloured by token or by change, divided into spans only where that cannot change the glyphs.

A token may end inside a syllable or inside a character. A span that ended there would break a
conjunct or strand a vowel sign, so such a cluster stays whole and gets a stripe for each token.
"""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import regex

from corpus_pipeline.terminal import visible

COLOURS = 5
MAX_STRIPES = 12
# Grapheme clusters, joined after a virama: Unicode itself does that for only some scripts.
_CLUSTER = regex.compile(r"(?:\X(?<=\p{ccc=9}\u200d?)(?=\p{L}))*\X")


class Span(NamedTuple):
    text: str
    first: int  # the index of its first token
    tokens: int

    @property
    def style(self) -> str:
        return f"t{self.first % COLOURS}" + f"x{min(self.tokens, MAX_STRIPES)}" * (self.tokens > 1)


def spans(text: str, ends: Sequence[int]) -> list[Span]:
    """`ends` are the offsets in the text's UTF-8 at which its tokens end."""
    found: list[Span] = []
    start = 0
    for cluster in _CLUSTER.findall(text):
        end = start + len(cluster.encode())
        first, last = bisect_right(ends, start), bisect_left(ends, end)
        shown = "↵" if cluster in ("\n", "\r\n") else visible(cluster)
        if found and first == last and found[-1][1:] == (first, 1):
            shown = found.pop().text + shown
        found.append(Span(shown, first, last - first + 1))
        start = end
    return found


def highlighted(text: str, changes: Sequence[Sequence[int]]) -> list[tuple[str, bool]]:
    """Divide text into runs of whole clusters, and say which touch a changed range of characters.

    An empty range, where the other text has something that this one lacks, becomes an empty run.
    """
    clusters = []
    for match in _CLUSTER.finditer(text):
        start, end = match.span()
        clusters += [("", True) for low, high in changes if low == high == start]
        clusters.append((match[0], any(low < end and start < high for low, high in changes)))
    clusters += [("", True) for low, _ in changes if low == len(text)]
    runs = groupby(clusters, key=lambda cluster: cluster[1])
    return [("".join(part for part, _ in run), changed) for changed, run in runs]


def direction(text: str) -> str:
    """Return the direction of most of the letters. A browser would go by the first alone."""
    classes = Counter(unicodedata.bidirectional(letter) for letter in text if letter.isalpha())
    return "rtl" if classes["R"] + classes["AL"] > classes["L"] else "ltr"
