"""Finding local files. Light to import."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from corpus_pipeline.corpus.sources.files import SourceFile, format_of, shown, stamp_of
from corpus_pipeline.errors import InputError, did_you_mean

WILDCARD = re.compile(r"[*?\[]")
_RUN_FILES = {"manifest.json", "run.log"}


class Found(NamedTuple):
    kind: Literal["file", "folder", "glob"]
    files: list[SourceFile]


def find_local(path: str, excluded: Callable[[str], bool]) -> Found:
    """The files at an absolute path. Names start below the folder, or at the first wildcard."""
    if os.path.isdir(path):
        return Found("folder", _sorted(_walk(path, "", ["**"], excluded, ())))
    if os.path.exists(path):
        return Found("file", [_file(os.path.basename(path), path)])
    # A folder that exists is taken literally, so a project may live in "work [old]".
    root = os.path.dirname(path)
    while not os.path.isdir(root):
        root = os.path.dirname(root)
    parts = os.path.relpath(path, root).split(os.sep)
    if not WILDCARD.search("".join(parts)):
        hint = did_you_mean(parts[0], os.listdir(root))
        raise InputError(f"{shown(path)}: there is no such file or folder.{hint}")
    return Found("glob", _sorted(_walk(root, "", parts, excluded, ())))


def _sorted(files: Iterator[SourceFile]) -> list[SourceFile]:
    return sorted(set(files), key=lambda file: file.name.split("/"))


def _file(name: str, path: str) -> SourceFile:
    try:
        status = os.stat(path)
    except OSError as error:
        cause = "the link leads nowhere" if os.path.islink(path) else error.strerror
        raise InputError(f"{shown(path)}: {cause}. Mend it, or name it under exclude.") from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{shown(path)}: this is a pipe or a device. Save its data as a file.")
    return SourceFile(name, path, status.st_size, stamp_of(status), format_of(name))


def _walk(
    folder: str,
    prefix: str,
    glob: Sequence[str],
    excluded: Callable[[str], bool],
    parents: tuple[str, ...],
) -> Iterator[SourceFile]:
    """The files under `folder` that the glob's parts match. A folder that matches gives all."""
    real = os.path.realpath(folder)
    if real in parents:  # a link back to a folder that is being walked
        return
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise InputError(
            f"{shown(folder)}: {error.strerror}. Mend it, or name it under exclude."
        ) from None
    if prefix and glob[0] == "**" and _is_our_output({entry.name for entry in entries}):
        return
    for entry in entries:
        name = prefix + entry.name
        rests = _after(glob, entry.name)
        if not rests or excluded(name):
            continue
        if entry.name == "metrics.json" and _is_run(os.path.dirname(real)):
            continue  # so that the folder of an `export` stage reads back
        if entry.is_dir():
            for rest in rests:
                yield from _walk(entry.path, f"{name}/", rest or ["**"], excluded, (*parents, real))
        elif [] in rests or (len(glob) == 1 and glob[0] == "**"):
            yield _file(name, entry.path)


def _after(glob: Sequence[str], name: str) -> list[Sequence[str]]:
    """What may be left of the glob once it has matched one more part of a path."""
    hidden = name.startswith(".") or name in ("__MACOSX", "__pycache__")
    if glob[0] == "**":
        return ([] if hidden else [glob]) + (_after(glob[1:], name) if len(glob) > 1 else [])
    if hidden and not glob[0].startswith(name[0]):
        return []
    stem, dot, suffix = name.rpartition(".")
    spellings = (name, stem + dot + suffix.lower()) if dot else (name,)
    return [glob[1:]] if any(fnmatchcase(spelling, glob[0]) for spelling in spellings) else []


def _is_our_output(names: set[str]) -> bool:
    return "CACHEDIR.TAG" in names or names >= _RUN_FILES


def _is_run(folder: str) -> bool:
    return all(os.path.exists(os.path.join(folder, name)) for name in _RUN_FILES)
