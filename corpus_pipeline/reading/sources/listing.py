"""Expanding paths, folders, globs and URLs into the files to read and the files to skip."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.files import Format, Found, SourceFile, named, shown
from corpus_pipeline.reading.sources.overlaps import repeated_data
from corpus_pipeline.reading.sources.selection import Selection
from corpus_pipeline.reading.sources.urls import is_url, without_credentials
from corpus_pipeline.reading.sources.walking import find_local
from corpus_pipeline.units import counted, listed

log = logging.getLogger(__name__)


class Skipped(NamedTuple):
    file: str
    reason: str


class Listing(NamedTuple):
    """`skipped` and `warnings` hold relative names only, so they may enter artifacts and keys."""

    files: list[SourceFile]
    skipped: list[Skipped]
    warnings: list[str]


def find_files(
    paths: Sequence[str], exclude: Sequence[str] = (), format: Format | None = None
) -> Listing:
    """List each file once, with its format. Paths keep their order, and folders are sorted."""
    read: dict[str, SourceFile] = {}  # by location
    skipped: dict[str, SourceFile] = {}
    reasons: dict[str, str] = {}
    in_source_trees: set[str] = set()
    warnings: list[str] = []
    found = list(_find(paths, exclude))
    chosen = {file.location for entry in found if entry.kind == "file" for file in entry.files}
    for path, entry in zip(paths, found, strict=True):
        selection = Selection(entry, format)
        if entry.files and not selection.read:
            raise InputError(f"{shown(path)}: {selection.nothing_to_read()}")
        for file in selection.read:
            read.setdefault(file.location, file._replace(format=format) if format else file)
        for file, reason in (dict.fromkeys(entry.hidden, "hidden") | selection.skipped).items():
            skipped.setdefault(file.location, file)
            reasons.setdefault(file.location, reason)
        if selection.is_source_tree:  # where equal files are common, and no mistake
            in_source_trees.update(file.location for file in selection.read)
        warnings += selection.warnings(chosen)
    if not read:
        raise InputError(f"{', '.join(map(shown, paths))}: exclude leaves no file to read.")

    files = _with_distinct_names(list(read.values()))
    unread = _with_distinct_names([file for file in skipped.values() if file.location not in read])
    if unread:
        where, count = listed(map(shown, paths)), counted(len(unread), "file")
        log.info("%s: skipped %s: %s", where, count, named(unread))
    warnings += repeated_data([file for file in files if file.location not in in_source_trees])
    rows = [Skipped(file.name, reasons[file.location]) for file in unread]
    return Listing(files, rows, list(dict.fromkeys(warnings)))


def _find(paths: Sequence[str], exclude: Sequence[str]) -> Iterator[Found]:
    def excluded(name: str) -> bool:
        return any(_matches(name, pattern) for pattern in exclude)

    if any(map(is_url, paths)):
        from corpus_pipeline.reading.sources.remote import RemoteFinder

        remote = RemoteFinder()
    for path in paths:
        found = remote.find(path) if is_url(path) else find_local(os.path.abspath(path), excluded)
        if not found.files:
            problem = (
                "no file matches" if found.kind == "glob" else "the folder has no file to read"
            )
            causes = "Hidden and excluded files are" if exclude else "Hidden files are"
            raise InputError(f"{shown(path)}: {problem}. {causes} skipped; check the path.")
        files, hidden = ([f for f in group if not excluded(f.name)] for group in found[1:])
        yield Found(found.kind, files, hidden)


def _matches(name: str, pattern: str) -> bool:
    """Whether a glob matches the file or one of its folders, starting at any depth."""
    pattern = pattern.removeprefix("./").removeprefix("**/").removesuffix("/**").strip("/")
    return any(
        fnmatchcase(f"/{name}/", f"*/{form}/*") for form in {pattern, pattern.replace("/**/", "/")}
    )


def _with_distinct_names(files: list[SourceFile]) -> list[SourceFile]:
    """Prefix files that share a name with as many parent folders as it takes to tell them apart."""
    for depth in range(2, 100):
        uses = Counter(file.name for file in files)
        if len(uses) == len(files):
            break
        files = [_named_by(file, depth) if uses[file.name] > 1 else file for file in files]
    return files


def _named_by(file: SourceFile, depth: int) -> SourceFile:
    parts = without_credentials(file.location).replace(os.sep, "/").split("/")
    return file._replace(name="/".join(parts[-max(depth, file.name.count("/") + 1) :]))
