"""Dropping half of many short documents, against the time that it takes to load them."""

import json
from statistics import median

from benchmarks.corpora import FOLDER
from benchmarks.harness import OURS, Contender, pipeline
from benchmarks.tables import mebibytes, print_table

_BYTES_PER_DOCUMENT = 100  # so that the default of --large makes 10 million


def records(count):
    """Each text occurs twice, far apart. Every other record has a score of 3 or more."""
    path = FOLDER / f"short-{count}.jsonl"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".part").open("w") as file:
            file.writelines(
                f'{{"text": "This is short line number {n % (count // 2)}.", '
                f'"score": {n % 2 * 3 + n % 3}}}\n'
                for n in range(count)
            )
        path.with_suffix(".part").rename(path)
    return path


def measure(bench, label, load, stage, count):
    """Both stages' own times come from the manifests of the same runs."""
    manifests = []

    def kept(folder):
        manifests.append(json.loads((folder / "out/manifest.json").read_bytes())["stages"])
        return json.loads((folder / "out/half/metrics.json").read_bytes())["documents"]

    stages = {"corpus": load, "half": {"input": "corpus", **stage}}
    (result,) = bench.race([Contender(OURS, pipeline(stages), answer=kept)])
    if result.failure:
        return [label, f"fails: {result.failure}"]
    if result.answer != count // 2:
        bench.problems.append(f"{label} kept {result.answer:,} of {count:,} documents, not half")
    loading, own = (median(run[name]["seconds"] for run in manifests) for name in stages)
    times = [f"{loading:.2f} s", f"{own:.2f} s", f"{own / loading:.2f}"]
    return [label, *times, mebibytes(result.peak_bytes)]


def run(bench):
    count = bench.large_bytes // _BYTES_PER_DOCUMENT // 2 * 2
    load = {"kind": "load", "path": records(count)}
    by_score = {"kind": "filter", "where": {"score": {"min": 3}}}
    rows = [
        measure(bench, "`filter` on a field", load | {"keep_fields": ["score"]}, by_score, count),
        measure(bench, "`dedup`", load, {"kind": "clean", "dedup": True}, count),
    ]
    header = ["", "`load`", "the stage", "stage over `load`", "peak memory of both"]
    print_table(f"Dropping half of {count:,} short documents", header, rows)
