"""What the engine's tests share."""

import json
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from corpus_pipeline import hashes
from corpus_pipeline.engine.cache import digests
from corpus_pipeline.engine.plan import probe
from corpus_pipeline.reading.formats import blocks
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


@contextmanager
def small_blocks(size):
    """Shards of this size, and blocks of digests in the real proportion to them."""
    with (
        patch.object(blocks, "BLOCK_BYTES", size),
        patch.object(hashes, "DIGEST_BLOCK_BYTES", 4 * size),
        patch.object(digests, "BLOCK_BYTES", 4 * size),
        patch.object(probe, "_LISTING_BYTES", size // 160),
    ):
        yield
