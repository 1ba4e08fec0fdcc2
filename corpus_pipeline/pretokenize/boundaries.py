"""Where pre-tokens end under the named patterns, computed without a regex engine.

`_word_end` follows the regexes, one pre-token at a time. `_block_boundaries` finds the boundaries
in 64 bytes at once with bit operations, and stops at the first case that those cannot decide. A
regex keeps no state between matches, so either function can take over at any boundary.
"""

from corpus_pipeline.compiled.intrinsics import (
    bytes_equal,
    bytes_with,
    count_ones,
    get,
    leading_zeros,
    load_8_bytes,
    prefetch,
    put,
    trailing_zeros,
    write_bit_positions,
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
    Offsets,
)
from corpus_pipeline.pretokenize.patterns import PatternRules

_BLANK, _APOSTROPHE, _SLASH = b" '/"
_S, _T, _M, _D = b"stmd"
_RE, _VE, _LL, _LONG_S = (int.from_bytes(s.encode(), "little") for s in ("re", "ve", "ll", "ſ"))


@inline
def find_boundaries(
    text: Bytes,
    classes: Bytes,
    rules: PatternRules,
    end: int,
    offsets: Offsets,
    words: int,
    later: Bytes,
) -> int:
    """Split the text from `offsets[words]` to `end`, and return the new number of pre-tokens.

    Each pre-token's end is appended to `offsets`, which needs room for 32 entries past the last.
    This loop leaves memory idle, so it prefetches as much of the `later` text as it splits.
    """
    at = start = get(offsets, words)
    while at < end:
        prefetch(later, at - start)
        ends = _block_boundaries(text, classes, rules, at)
        if ends == 0:
            at = _word_end(text, classes, rules, at)
            words += 1
            put(offsets, words, at)
            continue
        write_bit_positions(offsets, words + 1, ends, at)
        words += count_ones(ends)
        at += 63 - leading_zeros(ends)
    return words


@inline
def _run_after(starts: int, run: int) -> int:
    """The runs of set bits in `run` that directly follow a bit of `starts`, found by carrying."""
    return run & ~(run + (starts << 1 & run))


@inline
def _all_bytes(starts: int, continues: int) -> int:
    """Extend a mask of characters' first bytes to all their bytes."""
    return starts | _run_after(starts, continues)


@inline
def _block_boundaries(text: Bytes, classes: Bytes, rules: PatternRules, at: int) -> int:
    """Return a mask whose bit `i` says that a pre-token ends at `at + i`.

    No boundary is missing below the highest bit, and 0 means that even the first is undecided. In
    every mask a bit stands for a byte, so `mask << 1` reads "after such a character". Under o200k,
    `to be, or` has letters at 0-1, 3-4 and 7-8, and boundaries at 2, 5 and 6.
    """
    continues = bytes_with(classes, at, CONTINUES)
    upper = _all_bytes(bytes_with(classes, at, UPPER), continues)
    lower = _all_bytes(bytes_with(classes, at, LOWER), continues)
    other = _all_bytes(bytes_with(classes, at, OTHER), continues)
    number = _all_bytes(bytes_with(classes, at, NUMBER), continues)
    space = _all_bytes(bytes_with(classes, at, SPACE), continues)
    newline, blank = bytes_with(classes, at, NEWLINE), bytes_equal(text, at, _BLANK)
    letter, capital = upper | lower, upper & ~lower

    unsure = ~(letter | other | number | space) | -1 << 63  # the end of the text or of the block
    unsure |= letter & other & ~(letter << 1)  # a mark that follows no letter
    unsure |= capital & (upper & lower) << 1  # it depends on how the capitals end
    other &= ~letter
    if rules.phrases:
        other |= blank & other << 1 & other >> 1
        space &= ~other

    other_starts = other & ~((other | blank) << 1)
    tail = _run_after(other, newline)
    gap = space & ~newline
    prefixes = blank if rules.like_gpt2 else gap | _all_bytes(other_starts, continues)
    ends = other_starts | letter & ~((letter | prefixes) << 1) | capital & lower << 1

    if rules.max_digits == 1:
        ends |= number & ~continues
    elif rules.max_digits == 0:
        ends |= number & ~((number | blank) << 1)
    else:
        ends |= number & ~(number << 1)
        unsure |= number & number << 1 & number << 2 & number << 3

    # Whitespace splits at its start, after its last line end, and before its last character.
    loose = space & ~tail
    last = gap & ~((space | number if rules.digits_first else space) >> 1)
    for _ in range(2):
        last = last & ~continues | (last & continues) >> 1
    ends |= loose & ~(loose << 1) | gap & newline << 1 | last
    unsure |= _run_after(newline, gap) << 1 & newline

    apostrophes = bytes_equal(text, at, _APOSTROPHE) & letter >> 1 if rules.contractions else 0
    if rules.like_o200k:
        unsure |= bytes_equal(text, at, _SLASH) & tail << 1
        apostrophes &= letter << 1
    else:
        apostrophes &= other_starts
    while apostrophes:
        place = trailing_zeros(apostrophes)
        joined, is_unsure = _contraction(text, classes, rules, at + place)
        ends, unsure = ends & ~(joined << place), unsure | is_unsure << place
        apostrophes &= apostrophes - 1

    settled = (unsure - 1) & ~unsure & ~space | 1
    return ends & ((2 << 63 - leading_zeros(settled)) - 2)


