"""The named pre-tokenizer patterns, written exactly as in published tokenizer.json files."""

from dataclasses import dataclass

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def _by_case(also_in_words: str) -> str:
    """Words keep their marks, and end where lower case turns to upper."""
    lead = r"[^\r\n\p{L}\p{N}]?"
    upper = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}" + also_in_words + "]"
    lower = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}" + also_in_words + "]"
    return (
        f"{lead}{upper}*{lower}+{_CONTRACTION}?|{lead}{upper}+{lower}*{_CONTRACTION}?|"
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + _SPACES
    )


def _by_letters(number: str) -> str:
    """Words are runs of letters, so every mark splits one."""
    return "|".join(
        [_CONTRACTION, r"[^\r\n\p{L}\p{N}]?\p{L}+", number, r" ?[^\s\p{L}\p{N}]+[\r\n]*", _SPACES]
    )


NAMED: dict[str, str] = {
    "o200k": _by_case(""),
    # The joiners are literal characters, since regex engines disagree on how to escape them.
    "indic": _by_case("\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"),
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": _by_letters(r"\p{N}{1,3}"),
    "qwen2": _by_letters(r"\p{N}"),
}
# Superwords split text into phrases, which run across single spaces and stop at a number or other
# whitespace. Marks and joiners are neither, so a vowel sign always stays with its letter.
SUPERWORD_REGEX = r"(?: ?[^\s\p{N}]+)+[\r\n]*|\p{N}{1,3}|" + _SPACES
_NAMES = {regex: name for name, regex in NAMED.items()} | {SUPERWORD_REGEX: "superwords"}


@dataclass(frozen=True)
class Pattern:
    """`name` is a key of NAMED, "superwords", "regex", or "none": a document is one word."""

    name: str
    regex: str | None

    @classmethod
    def named(cls, name: str) -> "Pattern":
        return cls(name, None if name == "none" else NAMED[name])

    @classmethod
    def of_regex(cls, source: str) -> "Pattern":
        return cls(_NAMES.get(source, "regex"), source)
