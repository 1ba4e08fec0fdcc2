"""The named pre-tokenizer patterns, written exactly as in published tokenizer.json files."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from corpus_pipeline.pretokenize.dialects import REGEX_ITEM


class PatternRules(NamedTuple):
    """How the patterns differ for the compiled scanner, beyond their character classes."""

    max_digits: int = 3  # in one word; 0 is no limit, and lets a space prefix the number
    like_gpt2: bool = False  # only a space may prefix a word, and contractions are lower case
    # Words end where lower case turns to upper, a contraction joins the word before it, and slashes
    # join the line ends after punctuation.
    like_o200k: bool = False
    phrases: bool = False  # words run on across single spaces
    contractions: bool = True
    digits_first: bool = False  # digits are split off first, so what precedes one ends there


_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_NUMBERS = {3: r"\p{N}{1,3}", 1: r"\p{N}", 0: r" ?\p{N}+"}  # by `max_digits`
JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
_SINGLE_DIGITS = json.dumps({"individual_digits": True, "type": "Digits"})


def _by_case(also_in_words: str = "", digits: int = 3, suffix: str = _CONTRACTION + "?") -> str:
    """Words keep their marks, and end where lower case turns to upper."""
    lead = r"[^\r\n\p{L}\p{N}]?"
    upper = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}" + also_in_words + "]"
    lower = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}" + also_in_words + "]"
    words = f"{lead}{upper}*{lower}+{suffix}|{lead}{upper}+{lower}*{suffix}"
    return "|".join([words, _NUMBERS[digits], r" ?[^\s\p{L}\p{N}]+[\r\n/]*", _SPACES])


def _by_letters(digits: int, letters: str = r"\p{L}") -> str:
    """Words are runs of `letters`."""
    word = r"[^\r\n\p{L}\p{N}]?" + (letters if letters == r"\p{L}" else f"[{letters}]") + "+"
    punctuation = r" ?[^\s" + letters + r"\p{N}]+[\r\n]*"
    return "|".join([_CONTRACTION, word, _NUMBERS[digits], punctuation, _SPACES])


_DEFINITIONS = {
    "o200k": (_by_case(), PatternRules(like_o200k=True)),
    # The joiners are literal characters, since regex engines disagree on how to escape them.
    "indic": (_by_case(JOINERS), PatternRules(like_o200k=True)),
    "qwen35": (_by_letters(1, r"\p{L}\p{M}"), PatternRules(1)),
    "tekken": (_by_case(digits=1, suffix=""), PatternRules(1, like_o200k=True, contractions=False)),
    "gpt2": (
        r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
        PatternRules(0, like_gpt2=True),
    ),
    "cl100k": (_by_letters(3), PatternRules()),
    "qwen2": (_by_letters(1), PatternRules(1)),
}
NAMED = {name: regex for name, (regex, _) in _DEFINITIONS.items()}
# Superwords split text into phrases, which run across single spaces and stop at a number or other
# whitespace. Marks and joiners are neither, so a vowel sign always stays with its letter.
SUPERWORD_REGEXES = {n: rf"(?: ?[^\s\p{{N}}]+)+[\r\n]*|{_NUMBERS[n]}|{_SPACES}" for n in _NUMBERS}
# The words of a SentencePiece-style training. Its tokenizer splits nothing, so each boundary
# follows from the kinds of character on its two sides: then no learned merge can cross one.
_SENTENCEPIECE = (
    rf" ?[\p{{L}}\p{{M}}{JOINERS}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}{JOINERS}\p{{N}}]+|\s+(?!\S)|\s+"
)


class Scannable(NamedTuple):
    """A regex that the compiled scanner runs: a named one, with some marks counted as letters."""

    name: str
    rules: PatternRules
    marks: str = ""


_KNOWN = {regex: Scannable(name, rules) for name, (regex, rules) in _DEFINITIONS.items()} | {
    regex: Scannable("superwords", PatternRules(digits, phrases=True, contractions=False))
    for digits, regex in SUPERWORD_REGEXES.items()
}
_KNOWN[_SENTENCEPIECE] = Scannable(
    "sentencepiece", PatternRules(1, like_gpt2=True, contractions=False)
)


@dataclass(frozen=True)
class Pattern:
    """A pre-tokenizer: some earlier steps, and then a regex that splits what they produce.

    `name` is a key of NAMED, "superwords", "sentencepiece", "none" (a document is one word), or
    "regex" for anything else. `earlier_steps` are JSON, as in tokenizer.json, such as SmolLM2's
    step for digits.
    """

    name: str
    regex: str | None
    earlier_steps: tuple[str, ...] = ()
    prefix_space: bool = False  # counting puts a space before each document

    @classmethod
    def named(cls, name: str) -> "Pattern":
        return cls(name, None if name == "none" else NAMED[name])

    @classmethod
    def of_regex(cls, source: str) -> "Pattern":
        return cls(_KNOWN[source].name if source in _KNOWN else "regex", source)

    @classmethod
    def sentencepiece(cls, prefix_space: bool) -> "Pattern":
        return cls("sentencepiece", _SENTENCEPIECE, prefix_space=prefix_space)

    def after(self, steps: Iterable[Mapping[str, Any]]) -> "Pattern":
        """This pattern, applied to what `steps` produce."""
        earlier = tuple(json.dumps(step, sort_keys=True) for step in steps)
        return Pattern("regex", self.regex, earlier) if earlier else self

    def keeping(self, marks: str) -> "Pattern":
        """This pattern with `marks` as letters. Text without them is split as before."""
        earlier = list(map(json.loads, self.earlier_steps))
        for split in (step["pattern"] for step in earlier if "Regex" in step.get("pattern", ())):
            split["Regex"] = _with_marks(split["Regex"], marks)
        last = Pattern.of_regex(_with_marks(self.regex, marks)) if self.regex else self
        return replace(last.after(earlier), prefix_space=self.prefix_space)

    @property
    def scannable(self) -> Scannable | None:
        """How the compiled scanner runs this pattern, or None if it cannot."""
        if self.name == "none":
            return Scannable("none", PatternRules())
        found = _recognised(self.regex) if self.regex else None
        if found and self.earlier_steps == (_SINGLE_DIGITS,):
            return found._replace(rules=found.rules._replace(max_digits=1, digits_first=True))
        return None if self.earlier_steps else found

    @property
    def rules(self) -> PatternRules | None:
        return found.rules if (found := self.scannable) else None


def _with_marks(source: str, marks: str) -> str:
    r"""Add marks wherever a regex says `\p{L}`, unless it provides for marks already."""
    if r"\p{M}" in source or marks in source:
        return source

    def widened(item: re.Match[str]) -> str:
        wider = item[0].replace(r"\p{L}", r"\p{L}" + marks)
        return f"[{wider}]" if item[0] == r"\p{L}" else wider

    return REGEX_ITEM.sub(widened, source)


@cache
def _recognised(source: str) -> Scannable | None:
    if source in _KNOWN:
        return _KNOWN[source]
    import regex

    if added := regex.search(r"\[\\p\{L\}(\p{M}+)\]", source):
        for plain, found in _KNOWN.items():
            if _with_marks(plain, added[1]) == source:
                return found._replace(marks=added[1])
    return None
