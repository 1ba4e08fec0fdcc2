"""Expanding paths, folders, globs and URLs into the list of files to read."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from corpus_pipeline.corpus.sources.files import Format, SourceFile, is_source_code, shown
from corpus_pipeline.corpus.sources.urls import is_url, without_credentials
from corpus_pipeline.corpus.sources.walking import Found, find_local
from corpus_pipeline.errors import InputError
from corpus_pipeline.units import counted, listed

log = logging.getLogger(__name__)

_SET_FORMAT = "Set format to text, jsonl, json, parquet, arrow, csv or tsv."
_DATASET_NOTES = re.compile(
    r"(readme|licen[cs]e)(\.\w+)?|(dataset_(infos?|dict)|state)\.json", re.IGNORECASE
)


def list_files(
    paths: Sequence[str], exclude: Sequence[str] = (), format: Format | None = None
) -> list[SourceFile]:
    """List each file to read once, with its format. Paths keep their order; folders are sorted."""
    files: dict[str, SourceFile] = {}
    for path in paths:
        for file in _readable(path, _find(path, exclude), format):
            files.setdefault(file.location, file)
    if not files:
        raise InputError(f"{', '.join(map(shown, paths))}: exclude leaves no file to read.")
    return _with_distinct_names(list(files.values()))


def _find(path: str, exclude: Sequence[str]) -> Found:
    def excluded(name: str) -> bool:
        return any(_matches(name, pattern) for pattern in exclude)

    if is_url(path):
        from corpus_pipeline.corpus.sources.remote import find_remote

        found = find_remote(path)
    else:
        found = find_local(os.path.abspath(path), excluded)
    if not found.files:
        problem = "no file matches" if found.kind == "glob" else "the folder has no file to read"
        causes = "Hidden and excluded files are" if exclude else "Hidden files are"
        raise InputError(f"{shown(path)}: {problem}. {causes} skipped; check the path.")
    return found._replace(files=[file for file in found.files if not excluded(file.name)])


def _matches(name: str, pattern: str) -> bool:
    """Whether a glob matches the file or one of its folders, starting at any depth."""
    pattern = pattern.removeprefix("./").removeprefix("**/").removesuffix("/**").strip("/")
    return any(
        fnmatchcase(f"/{name}/", f"*/{form}/*") for form in {pattern, pattern.replace("/**/", "/")}
    )


def _readable(path: str, found: Found, format: Format | None) -> list[SourceFile]:
    files = found.files
    if format:
        kin = ("json", "jsonl") if format in ("json", "jsonl") else (format,)
        fitting = [file for file in files if file.format in kin and found.kind == "folder"]
        if format != "text":
            fitting = _without_side_files(fitting)
        chosen = [file._replace(format=format) for file in fitting or files]
    else:
        chosen = [file for file in files if file.format]
        chosen = _without_side_files(chosen) if found.kind == "folder" else chosen
    if files and not chosen:
        raise InputError(
            f"{shown(path)}: the name {files[0].name!r} does not tell the format. {_SET_FORMAT}"
        )
    if len(chosen) < len(files):
        kept = {file.name for file in chosen}
        names = [repr(file.name) for file in files if file.name not in kept]
        count = counted(len(names), "file")
        log.info("%s: skipped %s of other types: %s", shown(path), count, listed(names, 5))
        log.debug("All skipped files: %s", ", ".join(names))
    return chosen


def _without_side_files(files: list[SourceFile]) -> list[SourceFile]:
    """Leave out a dataset's README and metadata, and the JSON and CSV files of a code project."""
    general = ("json", "csv", "tsv")
    general_bytes = sum(file.size for file in files if file.format in general)
    if general_bytes and sum(f.size for f in files if is_source_code(f.name)) > general_bytes:
        return [file for file in files if file.format not in general]
    data = [file for file in files if not _DATASET_NOTES.fullmatch(file.name.rpartition("/")[2])]
    return data if data and all(file.format != "text" for file in data) else files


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
