"""Which source files a kernel's machine code can depend on.

numba notices only a change in the kernel's own file, but it also compiles in helpers and constants
from other files. Those can come from any module of this package that the file imports, directly
or through another one.
"""

import hashlib
import os
import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# Parsing the sources would add 15 ms to every start. A test holds this against the parser.
_IMPORT = re.compile(r"\nfrom (corpus_pipeline[\w.]*) import (\([^)]*\)|.*)")


@cache
def sources_digest(module: str) -> str:
    """Digest the names and contents of a module and of all that it imports from this package."""
    files: dict[str, Path] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in files and (path := _file_of(name)):
            files[name] = path
            waiting += _imported_names(path)
    digest = hashlib.sha256()
    for name, path in sorted(files.items()):
        digest.update(name.encode() + _file_digest(path))
    return digest.hexdigest()


@cache
def _file_digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


@cache
def _file_of(module: str) -> Path | None:
    """Return None unless the name is a module or a subpackage of this package."""
    top, *rest = module.split(".")
    if top != _PACKAGE.name or not rest:
        return None
    stem = os.path.join(_PACKAGE, *rest)  # most names are no module, and `Path` is slow to make
    return next(map(Path, filter(os.path.isfile, (f"{stem}/__init__.py", f"{stem}.py"))), None)


@cache
def _imported_names(path: Path) -> list[str]:
    """Every name that might be a module: `from a import b` lists both `a` and `a.b`.

    Indented imports are skipped: a kernel cannot import, and sees only its module's globals.
    """
    return [
        name
        for parent, members in _IMPORT.findall(path.read_text("utf-8"))
        for name in (parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members)))
    ]
