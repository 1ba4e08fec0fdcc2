"""Expanding paths, folders, globs and URLs into the files to read and the files to skip."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.files import Format, Found, SourceFile, is_code, named, shown
from corpus_pipeline.reading.sources.overlaps import joined_splits, refuse_copies
from corpus_pipeline.reading.sources.selection import UNKNOWN, select
from corpus_pipeline.reading.sources.urls import is_http, is_url, without_credentials
from corpus_pipeline.reading.sources.walking import find_local
from corpus_pipeline.units import counted, listed

log = logging.getLogger(__name__)

_LARGE_BYTES = 1_000_000  # a larger README or metadata file may well be data
# Other .txt files with the name of documentation, such as readme_stories.txt, may be text too.
_NO_TITLE = re.compile(r"(readme|licen[cs]e(-\w+)?|copying|requirements)\.txt", re.IGNORECASE)


class Skipped(NamedTuple):
    file: str
    reason: str


class Listing(NamedTuple):
    """`skipped` and `warnings` hold relative names only, so they may enter artifacts and keys."""

    files: list[SourceFile]
    skipped: list[Skipped]
    warnings: list[str]


def find_files(
    paths: Sequence[str],
    exclude: Sequence[str] = (),
    format: Format | None = None,
    allow_duplicates: bool = False,
    is_empty: Callable[[SourceFile], bool] = lambda file: False,
) -> Listing:
    """List each file once, with its format. Paths keep their order, and folders are sorted.

    Files of which `is_empty` says that they hold no text are no copies, even if identical.
    """
    read: dict[str, SourceFile] = {}  # by location
    skipped: dict[str, tuple[SourceFile, str]] = {}
    in_source_trees: set[str] = set()  # where equal files and a folder of tests are no mistake
    warnings: list[str] = []
    shared: dict[str, Any] = {}
    for path in paths:
        found = _find(path, exclude, shared)
        reasons = dict.fromkeys(found.hidden, "hidden") | select(found, format, shown(path))
        chosen = [file for file in found.files if not reasons[file]]
        for file, reason in reasons.items():
            if reason:
                skipped.setdefault(file.location, (file, reason))
            else:
                read.setdefault(file.location, file._replace(format=format) if format else file)
        if any(is_code(file.name) for file in chosen):
            in_source_trees.update(file.location for file in found.files)
        else:
            warnings += joined_splits(chosen)
    place = listed(map(shown, paths))
    if not read:
        raise InputError(f"{place}: exclude leaves no file to read.")

    files = _with_distinct_names(list(read.values()))
    unread = _with_distinct_names(
        [file for file, _ in skipped.values() if file.location not in read]
    )
    if not allow_duplicates:
        refuse_copies(
            [file for file in files if file.location not in in_source_trees],
            unread,
            place,
            is_empty,
        )
    if unread:
        log.info("%s: skipped %s: %s", place, counted(len(unread), "file"), named(unread))
    others = (file for file in unread if file.location not in in_source_trees)
    if maybe_data := [file for file in others if _may_be_data(*skipped[file.location])]:
        warnings.append(
            f"Skipped files that may be data: {named(maybe_data)}. To read them, name them in "
            "path and set format; otherwise name them under exclude."
        )
    rows = [Skipped(file.name, skipped[file.location][1]) for file in unread]
    return Listing(files, rows, list(dict.fromkeys(warnings)))


def _may_be_data(file: SourceFile, reason: str) -> bool:
    if reason in ("documentation", "metadata"):
        is_title = file.basename.lower().endswith(".txt") and not _NO_TITLE.match(file.basename)
        return is_title or (bool(file.format) and file.size > _LARGE_BYTES)
    return reason == UNKNOWN and file.size > 0


def _find(path: str, exclude: Sequence[str], shared: dict[str, Any]) -> Found:
    # A glob matches the file or one of its folders, starting at any depth.
    globs = [glob.removeprefix("./").removeprefix("**/").removesuffix("/**") for glob in exclude]
    forms = [
        f"*/{form.strip('/')}/*" for glob in globs for form in (glob, glob.replace("/**/", "/"))
    ]

    def excluded(name: str) -> bool:
        return any(fnmatchcase(f"/{name.rstrip('/')}/", form) for form in forms)

    if is_url(path):
        from corpus_pipeline.reading.sources.download import web_file
        from corpus_pipeline.reading.sources.remote import find_remote

        found = (
            Found("file", [web_file(path)])
            if is_http(path)
            else find_remote(path, shared, excluded)
        )
    else:
        found = find_local(os.path.abspath(path), excluded)
    if not found.files:
        problem = "no file matches" if found.kind == "glob" else "the folder has no file to read"
        raise InputError(f"{shown(path)}: {problem}. Hidden and excluded files are skipped.")
    return found._replace(files=[file for file in found.files if not excluded(file.name)])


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
