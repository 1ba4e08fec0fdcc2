"""The share of `count` and `tokenize` that more cores would not speed up, and what that implies.

Serial work is all that threads other than the workers do, by their CPU clocks, and the time for
which workers hold the GIL, by py-spy's samples. Start-up is left out by a first, small run in the
same process. The speed-ups follow from Amdahl's law. They are estimates, which leave out memory
bandwidth, the disk and the cost of contending for the GIL.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import stages
from benchmarks.contenders.timing import REPORT
from benchmarks.corpora import tiled
from benchmarks.harness import pipeline, script
from benchmarks.peers import ROOT, WORK, python_with
from benchmarks.tables import print_table

PY_SPY = "py-spy==0.4.4"
SAMPLES_PER_SECOND = 500
CORES = (16, 64)


def measure(warm_up, corpus, kind):
    """Return a run's CPU seconds: in all, outside the worker, and in it under the GIL."""
    commands = (pipeline(stages(each.path, kind)) for each in (warm_up, corpus))
    arguments = [command[command.index("run") + 1] for command in commands]
    spy = [python_with(PY_SPY).with_name("py-spy"), "record", "--gil", "--threads", "--nonblocking"]
    spy += ["--rate", SAMPLES_PER_SECOND, "--format", "raw", "--output", "samples", "--"]
    command = [*spy, sys.executable, *script("thread_times", *arguments)]
    with TemporaryDirectory(dir=WORK) as folder:
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        subprocess.run(list(map(str, command)), cwd=folder, env=environment, capture_output=True)
        times = json.loads(Path(folder, REPORT).read_text())
        stacks = Path(folder, "samples").read_text().splitlines()
    in_workers = (
        stack for stack in stacks if "measured_thread (" in stack and "_worker (" in stack
    )
    held = sum(int(stack.rpartition(" ")[2]) for stack in in_workers)
    return times["all"], times["all"] - times["workers"], held / SAMPLES_PER_SECOND


def run(bench):
    rows = []
    for corpus in bench.corpora:
        warm_up, large = tiled(corpus, 100_000), tiled(corpus, bench.large_bytes)
        for kind in ("count", "tokenize"):
            seconds, outside, held = measure(warm_up, large, kind)
            serial = (outside + held) / seconds
            shares = (f"{share:.1%}" for share in (outside / seconds, held / seconds, serial))
            speedups = (f"{1 / (serial + (1 - serial) / cores):.0f}" for cores in CORES)
            rows.append([f"{corpus.name}: load, {kind}", f"{seconds:.2f} s", *shares, *speedups])
    header = ["", "CPU time", "outside workers", "workers under the GIL", "serial"]
    header += [f"estimated speed-up, {cores} cores" for cores in CORES]
    print_table("The serial share of whole commands, start-up aside", header, rows)
