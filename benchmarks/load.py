"""Loading JSON Lines, digests and shards included, against a loop that only parses them."""

import json

from benchmarks.corpora import tiled
from benchmarks.harness import OURS, Contender, script
from benchmarks.tables import print_races


def escaped(path):
    """The same documents as `json.dumps` writes them by default, with all but ASCII escaped."""
    copy = path.with_suffix(".escaped.jsonl")
    if not copy.exists():
        with path.open("rb") as lines, copy.with_suffix(".part").open("w") as out:
            out.writelines(json.dumps(json.loads(line)) + "\n" for line in lines)
        copy.with_suffix(".part").rename(copy)
    return copy


def run(bench):
    files = {corpus.name: corpus.path for corpus in bench.corpora}
    first = bench.corpora[0]
    large = tiled(first, bench.large_bytes).path
    files |= {f"{first.name}, tiled": large, f"{first.name}, tiled and escaped": escaped(large)}
    races = {
        f"{name} ({path.stat().st_size / 1e6:,.0f} MB)": bench.race(
            [
                Contender(OURS, script("load", "ours", path)),
                Contender("json.loads loop", script("load", "bare", path)),
            ]
        )
        for name, path in files.items()
    }
    print_races("Loading JSON Lines", races)
