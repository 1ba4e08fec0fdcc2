"""Print every runtime dependency, extras included, pinned to its floor (`make test-lowest`)."""

import re
import tomllib
from pathlib import Path

EXTRAS = ("remote", "dask", "fasttext", "sentencepiece")

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = [project["optional-dependencies"][name] for name in EXTRAS]
for group in (project["dependencies"], *extras):
    for requirement in group:
        if not (match := re.fullmatch(r"([\w.-]+)>=([\d.]+)(?:,<[\d.]+)?(;.*)?", requirement)):
            raise SystemExit(f"pyproject.toml: {requirement!r} has no floor.")
        print(f"{match[1]}=={match[2]}{match[3] or ''}")
