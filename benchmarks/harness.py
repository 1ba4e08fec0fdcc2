"""Run contenders in turn, each in a fresh process on the same cores, and compare them."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from select import select
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile

from benchmarks.contenders.timing import REPORT, memory
from benchmarks.corpora import Corpus
from benchmarks.peers import ROOT, WORK, python_with

OURS = "corpus-pipeline"
_SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class Contender:
    """`python ARGUMENTS`, run in an empty folder. Unless it uses `timed`, all of it is timed."""

    name: str
    arguments: Sequence[object]
    peer: str | None = None  # `name==version`; None is this environment
    # For a command that reports no answer itself: reads one from the folder, off the clock.
    answer: Callable[[Path], object] | None = None
    env: dict[str, str] = field(default_factory=dict)
    prepare: Callable[[Path], None] | None = None  # fills the folder first, off the clock


@dataclass(frozen=True)
class Result:
    """Medians. A contender that fails has `failure`, and no figures."""

    name: str
    seconds: float | None = None
    peak_bytes: float | None = None  # resident, mapped files included
    heap_bytes: float | None = None  # resident and anonymous, sampled
    answer: object = None
    details: dict = field(default_factory=dict)
    failure: str | None = None
    user_seconds: float = 0  # of CPU time, in the whole process


@dataclass
class Bench:
    """What a suite's `run(bench)` gets."""

    corpora: list[Corpus]
    repeats: int
    large_bytes: int  # the size of the input for whole commands
    timeout_seconds: float
    problems: list[str] = field(default_factory=list)  # any of them makes the exit status 1

    def race(self, contenders, repeats=None):
        """A result for each contender. Ours comes first, and the others' answers must equal its."""
        runs = [[] for _ in contenders]
        for _ in range(repeats or self.repeats):
            for contender, done in zip(contenders, runs, strict=True):
                if not done or not done[-1].failure:
                    done.append(_run(contender, self.timeout_seconds))
        results = [_medians(done) for done in runs]
        if results[0].failure:
            self.problems.append(f"{results[0].name} failed: {results[0].failure}")
        answers = {r.name: r.answer for done in runs for r in done if r.answer is not None}
        if len({json.dumps(r.answer) for done in runs for r in done if r.answer is not None}) > 1:
            self.problems.append(f"outputs differ: {answers}")
        return results

    def take_turns(self, timers):
        """A result for each `timer(bench)`, for jobs whose answers cannot be compared."""
        once = replace(self, repeats=1)
        rounds = [[timer(once) for timer in timers] for _ in range(self.repeats)]
        return [_medians(runs) for runs in zip(*rounds, strict=True)]


def script(module, *arguments):
    """The arguments that run benchmarks/contenders/MODULE.py."""
    return ["-m", f"benchmarks.contenders.{module}", *arguments]


def pipeline(stages, *options):
    """The arguments that run these stages into the folder `out`, from an empty cache."""
    text = json.dumps({"name": "bench", "stages": stages}, default=str, ensure_ascii=False)
    config = WORK / "configs" / f"{sha256(text.encode()).hexdigest()[:12]}.yml"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(text, "utf-8")
    return ["-m", "corpus_pipeline", "run", config, "--out", "out", "--quiet", *options]


def environment():
    """An installed copy has its bytecode, so this one may write it."""
    return os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}


def _medians(runs):
    if failed := [run for run in runs if run.failure]:
        return failed[0]
    last = runs[-1]
    figures = ("seconds", "peak_bytes", "heap_bytes", "user_seconds")
    medians = {name: median(getattr(run, name) for run in runs) for name in figures}
    times = [name for name, value in last.details.items() if isinstance(value, float)]
    details = {name: median(run.details[name] for run in runs) for name in times}
    return replace(last, **medians, details=last.details | details)


def _run(contender, timeout_seconds):
    python = python_with(contender.peer) if contender.peer else sys.executable
    with TemporaryDirectory(dir=WORK) as name, TemporaryFile() as output:
        folder = Path(name)
        if contender.prepare:
            contender.prepare(folder)
        start, user_seconds = time.perf_counter(), os.times().children_user
        process = subprocess.Popen(
            [python, *map(str, contender.arguments)],
            cwd=folder,
            env=environment() | contender.env,
            stdout=output,
            stderr=output,
        )
        figures = _watch(process, start + timeout_seconds)
        figures["seconds"] = time.perf_counter() - start
        figures["user_seconds"] = os.times().children_user - user_seconds
        if figures["seconds"] > timeout_seconds:
            return Result(contender.name, failure=f"stopped after {timeout_seconds:g} s")
        if process.returncode:
            output.seek(0)
            lines = output.read().decode(errors="replace").splitlines()
            cause = lines[-1][:150] if lines else f"exit status {process.returncode}"
            return Result(contender.name, failure=cause)
        details = json.loads((folder / REPORT).read_text()) if (folder / REPORT).exists() else {}
        figures |= {key: details[key] for key in figures if key in details}
        answer = contender.answer(folder) if contender.answer else details.get("answer")
        return Result(contender.name, **figures, answer=answer, details=details)


def _watch(process, deadline):
    """Sample a process's memory until it ends, or end it at the deadline."""
    peak = heap = 0
    ended = os.pidfd_open(process.pid)
    try:
        while not select([ended], [], [], _SAMPLE_SECONDS)[0] and time.perf_counter() < deadline:
            peak = max(peak, memory("VmHWM", process.pid))
            heap = max(heap, memory("RssAnon", process.pid))
    finally:
        os.close(ended)
        process.kill()
        process.wait()
    return {"peak_bytes": peak, "heap_bytes": heap}
