"""What the engine's tests share."""

import json
import sys
import time
from pathlib import Path

from tests.support import ROOT

EVERY_STAGE = ROOT / "tests" / "engine" / "every_stage.yml"
COMMAND = [sys.executable, "-m", "corpus_pipeline"]


def artifacts(folder):
    """The bytes of every file in a run's stage folders."""
    files = sorted(path for path in Path(folder).glob("*/**/*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def manifest_of(folder):
    return json.loads((Path(folder) / "manifest.json").read_bytes())


def computed(manifest):
    return [name for name, stage in manifest["stages"].items() if not stage["cached"]]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
