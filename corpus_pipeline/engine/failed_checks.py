"""Noticing that a path leads into a run whose checks failed. `latest` follows such a run too."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from corpus_pipeline.files import read_json
from corpus_pipeline.units import listed

_DEPTH = 4  # RUN/STAGE/checkpoints/SIZE/


def failed_check_warnings(paths: Iterable[str | Path]) -> list[str]:
    """Return a warning for each such run that one of these files, folders or globs lies in."""
    named = {os.fspath(path) for path in paths}
    # Many input files share few folders, so only those are resolved.
    starts = {os.path.dirname(path) for path in named if os.path.dirname(path)}
    starts |= named if len(named) <= 100 else set()
    folders: set[Path] = set()
    for start in starts:
        with suppress(OSError, ValueError):  # a text to encode need not be a valid path
            if os.path.isdir(start := os.path.expanduser(start)):
                folder = Path(start).resolve()
                folders |= {folder, *folder.parents[:_DEPTH]}
    return [
        f"{folder} is a run whose checks failed: {listed(failed)}."
        for folder in sorted(folders)
        if (failed := _failed_checks(folder))
    ]


def _failed_checks(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, LookupError, TypeError):  # a dataset's own manifest.json
        if (folder / "config.yml").is_file():
            checks = read_json(folder / "manifest.json")["checks"]
            return [check["message"] for check in checks if not check["passed"]]
    return []
