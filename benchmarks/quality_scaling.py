"""Choosing thresholds on many short documents, and a blocklist with half as many values."""

import json
import subprocess
import sys
from dataclasses import replace

from benchmarks.corpora import FOLDER
from benchmarks.curation_scaling import words
from benchmarks.harness import OURS, Contender, environment, pipeline
from benchmarks.tables import cell, print_table

_BYTES_PER_DOCUMENT = 100  # so that the default of --large makes 10 million


def written(name, lines):
    if not (path := FOLDER / name).exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".part").open("w") as file:
            file.writelines(lines)
        path.with_suffix(".part").rename(path)
    return path


def run(bench):
    count = bench.large_bytes // _BYTES_PER_DOCUMENT
    rows = (f'{{"text": "{words(n, 4 + n % 17)}", "site": "{n}.example"}}\n' for n in range(count))
    corpus = written(f"quality-sites-{count}.jsonl", rows)
    blocked = written(
        f"quality-blocked-{count}.txt", (f"{n}.example\n" for n in range(0, count, 2))
    )
    measured = {
        "corpus": {"kind": "load", "path": corpus, "keep_fields": ["site"]},
        "measured": {"kind": "annotate", "input": "corpus"},
    }
    cases = {
        "`profile`": {"kind": "profile", "by": "stats.words"},
        "a new threshold": {"kind": "filter", "where": {"stats.words": {"min": 6}}},
        f"a blocklist of {count // 2:,}": {
            "kind": "filter",
            "where": {"site": {"not": {"in_file": blocked}}},
        },
    }

    def measure(folder):
        subprocess.run(
            [sys.executable, *pipeline(measured)], cwd=folder, env=environment(), check=True
        )
        (folder / "out").rename(folder / "measured")

    def seconds(folder):
        return json.loads((folder / "out/manifest.json").read_bytes())["stages"]["timed"]["seconds"]

    table = []
    for label, stage in cases.items():
        arguments = pipeline(measured | {"timed": stage | {"input": "measured"}})
        (result,) = bench.race([Contender(OURS, arguments, answer=seconds, prepare=measure)], 1)
        table.append(
            [label, cell(result if result.failure else replace(result, seconds=result.answer))]
        )
    print_table(f"After `annotate`, on {count:,} documents", ["", "time and peak memory"], table)
