"""Where the named patterns cut text.

`_word_end` is the patterns' definition, one word at a time. `_sure_cuts` finds the cuts in 64
bytes at once with bit operations, and stops at anything that needs more than a glance. A regex
forgets everything between matches, so both start afresh at a word's start and can take turns.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import (
    bytes_equal,
    bytes_with,
    count_ones,
    get,
    leading_zeros,
    load_8_bytes,
    put,
    trailing_zeros,
)
from corpus_pipeline.compiled.jit import inline
from corpus_pipeline.pretokenize.character_classes import (
    CONTINUES,
    END,
    LETTER,
    LOWER,
    NEWLINE,
    NUMBER,
    OTHER,
    SPACE,
    UPPER,
    Bytes,
)

_BLANK, _APOSTROPHE, _SLASH = b" '/"
_S, _T, _M, _D = b"stmd"
_RE, _VE, _LL, _LONG_S = (int.from_bytes(s.encode(), "little") for s in ("re", "ve", "ll", "ſ"))


class PatternRules(NamedTuple):
    """How the patterns differ, beyond their classes of characters."""

    max_digits: int = 3  # in one word; 0 is no limit
    # Only a space may lead a word, it may lead a number too, and contractions are lower case.
    like_gpt2: bool = False
    # A contraction joins the word before it, and slashes join the line ends after punctuation.
    like_o200k: bool = False
    phrases: bool = False  # words run on across single spaces, and there are no contractions
    digits_first: bool = False  # a digit ends the text for whatever stands before it


RULES = {
    "o200k": PatternRules(like_o200k=True),
    "indic": PatternRules(like_o200k=True),
    "gpt2": PatternRules(max_digits=0, like_gpt2=True),
    "cl100k": PatternRules(),
    "qwen2": PatternRules(max_digits=1),
    "superwords": PatternRules(phrases=True),
}
GPT2_AFTER_DIGITS = PatternRules(max_digits=1, like_gpt2=True, digits_first=True)


@inline
def cut_words(
    text: Bytes,
    classes: Bytes,
    rules: PatternRules,
    end: int,
    borders: NDArray[np.uint32],
    words: int,
) -> int:
    """Cut from `borders[words]` to `end`, appending each word's end. Gives the new `words`."""
    at = get(borders, words)
    while at < end:
        cuts = _sure_cuts(text, classes, rules, at)
        if cuts == 0:
            at = _word_end(text, classes, rules, at)
            words += 1
            put(borders, words, at)
            continue
        slot, start = words + 1, at
        words += count_ones(cuts)
        at += 63 - leading_zeros(cuts)
        # Writing eight at a time, needed or not, makes the loop's end easier to predict.
        while cuts:
            for lane in range(8):
                put(borders, slot + lane, start + trailing_zeros(cuts))
                cuts &= cuts - 1
            slot += 8
    return words


@inline
def _run_after(starts: int, run: int) -> int:
    """The stretches of `run` that directly follow a bit of `starts`: a carry runs through them."""
    return run & ~(run + (starts << 1 & run))


@inline
def _whole(starts: int, continues: int) -> int:
    """From characters' first bytes to all their bytes."""
    return starts | _run_after(starts, continues)


@inline
def _sure_cuts(text: Bytes, classes: Bytes, rules: PatternRules, at: int) -> int:
    """Bit `i` says that a word ends at `at + i`. No cut is missing below the highest bit.

    In each mask a bit is a byte, so `mask << 1` reads "after such a character".
    """
    continues = bytes_with(classes, at, CONTINUES)
    upper = _whole(bytes_with(classes, at, UPPER), continues)
    lower = _whole(bytes_with(classes, at, LOWER), continues)
    other = _whole(bytes_with(classes, at, OTHER), continues)
    number = _whole(bytes_with(classes, at, NUMBER), continues)
    space = _whole(bytes_with(classes, at, SPACE), continues)
    newline, blank = bytes_with(classes, at, NEWLINE), bytes_equal(text, at, _BLANK)
    letter, capital = upper | lower, upper & ~lower

    unsure = ~(letter | other | number | space) | -1 << 63  # the end of the text or of the block
    unsure |= letter & other & ~(letter << 1)  # a mark that follows no letter
    unsure |= capital & (upper & lower) << 1  # it depends on how the capitals end
    other &= ~letter
    if rules.phrases:
        other |= blank & other << 1 & other >> 1
        space &= ~other

    other_cuts = other & ~((other | blank) << 1)
    tail = _run_after(other, newline)
    gap = space & ~newline
    leads = blank if rules.like_gpt2 else gap | _whole(other_cuts, continues)
    cuts = other_cuts | letter & ~((letter | leads) << 1) | capital & lower << 1

    if rules.max_digits == 1:
        cuts |= number & ~continues
    elif rules.max_digits == 0:
        cuts |= number & ~((number | blank) << 1)
    else:
        cuts |= number & ~(number << 1)
        unsure |= number & number << 1 & number << 2 & number << 3

    # White space is cut at its start, after its last line end, and before its last character.
    loose = space & ~tail
    last = gap & ~((space | number if rules.digits_first else space) >> 1)
    for _ in range(2):
        last = last & ~continues | (last & continues) >> 1
    cuts |= loose & ~(loose << 1) | gap & newline << 1 | last
    unsure |= _run_after(newline, gap) << 1 & newline

    contraction = bytes_equal(text, at, _APOSTROPHE) & letter >> 1
    if rules.like_o200k:
        unsure |= contraction & letter << 1 | bytes_equal(text, at, _SLASH) & tail << 1
    else:
        unsure |= (contraction & other_cuts) << 1

    settled = (unsure - 1) & ~unsure & ~space | 1
    return cuts & ((2 << 63 - leading_zeros(settled)) - 2)


