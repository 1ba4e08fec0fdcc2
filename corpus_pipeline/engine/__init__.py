"""Runs a validated config.

`execution` makes the run directory and starts the `runner`. For each stage, `plan/` computes a
cache key. The runner reuses the entry in `cache/`, or hands the stage a `job` whose tasks run on
threads (`executors`) or on a `cluster`. `runs/` publishes the artifacts and records them in the
manifest, and `rerun` computes a recorded run again.
"""

from pathlib import Path

RUNS = Path("runs")
DEFAULT_CACHE = RUNS / ".cache"
