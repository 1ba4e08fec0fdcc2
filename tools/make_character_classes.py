"""Write the scanner's table of characters, by asking the regex engine of `tokenizers` 0.23.

The `regex` package and `unicodedata` follow other releases of Unicode, and `tokenizers` is the
authority. Run it as `python tools/make_character_classes.py`; 1.0 cannot show how it splits text.
"""

import textwrap
from itertools import groupby
from pathlib import Path

from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

TABLE = Path(__file__).parent.parent / "corpus_pipeline" / "pretokenize" / "character_classes.txt"
HEADER = """\
# Written by tools/make_character_classes.py. Each entry is a kind, then the code point in hex at
# which a run of that kind starts. U: upper or title case, L: lower case, O: other letter, M: mark,
# N: number, S: white space, P: all the rest.
"""
KINDS = {
    "U": r"\p{Lu}\p{Lt}",
    "L": r"\p{Ll}",
    "O": r"\p{Lm}\p{Lo}",
    "M": r"\p{M}",
    "N": r"\p{N}",
    "S": r"\s",
}


def table():
    characters = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)
    kinds = ["P"] * 0x110000
    for kind, members in KINDS.items():
        only_members = Split(Regex(f"[{members}]+"), "removed", invert=True)
        for run, _ in only_members.pre_tokenize_str(characters):
            for character in run:
                kinds[ord(character)] = kind
    runs = groupby(range(0x110000), kinds.__getitem__)
    entries = " ".join(f"{kind}{next(codes):x}" for kind, codes in runs)
    return HEADER + textwrap.fill(entries, 100) + "\n"


if __name__ == "__main__":
    TABLE.write_text(table())
