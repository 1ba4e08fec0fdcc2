"""Extension that leaves all text outside some Unicode scripts with exactly its old ids.

Two things make that hold. The pattern changes only for the scripts' own marks. And every new token
contains one of the scripts' characters, or ends in the first bytes of a character that can only be
one of them, so no new merge can apply to any other text.
"""

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.pretokenize.character_classes import having
from corpus_pipeline.tokenizer.training.settings import script_class


class Scripts:
    """Membership is by Script_Extensions, so the danda belongs to both Devanagari and Bengali."""

    def __init__(self, names: list[str]) -> None:
        members = having("[" + "".join(map(script_class, names)) + "]")
        self.marks = "".join(map(chr, np.flatnonzero(members & having(r"\p{M}"))))
        self._characters = frozenset(map(chr, np.flatnonzero(members)))
        self._prefixes = _prefixes(members, members)
        self._prefixes_with_gaps = _prefixes(members, members | having(r"\p{Cn}"))

    def is_exclusive(self, token: bytes) -> bool:
        """Whether every text that contains these bytes has a character of the scripts."""
        whole = token.decode(errors="ignore")
        return not self._characters.isdisjoint(whole) or _ends_in(token, self._prefixes, 1)

    def allows(self, left: bytes, right: bytes) -> bool:
        """Whether two tokens may merge.

        Characters of three bytes can only be built from their first two. In scripts such as Tamil,
        unassigned code points start with the same two. No real text has those, so a merge inside
        such a prefix is allowed as well.
        """
        token = left + right
        return self.is_exclusive(token) or _ends_in(token, self._prefixes_with_gaps, len(right) + 1)


def _ends_in(token: bytes, prefixes: set[bytes], min_bytes: int) -> bool:
    return any(token[-size:] in prefixes for size in range(min_bytes, min(len(token), 3) + 1))


def _prefixes(members: NDArray[np.bool_], harmless: NDArray[np.bool_]) -> set[bytes]:
    """The incomplete UTF-8 sequences that can start a member, and start only `harmless` ones."""
    found = set()
    for missing_bytes in (1, 2):
        size = 64**missing_bytes  # each continuation byte holds six bits
        blocks = harmless.reshape(-1, size).all(axis=1) & members.reshape(-1, size).any(axis=1)
        found |= {chr(size * block).encode()[:-missing_bytes] for block in np.flatnonzero(blocks)}
    return found - {b""}
