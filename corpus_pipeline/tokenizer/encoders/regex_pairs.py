r"""Which characters a regex can look at one after the other.

An atom is a part of a regex that matches one character: a literal, an escape or a class. In
` ?\p{L}+|\s+(?!\S)` the atoms that can be neighbours are (` `, `\p{L}`), (`\p{L}`, `\p{L}`),
(`\s`, `\s`) and (`\s`, `\S`). No pair fits a letter and then a space. So after a letter, the regex
cannot tell a space from the end of the text, and no match spans the two.
"""

from collections import deque
from itertools import product
from typing import NamedTuple

import regex

_TOKEN = regex.compile(
    r"""
      \( (?: \? (?: i?: | [=!>] ) | (?!\?) ) | [)|] | [*+?] | \{ (?: \d+ ,? \d* | , \d+ ) \}
    | (?P<class> \[ \^? \]? (?: \\. | (?&class) | [^][\\] )* \] )
    | \\ (?: [pPx]\{[^}]*\} | x[0-9A-Fa-f]{2} | u[0-9A-Fa-f]{4} | [dDsSwWrntfv] | [^0-9A-Za-z] )
    | [^\\^$([{]
    """,
    regex.VERBOSE | regex.DOTALL,
)
_ANY = r"[\s\S]"


class Neighbours(NamedTuple):
    atoms: set[str]
    pairs: set[tuple[str, str]]  # may hold too many, but never too few
    matches_all_whitespace: bool


class _Ends(NamedTuple):
    """The atoms that can start and end a part of the regex, and whether it can match nothing."""

    first: set[str]
    last: set[str]
    optional: bool


def neighbours(source: str) -> Neighbours | None:
    """Analyse a valid regex, unless it can match nothing or has anchors, lookbehind or the like."""
    tokens = [token[0] for token in _TOKEN.finditer(source)]
    if "".join(tokens) != source:
        return None
    found = Neighbours(set(), set(), tokens[-3:] == ["|", r"\s", "+"])
    return None if _alternatives(deque([*tokens, ")"]), found, False).optional else found


def _alternatives(tokens: deque[str], found: Neighbours, any_case: bool) -> _Ends:
    """Read through the closing parenthesis, and add what is inside to `found`."""
    branches = [_Ends(set(), set(), True)]
    while (token := tokens.popleft()) != ")":
        if token == "|":
            branches.append(_Ends(set(), set(), True))
            continue
        before, item = branches[-1], _item(token, tokens, found, any_case)
        found.pairs.update(product(before.last, item.first))
        branches[-1] = _Ends(
            before.first | item.first if before.optional else before.first,
            before.last | item.last if item.optional else item.last,
            before.optional and item.optional,
        )
    first, last, optional = zip(*branches, strict=True)
    return _Ends(set().union(*first), set().union(*last), any(optional))


def _item(token: str, tokens: deque[str], found: Neighbours, any_case: bool) -> _Ends:
    """Read an atom or a group, with its quantifiers. A lookahead counts as an optional group."""
    if token.startswith("("):
        first, last, optional = _alternatives(tokens, found, any_case or token == "(?i:")
        optional |= token in ("(?=", "(?!")
    else:
        # Without case, one character can match several atoms, as ß does "ss".
        first, last = ({f"(?i:{token})"}, {_ANY}) if any_case else ({token}, {token})
        found.atoms.update(first | last)
        optional = False
    while tokens[0][0] in "*+?{":
        quantifier = tokens.popleft()
        optional |= quantifier.startswith(("*", "?", "{0", "{,"))
        if quantifier != "?":
            found.pairs.update(product(last, first))
    return _Ends(first, last, optional)
