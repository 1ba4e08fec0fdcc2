"""Words, n-grams and lines in plain Python, and text that is hard to split."""

import unicodedata
from functools import cache
from typing import NamedTuple

import regex
from hypothesis import strategies as st


class Unit(NamedTuple):
    text: str
    length: int
    quarters: int


@cache
def kind(character):
    if regex.match(r"[\p{Cf}\p{Variation_Selector}\u0640]", character):
        return "ignored"
    if regex.match(r"\p{M}", character):
        return "mark"
    if not regex.match(r"[\p{L}\p{N}]", character):
        return "separator"
    if regex.match(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]", character):
        return 1
    return 2 if regex.match(r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}]", character) else 4


def units(text):
    found, quarters = [], None
    for written in (character for character in text if kind(character) != "ignored"):
        length = 1
        parts = unicodedata.normalize("NFKD", written)
        if kind(written) == "separator" and not any(map(str.isalnum, parts)):
            parts = unicodedata.normalize("NFD", written)
        for part in (part for part in parts if kind(part) != "ignored"):
            if kind(part) == "separator":
                quarters = None
                continue
            if not (quarters and (kind(part) == "mark" or kind(part) == quarters == 4)):
                quarters = 4 if kind(part) == "mark" else kind(part)
                found.append(Unit("", 0, quarters))
            found[-1] = Unit(found[-1].text + part, found[-1].length + length, quarters)
            length = 0
    return [unit._replace(text=folded(unit.text)) for unit in found]


def folded(text):
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())


def ngrams(text, n):
    found, grams = units(text), []
    for first in range(len(found)):
        quarters = 0
        for last in range(first, len(found)):
            if (quarters := quarters + found[last].quarters) >= 4 * n:
                grams.append(tuple(unit.text for unit in found[first : last + 1]))
                break
    return grams or [tuple(unit.text for unit in found) or text]


def jaccard(one, other, n=5):
    left, right = set(ngrams(one, n)), set(ngrams(other, n))
    return len(left & right) / len(left | right)


def stripped(line):
    return regex.sub(r"^\s+|\s+\Z", "", line)


def without_lines(text, unwanted):
    lines = text.split("\n")
    kept = "\n".join(line for line in lines if stripped(line) not in unwanted)
    return kept.removesuffix("\r") if stripped(lines[-1]) in unwanted else kept


HARD = (
    "abAB12   \n\t.-'\0ßſİıéÉệ\u0301\u0323\u0302\u0345ᾳΣςι"
    "कखलक़\u0958\u093c\u094d\u0941\u093f।\u200d\u200c\u00ad\u200bொ\u0bc6\u0bbe"
    "بل\u064e\u0651ﻻﷺกขำ\u0e48\u0e38\u0e4dา๑東京かがー\u3099ｶﾞ。Ａ한\u1112\u1161½≠™℃㎡\u0640❤\ufe0f𠀀𝐀😀"
)
hard_texts = st.text(st.sampled_from(HARD), max_size=30)
