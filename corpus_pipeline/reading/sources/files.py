"""An input file, and the format and compression that its name implies."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.urls import is_url, without_credentials
from corpus_pipeline.units import listed

Format = Literal["text", "jsonl", "json", "parquet", "arrow", "csv", "tsv"]

_COMPRESSIONS = {"gz": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bzip2", "xz": "xz"}
_PROSE = "txt md markdown rst adoc org tex htm html xml"
_CODE = """
    asm bash bat c cc cjs clj cmake cpp cs css cu cuh cxx dart el elm erl ex exs f90 fs go gradle
    graphql groovy h hh hpp hs java jl js jsx kt kts lean less lisp lua m mjs mk ml mli mm
    nim nix php pl pm proto ps1 py pyi pyx r rb rs s scala scm scss sh sol sql svelte swift tcl tf
    toml ts tsx v vb vhd vue yaml yml zig zsh makefile dockerfile
"""
_CODE_SUFFIXES = frozenset(_CODE.split())
_FORMATS: dict[str, Format] = {
    **dict.fromkeys(_PROSE.split() + _CODE.split(), "text"),
    **{format: format for format in get_args(Format)},
    "ndjson": "jsonl",
    "pq": "parquet",
    "arrows": "arrow",
    "feather": "arrow",
}
COLUMNAR = ("parquet", "arrow")


class SourceFile(NamedTuple):
    name: str  # relative, so that it may appear in artifacts and keys
    location: str  # a path, or a URL that may hold credentials: show `shown` instead
    size: int  # 0 if a server does not report it
    stamp: str  # a version marker, which changes whenever the file does
    format: Format | None
    pinned_url: str | None = None  # for a file on the Hub: where it is at the listed commit
    http_version: tuple[str, ...] = ("",)  # its address after redirects, and its ETag and date

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def stem(self) -> str:
        """The name without its suffix and that of any compression: `hi/a` for `hi/a.csv.gz`."""
        return os.path.splitext(self.name.rpartition(".")[0] if self.compression else self.name)[0]

    @property
    def compression(self) -> str | None:
        return _COMPRESSIONS.get(self.name.rpartition(".")[2].lower())

    @property
    def remote(self) -> bool:
        return is_url(self.location)

    @property
    def shown(self) -> str:
        return shown(self.location)


class Found(NamedTuple):
    """What one path names, before any file is selected. Excluded files are left out."""

    kind: Literal["file", "folder", "glob"]
    files: list[SourceFile]
    hidden: Sequence[SourceFile] = ()  # a hidden folder is one entry, whose name ends in /


class Unreadable(Exception):
    """An error that `on_bad_record` cannot skip. `line` is 0 if it concerns the whole file."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


def named(files: Sequence[SourceFile]) -> str:
    """List a few of the files by their relative names, for a message."""
    return listed((repr(file.name) for file in files), 4)


def shown(location: str) -> str:
    """Format a location for messages: no credentials, and relative to the working directory."""
    if is_url(location):
        return without_credentials(location)
    return location.removeprefix(os.path.join(os.getcwd(), ""))


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def changed(location: str) -> InputError:
    return InputError(
        f"{shown(location)}: the file changed while it was being read. "
        "Run again when nothing is writing to it."
    )


def suffix_of(name: str) -> str:
    """Return `jsonl` for `a.JSONL.gz`, and `makefile` for `Makefile`."""
    parts = name.rpartition("/")[2].lower().split(".")
    if len(parts) > 1 and parts[-1] in _COMPRESSIONS:
        parts.pop()
    return parts[-1] if len(parts) > 1 or parts[0].endswith("file") else ""


def format_of(name: str) -> Format | None:
    return _FORMATS.get(suffix_of(name))


def is_code(name: str) -> bool:
    return suffix_of(name) in _CODE_SUFFIXES
