"""The settings that say how files become documents. Light to import."""

from typing import NamedTuple


class ReadOptions(NamedTuple):
    """The `load` stage documents each of these."""

    text_field: str = "text"
    encoding: str = "utf-8"
    skip_bad_records: bool = False
    document_per: str = "file"
    separator: str | None = None
    newlines: str = "lf"

    @property
    def whole_files(self) -> bool:
        """Whether a plain text file is one document."""
        return self.document_per == "file" and not self.separator
