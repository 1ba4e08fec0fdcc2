"""Where regexes in tokenizer.json (Oniguruma) differ from those of tiktoken and of Python."""

import re

# An escape or a class is skipped whole, so that its contents are not taken for operators.
REGEX_ITEM = re.compile(
    r"\\[pPx]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(\{[\d,]+\}\+|[$^])", re.DOTALL
)
_REMEDIES = {
    "^": r"matches at every line there. Write \A for the start of the text",
    "$": r"matches at every line there. Write \z for the end of the text",
}


def dialect_problem(source: str) -> str | None:
    """Describe the first construct that the dialects read differently, or return None."""
    for item in REGEX_ITEM.finditer(source):
        if item[1]:
            remedy = _REMEDIES.get(item[1], "repeats there, and is not possessive. Drop the +")
            return f"the regex's {item[1]} means something else in tokenizer.json: it {remedy}."
    return None
