"""Time corpus-pipeline beside other tools. Needs Linux, and the network on the first run."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.corpora import default_corpora, from_file
from benchmarks.harness import Bench
from corpus_pipeline.errors import PipelineError
from corpus_pipeline.units import parse_bytes

# A suite is a module beside this one that defines `run(bench)`.
SUITES = sorted(
    path.stem
    for path in Path(__file__).parent.glob("*.py")
    if "\ndef run(bench" in path.read_text("utf-8")
)


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add("--corpus", type=Path, action="append", help="a file that `load` reads; may be repeated")
    add("--repeats", type=int, default=5, help="runs of each contender (default: 5)")
    add("--cores", type=int, help="use only this many (default: all)")
    add("--large", type=parse_bytes, default="1GB", help="text for whole commands (default: 1GB)")
    add("--timeout", type=float, default=300, help="seconds for one run (default: 300)")
    arguments = parser.parse_args()
    for name in set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is called {name!r}. Choose from {', '.join(SUITES)}.")
    for path in arguments.corpus or []:
        if not path.exists():
            parser.error(f"{path} does not exist.")
    if arguments.repeats < 1 or (arguments.cores is not None and arguments.cores < 1):
        parser.error("--repeats and --cores must be at least 1.")
    return arguments


def main():
    arguments = parse_arguments()
    cores = sorted(os.sched_getaffinity(0))[: arguments.cores]
    os.sched_setaffinity(0, cores)  # contenders inherit it
    corpora = list(map(from_file, arguments.corpus)) if arguments.corpus else default_corpora()
    bench = Bench(corpora, arguments.repeats, arguments.large, arguments.timeout)
    print(f"Cores: {len(cores)}. A ratio is the fastest peer's median time over ours.")
    print("Text:", ", ".join(f"{corpus.name} {corpus.bytes / 1e6:.1f} MB" for corpus in corpora))
    for name in arguments.suites or SUITES:
        import_module(f"benchmarks.{name}").run(bench)
    return "\n".join(bench.problems) or 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except PipelineError as error:
        sys.exit(str(error))
