import os
import subprocess
import sys

import pytest

from tests.support import ROOT

MODULE = """
from corpus_pipeline.compiled.helper import step
from corpus_pipeline.compiled.jit import kernel

@kernel
def advance(number):
    return step(number)
"""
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
    folder.mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    (folder / "jit.py").write_bytes((ROOT / "corpus_pipeline" / "compiled" / "jit.py").read_bytes())
    (folder / "module.py").write_text(MODULE)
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


def test_a_read_only_install_caches_its_kernels_until_a_helper_changes(package, tmp_path):
    assert run(package, tmp_path / "home") == (41, True)
    assert run(package, tmp_path / "home") == (41, False)
    (package / "helper.py").write_text(HELPER.format(2))
    assert run(package, tmp_path / "home") == (42, True)


def test_kernels_run_where_nothing_can_be_written(package):
    assert run(package, home=package / "__pycache__") == (41, True)
