"""The benchmarks' comparisons can fail, and the command then exits with their message."""

import sys
from types import SimpleNamespace

import pytest

from benchmarks import __main__ as command
from benchmarks import commands, filtering, harness, inference
from benchmarks.corpora import Corpus
from benchmarks.harness import Bench, Contender, Result


def writing(ids):
    return ["-c", f"import array; array.array('H', {ids}).tofile(open('tokens.bin', 'wb'))"]


@pytest.mark.parametrize(
    ("ours", "theirs", "problem"),
    [
        (writing([1, 2, 50256]), writing([1, 2]), None),
        (writing([1, 2, 50256]), writing([1, 3]), "outputs differ"),
        (writing([1, 2]), writing([1, 2, 2]), "outputs differ"),
        (["-c", "raise SystemExit('broken')"], writing([1]), "ours failed: broken"),
    ],
)
def test_the_command_fails_when_ids_differ(monkeypatch, tmp_path, ours, theirs, problem):
    pair = {"ours": ours, "theirs": theirs}.items()
    contenders = [Contender(name, arguments, answer=commands.digest) for name, arguments in pair]
    monkeypatch.setattr(harness, "WORK", tmp_path)
    monkeypatch.setattr(command, "default_corpora", lambda: [Corpus("hin", tmp_path, 1)])
    monkeypatch.setattr(commands, "run", lambda bench: bench.race(contenders))
    monkeypatch.setattr(sys, "argv", ["benchmarks", "commands", "--repeats", "1"])
    status = command.main()
    assert status == 0 if problem is None else problem in status


@pytest.mark.parametrize("kept", [5, 6])
def test_a_filter_that_keeps_the_wrong_number_is_a_problem(monkeypatch, kept):
    bench = Bench([], 1, 1, 1)
    monkeypatch.setattr(filtering, "pipeline", lambda stages: [])
    monkeypatch.setattr(filtering, "median", lambda times: 1)
    monkeypatch.setattr(harness, "_run", lambda *_: Result("ours", 1, 1, 1, kept))
    filtering.measure(bench, "filter", {}, {}, 10)
    assert bool(bench.problems) == (kept != 5)


@pytest.mark.parametrize(
    "wrong", [{}, {"log_error": 0}, {"covered": [False]}, {"absent": [0.5]}, {"missed": True}]
)
def test_each_target_of_the_inference_can_be_missed(monkeypatch, wrong):
    good = {"log_error": -99, "covered": [True], "absent": [0], "missed": False}
    trial = SimpleNamespace(**(good | wrong), left_out=1, false_warning=False)
    monkeypatch.setattr(inference, "trial", lambda *_: trial)
    inference.accuracy([], 5, None, problems := [])
    assert bool(problems) == bool(wrong)
