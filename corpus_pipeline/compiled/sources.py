"""Which source files a kernel's machine code can depend on.

numba notices only a change in the kernel's own file, but it also compiles in helpers and constants
from other files. Those can come from any module of this package that the file imports, directly
or through another one.
"""

import ast
import hashlib
import os
import re
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A source up to the first definition after its last import. Parsing all of it would add 30 ms to
# every start.
_HEAD = re.compile(rb"(?:.*\bimport\b)?.*?(?=\n(?:def |class |@)|\Z)", re.DOTALL)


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
    """Every name that might be a module: `from a import b` lists both `a` and `a.b`."""
    package = ".".join(path.parent.relative_to(_PACKAGE.parent).parts)
    names, source = [], path.read_bytes()
    try:
        tree = ast.parse(next(_HEAD.finditer(source))[0])
    except SyntaxError:  # the head ends inside a string, or after a decorator
        tree = ast.parse(source)
    for node in _global_statements(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return names


def _global_statements(parent: ast.AST) -> Iterator[ast.AST]:
    """Functions are skipped: a kernel cannot import, and sees only its module's globals."""
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, ast.FunctionDef | ast.expr):
            yield node
            yield from _global_statements(node)
