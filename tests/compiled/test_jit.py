import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from corpus_pipeline.compiled import sources
from corpus_pipeline.compiled.jit import kernel
from tests.support import ROOT

MODULE = """
{}
from corpus_pipeline.compiled.jit import kernel

@kernel
def advance(number):
    return step(number)
"""
IMPORTS = [
    "from corpus_pipeline.compiled.helper import step",
    "from corpus_pipeline.compiled import (\n    helper,\n)\nstep = helper.step",
]
HELPER = """
from corpus_pipeline.compiled.jit import inline

@inline
def step(number):
    return number + {}
"""
PROGRAM = """
import logging, sys
logging.basicConfig(level=logging.INFO, stream=sys.stdout)
from corpus_pipeline.compiled.module import advance
print(advance(40))
"""
ACCESSES = """
from corpus_pipeline.compiled.intrinsics import copy, copy_32_bytes, get, load_8_bytes, put
from corpus_pipeline.compiled.jit import inline, lean_kernel

@inline
def read(array, at):
    return get(array, at)

@lean_kernel
def access(kind, array, at):
    if kind == 0:
        return read(array, at)
    if kind == 1:
        return put(array, at, 1)
    if kind == 2:
        return load_8_bytes(array, at)
    return copy_32_bytes(array, at, array, 0) if kind == 3 else copy(array, 0, array, at, 10)
"""
# Prints the lowest and highest index that each access accepts, in a view with room around it.
LAST_INDICES = """
import contextlib, numpy
from corpus_pipeline.compiled.module import access
for kind in range(5):
    accepted = []
    for at in range(-2, 102):
        with contextlib.suppress(IndexError):
            access(kind, numpy.zeros(200, numpy.uint32)[50:150], at)
            accepted.append(at)
    print(accepted[0], accepted[-1])
"""


@pytest.fixture
def package(tmp_path):
    """An install of jit.py with one kernel, in which nothing can be written beside the source.

    A file in the place of __pycache__ stops root too, as permissions would not.
    """
    folder = tmp_path / "corpus_pipeline" / "compiled"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "corpus_pipeline" / "compiled", folder, ignore=ignored)
    (folder.parent / "__init__.py").touch()
    shutil.copy(ROOT / "corpus_pipeline" / "threads.py", folder.parent)
    (folder / "module.py").write_text(MODULE.format(IMPORTS[0]))
    (folder / "helper.py").write_text(HELPER.format(1))
    (folder / "__pycache__").touch()
    return folder


def output(package, home, program=PROGRAM, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    env |= {"HOME": str(home), "XDG_CACHE_HOME": str(home), **variables}
    return subprocess.check_output(
        [sys.executable, "-c", program], cwd=package.parent.parent, env=env, text=True
    )


def run(package, home, **variables):
    """Return the kernel's result, and whether it was compiled."""
    printed = output(package, home, **variables)
    return int(printed.split()[-1]), "Compiling kernels" in printed


def test_a_read_only_install_caches_its_kernels_until_a_helper_changes(package, tmp_path):
    assert run(package, tmp_path / "home") == (41, True)
    assert run(package, tmp_path / "home") == (41, False)
    (package / "helper.py").write_text(HELPER.format(2))
    assert run(package, tmp_path / "home") == (42, True)


@pytest.mark.parametrize("line", IMPORTS)
def test_the_digest_follows_every_form_of_import(package, tmp_path, line):
    program = "from corpus_pipeline.compiled.sources import *; print(sources_digest({!r}))"
    program = program.format("corpus_pipeline.compiled.module")
    (package / "module.py").write_text(MODULE.format(line))
    before = output(package, tmp_path, program)
    (package / "helper.py").write_text(HELPER.format(2))
    assert output(package, tmp_path, program) != before


def modules_imported_at_the_top(parent):
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "the digest of a kernel's sources follows no relative import"
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            yield from modules_imported_at_the_top(ast.Module(node.orelse, []))
        elif not isinstance(node, ast.FunctionDef | ast.expr):
            yield from modules_imported_at_the_top(node)


def test_the_digest_follows_every_import_that_the_parser_finds():
    for path in (ROOT / "corpus_pipeline").rglob("*.py"):
        parsed = modules_imported_at_the_top(ast.parse(path.read_bytes()))
        assert set(filter(sources._file_of, parsed)) <= set(sources._imported_names(path)), path


def test_kernels_run_where_nothing_can_be_written(package):
    printed = output(package, home=package / "__pycache__")
    assert "Set NUMBA_CACHE_DIR" in printed and printed.endswith("41\n")


def test_a_fresh_install_uses_the_cache_and_replaces_a_damaged_entry(package, tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run(package, tmp_path, **cache) == (41, True)
    [entry] = (tmp_path / "cache").rglob("*.kernel")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert run(package, tmp_path, **cache) == (41, True)
    fresh = tmp_path / "fresh" / "corpus_pipeline"
    shutil.copytree(package.parent, fresh, copy_function=shutil.copyfile)  # with new file times
    assert run(fresh / "compiled", tmp_path, **cache) == (41, False)


def test_a_full_disk_is_no_error_and_leaves_no_file(package, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    printed = output(package, tmp_path / "home", limit + PROGRAM, PYTHONDONTWRITEBYTECODE="1")
    assert "cannot be saved (File too large)" in printed and printed.endswith("41\n")
    assert not any(map(Path.is_file, (tmp_path / "home").rglob("*")))


def test_bounds_checks_catch_an_overrun_and_have_their_own_cache(package, tmp_path):
    (package / "module.py").write_text(ACCESSES)
    assert output(package, tmp_path, LAST_INDICES).split() == ["-2", "101"] * 5
    checked = output(package, tmp_path, LAST_INDICES, NUMBA_BOUNDSCHECK="1")
    assert checked.split() == ["0", "99", "0", "99", "0", "98", "0", "92", "0", "90"]


def test_a_cached_lean_kernel_runs_without_numba(package, tmp_path):
    (package / "module.py").write_text(ACCESSES)
    program = LAST_INDICES + "import sys; print('numba' in sys.modules)"
    assert [output(package, tmp_path, program).split()[-1] for _ in range(2)] == ["True", "False"]


class Scaled(NamedTuple):
    rows: np.ndarray
    by: float


def test_arguments_results_and_errors_cross_the_call(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    @kernel
    def describe(scaled, row, flag):
        if row < 0:
            raise ValueError("no such row")
        return scaled.rows[row, 1] * scaled.by, np.uint64(2**63), not flag, row - 5

    strided = Scaled(np.arange(12).reshape(3, 4)[:, ::2], 0.5)
    assert describe(strided, np.int16(2), False) == (5.0, 2**63, True, -3)
    with pytest.raises(ValueError, match="no such row"):
        describe(strided, np.int16(-1), True)
    with pytest.raises(TypeError, match="Pass it an array to fill"):
        kernel(lambda array: array)(np.zeros(1))
