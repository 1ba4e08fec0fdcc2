"""The settings that say how files become documents. Light to import."""

import codecs
from typing import Any, Literal, NamedTuple

Quoting = Literal["double", "backslash", "none"]
DROP_REASONS = (
    *("broken_json", "not_an_object", "too_deep", "broken_row"),
    *("missing_text", "null_text", "not_a_string", "invalid_encoding", "lone_surrogate"),
)


class ReadOptions(NamedTuple):
    """The settings of `load` that parsers need. That stage documents each."""

    text_fields: tuple[str, ...] = ("text",)
    text_separator: str = "\n"
    keep_fields: tuple[str, ...] = ()
    records_field: str | None = None
    columns: tuple[str, ...] = ()
    quoting: Quoting | None = None
    encoding: str = "utf-8"
    skip_bad_records: bool = False
    document_per: str = "file"
    separator: str | None = None
    newlines: str = "lf"

    @classmethod
    def of(cls, **settings: Any) -> "ReadOptions":
        """Build options from settings, turning lists into tuples so that they can be hashed."""
        settings |= {name: tuple(value) for name, value in settings.items() if type(value) is list}
        return cls(**settings)

    @property
    def whole_files(self) -> bool:
        """Whether a plain text file is one document."""
        return self.document_per == "file" and not self.separator

    @property
    def one_field(self) -> bool:
        """Whether only one field is read. Parsers written in Python are twice as fast then."""
        return len(self.text_fields) == 1 and not self.keep_fields

    @property
    def text_names(self) -> str:
        """The text's fields for a message: `'text'`, or `'question' or 'answer'`."""
        return " or ".join(map(repr, self.text_fields))


def canonical_encoding(name: str) -> str:
    """Return Python's own name for a text encoding. Raises ValueError if there is none."""
    try:
        "a".encode(name).decode(name, "replace")
    except (LookupError, ValueError):
        raise ValueError(
            f"{name!r} is not a text encoding. Write it like utf-8, utf-16 or cp1252."
        ) from None
    return codecs.lookup(name).name.removesuffix("-sig")
