"""Planner, runner, cache, run directories and executors."""

from pathlib import Path

RUNS = Path("runs")
DEFAULT_CACHE = RUNS / ".cache"
