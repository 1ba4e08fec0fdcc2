"""Finding the local files that a path, folder or glob names."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from corpus_pipeline.errors import InputError, did_you_mean
from corpus_pipeline.reading.sources.files import (
    Found,
    SourceFile,
    format_of,
    is_hidden,
    shown,
    stamp_of,
)

WILDCARD = re.compile(r"[*?\[]")
_RUN_FILES = ("manifest.json", "run.log")
# These appear when a folder is merely browsed, edited or imported. The list of skipped files is in
# the cache key, so listing them would cause reruns.
_UNLISTED = re.compile(
    r"\.DS_Store|Thumbs\.db|desktop\.ini|__pycache__|\.ipynb_checkpoints|\..+\.sw[a-p]|\.nfs\w+"
)


def find_local(path: str, excluded: Callable[[str], bool]) -> Found:
    """List the files at an absolute path, named relative to the last folder with no wildcard."""
    if os.path.isdir(path):
        return _search("folder", path, ["**"], excluded)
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
    return _search("glob", root, parts, excluded)


def _search(
    kind: Literal["folder", "glob"], root: str, glob: Sequence[str], excluded: Callable[[str], bool]
) -> Found:
    entries = sorted(set(_walk(root, "", glob, excluded, ())), key=lambda f: f.name.split("/"))
    return Found(kind, [f for f in entries if f.stamp], [f for f in entries if not f.stamp])


def _file(name: str, path: str) -> SourceFile:
    try:
        status = os.stat(path)
    except OSError as error:
        raise _inaccessible(path, error) from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{shown(path)}: this is a pipe or a device. Save its data as a file.")
    return SourceFile(name, path, status.st_size, stamp_of(status), format_of(name))


def _inaccessible(path: str, error: OSError) -> InputError:
    cause = "the link is broken" if os.path.islink(path) else error.strerror
    return InputError(f"{shown(path)}: {cause}. Fix it, or name it under exclude.")


def _walk(
    folder: str,
    prefix: str,
    glob: Sequence[str],
    excluded: Callable[[str], bool],
    parents: tuple[str, ...],
) -> Iterator[SourceFile]:
    """Yield the files under `folder` that match the glob, and all files of a folder that does.

    A hidden file or folder that the glob would otherwise take is yielded with an empty stamp.
    """
    real = os.path.realpath(folder)
    if real in parents:  # a link back to a folder that is being walked
        return
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise _inaccessible(folder, error) from None
    takes_all = list(glob) == ["**"]
    for entry in entries:
        name = prefix + entry.name
        remainders = _after(glob, entry.name)
        if not (remainders or takes_all) or excluded(name):
            continue
        if entry.is_dir() and _is_output(entry.path):
            remainders = [rest for rest in remainders if rest and rest[0] != "**"]
        elif not remainders and not _UNLISTED.fullmatch(entry.name):
            yield SourceFile(f"{name}/" if entry.is_dir() else name, entry.path, 0, "", None)
        if entry.name == "metrics.json" and _is_run(os.path.dirname(real)):
            continue  # so that the folder of an `export` stage reads back
        if entry.is_dir():
            for rest in remainders:
                yield from _walk(entry.path, f"{name}/", rest or ["**"], excluded, (*parents, real))
        elif [] in remainders or (remainders and takes_all):
            yield _file(name, entry.path)


def _after(glob: Sequence[str], name: str) -> list[Sequence[str]]:
    """Match one path component, and return each possible remainder of the glob."""
    hidden = is_hidden(name)
    if glob[0] == "**":
        return ([] if hidden else [glob]) + (_after(glob[1:], name) if len(glob) > 1 else [])
    if hidden and not glob[0].startswith(name[0]):
        return []
    stem, dot, suffix = name.rpartition(".")
    variants = (name, stem + dot + suffix.lower()) if dot else (name,)
    return [glob[1:]] if any(fnmatchcase(variant, glob[0]) for variant in variants) else []


def _is_output(folder: str) -> bool:
    """Whether this is a cache or a run directory. Those are not input, and each run adds one."""
    return os.path.exists(os.path.join(folder, "CACHEDIR.TAG")) or _is_run(folder)


def _is_run(folder: str) -> bool:
    return all(os.path.exists(os.path.join(folder, name)) for name in _RUN_FILES)
