"""The cases of test_keys.py, a module for each group of stages.

A module defines `CASES`. It may add `INPUTS` (stages that its cases name), `prepare()` (which
writes files into the working folder), and `TESTED_ELSEWHERE` (settings that change no output).
"""

import pytest

from tests.support import ROOT

STORED = ROOT / "tests" / "stored" / "run"


def cases(kind, base, changes=(), same=(), marks=()):
    return [
        pytest.param(kind, base, setting, value, matters, id=f"{kind}-{setting}", marks=marks)
        for matters, variants in ((True, changes), (False, same))
        for setting, value in dict(variants).items()
    ]