@inline
def _contraction(text: Bytes, classes: Bytes, rules: PatternRules, at: int) -> tuple[int, int]:
    """Return a mask of the boundaries that a contraction at `at` removes, from `at` on.

    The second result is 1 if its word goes on, as in `'sup`, which masks cannot decide.
    """
    end = _contraction_end(text, at, not rules.like_gpt2)
    joined = (1 << end - at) - 1 & (-1 if rules.like_o200k else -2)
    goes_on = (get(classes, end) & LETTER != 0) | (get(text, end) == _APOSTROPHE)
    return joined, int(goes_on & (end > at))


@inline
def _skip(classes: Bytes, at: int, flags: int) -> int:
    """Skip the characters that have one of `flags`, and the rest of one that `at` is inside."""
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
    """The last character in `start:end` that has one of `flags`, or `start - 1`."""
    at = end - 1
    while at >= start and not get(classes, at) & flags:
        at -= 1
    return at


@inline
def _contraction_end(text: Bytes, at: int, any_case: bool) -> int:
    """The end of 's, 't, 're, 've, 'm, 'll or 'd, or `at` if there is none."""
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
    """The end of the pre-token that starts at `at`, trying the regex's alternatives in order."""
    if rules.contractions and not rules.like_o200k:
        end = _contraction_end(text, at, not rules.like_gpt2)
        if end > at:
            return end
    at = _skip_prefix(text, classes, rules, at)
    kind = get(classes, at)
    if kind & LETTER:
        end = _letters_end(classes, at)
        return _contraction_end(text, end, True) if rules.like_o200k & rules.contractions else end
    if kind & NUMBER:
        return _number_end(classes, rules, at)
    if kind & OTHER:
        return _punctuation_end(text, classes, rules, at)
    return _space_end(classes, rules, at)


@inline
def _skip_prefix(text: Bytes, classes: Bytes, rules: PatternRules, at: int) -> int:
    """Skip a character that belongs to the word after it, as a leading space does."""
    if get(text, at) == _BLANK:
        prefixes = LETTER | OTHER | (NUMBER if rules.max_digits == 0 else 0)
    elif rules.like_gpt2 or get(classes, at) & (LETTER | NUMBER | NEWLINE):
        return at
    else:
        prefixes = LETTER
    second = _next(classes, at)
    return second if get(classes, second) & prefixes else at


@inline
def _letters_end(classes: Bytes, at: int) -> int:
    """Match `upper* lower+`, or failing that `upper+`. Caseless letters are in both classes."""
    end = _skip(classes, at, UPPER)
    if get(classes, end) & LOWER:
        return _skip(classes, end, LOWER)
    caseless = _last(classes, at, end, LOWER)
    return _next(classes, caseless) if caseless >= at else end


@inline
def _number_end(classes: Bytes, rules: PatternRules, at: int) -> int:
    """Match `\\p{N}{1,max_digits}`."""
    if rules.max_digits == 0:
        return _skip(classes, at, NUMBER)
    digits = 0
    while digits < rules.max_digits and get(classes, at) & NUMBER:
        at = _next(classes, at)
        digits += 1
    return at


@inline
def _punctuation_end(text: Bytes, classes: Bytes, rules: PatternRules, at: int) -> int:
    """Match a run of punctuation, or a phrase, and the line ends after it."""
    at = _skip(classes, at, OTHER)
    while rules.phrases and get(text, at) == _BLANK and get(classes, at + 1) & OTHER:
        at = _skip(classes, at + 1, OTHER)
    while get(classes, at) & NEWLINE or (rules.like_o200k and get(text, at) == _SLASH):
        at += 1
    return at


@inline
def _space_end(classes: Bytes, rules: PatternRules, at: int) -> int:
    """Match whitespace: through its last line end, or else all but a space that prefixes a word."""
    end = _skip(classes, at + 1, SPACE)
    newline = _last(classes, at, end, NEWLINE)
    if newline >= at:
        return newline + 1
    following = get(classes, end)
    if following == END or (rules.digits_first and following & NUMBER):
        return end
    last = _last(classes, at, end, SPACE)
    return last if last > at else end
