"""Matching a glob against a tree of folders, and finding the files that a local path names."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from corpus_pipeline.errors import InputError, did_you_mean
from corpus_pipeline.reading.sources.files import Found, SourceFile, format_of, shown, stamp_of

Glob = tuple[str, ...]  # a pattern for each level of folders
EVERYTHING: Glob = ("**",)
WILDCARD = re.compile(r"[*?\[]")
# These appear when a folder is merely browsed, edited or imported. The list of skipped files is in
# the cache key, so listing them would cause reruns.
_UNLISTED = re.compile(
    r"\.DS_Store|Thumbs\.db|desktop\.ini|__pycache__/|\.ipynb_checkpoints/|\..+\.sw[a-p]|\.nfs\w+"
)


def walk(
    root: str,
    glob: Glob,
    children: Callable[[str, Glob], Iterable[str]],
    describe: Callable[[str], SourceFile],
    excluded: Callable[[str], bool],
) -> Found:
    """Find the files under `root` that match a glob, and all files of a folder that does.

    Names are relative to `root`, and a folder's ends in a slash. `children` lists a folder, given
    the part of the glob that is left there.
    """
    names, hidden, waiting = set(), set(), [("", glob or EVERYTHING)]
    for folder, left in waiting:
        for child in children(folder, left):
            name, remainders = folder + child, _after(left, child.rstrip("/"))
            if (
                not (remainders or left == EVERYTHING)
                or _UNLISTED.fullmatch(child)
                or excluded(name)
            ):
                continue
            if not remainders:
                hidden.add(name)
            elif child.endswith("/"):
                waiting += [(name, rest or EVERYTHING) for rest in remainders]
            elif () in remainders or left == EVERYTHING:
                names.add(name)
    in_order = partial(sorted, key=lambda name: name.split("/"))
    unread = [SourceFile(name, f"{root}/{name}", 0, "", None) for name in in_order(hidden)]
    return Found("glob" if glob else "folder", list(map(describe, in_order(names))), unread)


def _after(glob: Glob, name: str) -> list[Glob]:
    """Match one path component, and return each possible remainder of the glob."""
    is_hidden = name.startswith(".") or name == "__MACOSX"
    if glob[0] == "**":
        return ([] if is_hidden else [glob]) + (_after(glob[1:], name) if len(glob) > 1 else [])
    if is_hidden and not glob[0].startswith(name[0]):
        return []
    stem, dot, suffix = name.rpartition(".")
    variants = (name, stem + dot + suffix.lower()) if dot else (name,)
    return [glob[1:]] if any(fnmatchcase(variant, glob[0]) for variant in variants) else []


def find_local(path: str, excluded: Callable[[str], bool]) -> Found:
    """List the files at an absolute path, named relative to the last folder with no wildcard."""
    # A folder that exists is taken literally, so a project may live in "work [old]".
    root = next(folder for folder in (Path(path), *Path(path).parents) if os.path.isdir(folder))
    glob, describe = Path(path).relative_to(root).parts, partial(_file, str(root))
    if glob and os.path.exists(path):
        return Found("file", [describe(glob[0])])
    if glob and not WILDCARD.search("".join(glob)):
        hint = did_you_mean(glob[0], os.listdir(root))
        raise InputError(f"{shown(path)}: there is no such file or folder.{hint}")
    try:
        return walk(str(root), glob, partial(_children, root), describe, excluded)
    except OSError as error:
        cause = "the link is broken" if os.path.islink(error.filename) else error.strerror
        raise InputError(f"{shown(error.filename)}: {cause}. Fix it, or exclude it.") from None


def _file(root: str, name: str) -> SourceFile:
    status = os.stat(path := os.path.join(root, name.replace("/", os.sep)))
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{shown(path)}: this is a pipe or a device. Save its data as a file.")
    return SourceFile(name, path, status.st_size, stamp_of(status), format_of(name))


def _children(root: Path, folder: str, glob: Glob) -> Iterator[str]:
    """List a local folder. Caches and run directories are no input, unless a glob leads inside."""
    path, enters_outputs = root / folder, len(glob) > 1 and "**" not in glob[:2]
    if any(path.samefile(root / parent) for parent in Path(folder).parents):
        return  # a link back to a folder that is being walked
    for entry in list(os.scandir(path)):
        if entry.is_dir():
            if enters_outputs or not _is_output(entry.path):
                yield f"{entry.name}/"
        elif entry.name != "metrics.json" or not _is_output(path.resolve().parent):
            yield entry.name  # so the folder of an `export` stage reads back


def _is_output(folder: str | Path) -> bool:
    signs = (["CACHEDIR.TAG"], ["manifest.json", "run.log"])
    return any(all(os.path.exists(os.path.join(folder, name)) for name in sign) for sign in signs)