@inline
def _skip(classes: Bytes, at: int, flags: int) -> int:
    """Pass the characters that have one of `flags`, and the rest of one that `at` is inside."""
    while True:
        passed = trailing_zeros(~bytes_with(classes, at, flags | CONTINUES))
        at += passed
        if passed < 64:
            return at


@inline
def _next(classes: Bytes, at: int) -> int:
    """The start of the character after the one at `at`."""
    return at + 1 + (trailing_zeros(~load_8_bytes(classes, at + 1) & 0x80808080) >> 3)


@inline
def _last(classes: Bytes, start: int, end: int, flags: int) -> int:
    """The last character in a stretch that has one of `flags`, or `start - 1`."""
    at = end - 1
    while at >= start and not get(classes, at) & flags:
        at -= 1
    return at


@inline
def _contraction_end(text: Bytes, at: int, any_case: bool) -> int:
    """The end of 's, 't, 're, 've, 'm, 'll or 'd, or `at` if none stands there."""
    if get(text, at) != _APOSTROPHE:
        return at
    written = load_8_bytes(text, at + 1) & 0xFFFF
    two = written | 0x2020 if any_case else written
    one = two & 0xFF
    if (one == _S) | (one == _T) | (one == _M) | (one == _D):
        return at + 2
    if (two == _RE) | (two == _VE) | (two == _LL) | (any_case & (written == _LONG_S)):
        return at + 3
    return at


@inline
def _word_end(text: Bytes, classes: Bytes, rules: PatternRules, at: int) -> int:
    if not (rules.like_o200k | rules.phrases):
        end = _contraction_end(text, at, not rules.like_gpt2)
        if end > at:
            return end
    at = _after_lead(text, classes, rules, at)
    kind = get(classes, at)
    if kind & LETTER:
        end = _letters_end(classes, at)
        return _contraction_end(text, end, True) if rules.like_o200k else end
    if kind & NUMBER:
        return _number_end(classes, rules, at)
    if kind & OTHER:
        return _punctuation_end(text, classes, rules, at)
    return _space_end(classes, rules, at)


@inline
def _after_lead(text: Bytes, classes: Bytes, rules: PatternRules, at: int) -> int:
    """Pass a character that joins the word after it, as a space does."""
    if get(text, at) == _BLANK:
        leads = LETTER | OTHER | (NUMBER if rules.max_digits == 0 else 0)
    elif rules.like_gpt2 or get(classes, at) & (LETTER | NUMBER | NEWLINE):
        return at
    else:
        leads = LETTER
    second = _next(classes, at)
    return second if get(classes, second) & leads else at


@inline
def _letters_end(classes: Bytes, at: int) -> int:
    """`upper* lower+`, or failing that `upper+`."""
    end = _skip(classes, at, UPPER)
    if get(classes, end) & LOWER:
        return _skip(classes, end, LOWER)
    caseless = _last(classes, at, end, LOWER)
    return _next(classes, caseless) if caseless >= at else end


@inline
def _number_end(classes: Bytes, rules: PatternRules, at: int) -> int:
    if rules.max_digits == 0:
        return _skip(classes, at, NUMBER)
    digits = 0
    while digits < rules.max_digits and get(classes, at) & NUMBER:
        at = _next(classes, at)
        digits += 1
    return at


@inline
def _punctuation_end(text: Bytes, classes: Bytes, rules: PatternRules, at: int) -> int:
    at = _skip(classes, at, OTHER)
    while rules.phrases and get(text, at) == _BLANK and get(classes, at + 1) & OTHER:
        at = _skip(classes, at + 1, OTHER)
    while get(classes, at) & NEWLINE or (rules.like_o200k and get(text, at) == _SLASH):
        at += 1
    return at


@inline
def _space_end(classes: Bytes, rules: PatternRules, at: int) -> int:
    end = _skip(classes, at + 1, SPACE)
    newline = _last(classes, at, end, NEWLINE)
    if newline >= at:
        return newline + 1
    following = get(classes, end)
    if following == END or (rules.digits_first and following & NUMBER):
        return end
    last = _last(classes, at, end, SPACE)
    return last if last > at else end
