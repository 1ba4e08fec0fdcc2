import os
import shutil
import subprocess
import sys

import pytest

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
    "from .helper import step",
    "from corpus_pipeline.compiled import (\n    helper,\n)\nstep = helper.step",
    "if True:\n    import corpus_pipeline.compiled.helper as helper\nstep = helper.step",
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


@pytest.fixture
def package(tmp_path):
    """An install of jit.py with one kernel, in which nothing can be written beside the source.

    A file in the place of __pycache__ stops root too, as permissions would not.
    """
    folder = tmp_path / "corpus_pipeline" / "compiled"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "corpus_pipeline" / "compiled", folder, ignore=ignored)
    (folder.parent / "__init__.py").touch()
    (folder / "module.py").write_text(MODULE.format(IMPORTS[0]))
    (folder / "helper.py").write_text(HELPER.format(1))
    (folder / "__pycache__").touch()
    return folder


def run(package, home):
    """The kernel's result, and whether it was compiled."""
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    output = subprocess.check_output(
        [sys.executable, "-c", PROGRAM], cwd=package.parent.parent, env=env, text=True
    )
    return int(output.split()[-1]), "Compiling kernels" in output


@pytest.mark.parametrize("line", IMPORTS)
def test_a_read_only_install_caches_its_kernels_until_a_helper_changes(package, tmp_path, line):
    (package / "module.py").write_text(MODULE.format(line))
    assert run(package, tmp_path / "home") == (41, True)
    assert run(package, tmp_path / "home") == (41, False)
    (package / "helper.py").write_text(HELPER.format(2))
    assert run(package, tmp_path / "home") == (42, True)


def test_kernels_run_where_nothing_can_be_written(package):
    assert run(package, home=package / "__pycache__") == (41, True)
