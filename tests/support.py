import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def unavailable(reason):
    """Skip for an outsider; our own CI sets the variable, so nothing there is skipped unseen."""
    if os.environ.get("CORPUS_PIPELINE_TEST_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)
