import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import corpus_pipeline
from corpus_pipeline.stages.corpus.sample import Sample


def test_runs_in_two_threads_keep_their_own_logs_and_the_host_s_logging(
    tmp_path, monkeypatch, caplog
):
    package = logging.getLogger("corpus_pipeline")
    before = package.level, package.propagate, list(package.handlers)
    overlap, first_done, plain = threading.Barrier(3, timeout=60), threading.Event(), Sample.run

    def overlapping(stage, job):
        overlap.wait()
        overlap.wait()
        list(job.each(package.warning, [f"from a worker of {job.run_name}"], [0]))
        assert job.run_name == "first" or first_done.wait(60)
        return plain(stage, job)

    def run(name):
        stages = {
            "text": {"kind": "load", "path": "builtin:english"},
            f"{name}_sample": {"kind": "sample", "input": "text", "bytes": 100},
        }
        folders = {"out": tmp_path / name, "cache_dir": tmp_path / f"{name}-cache"}
        corpus_pipeline.run({"name": name, "stages": stages}, **folders)
        first_done.set()
        return (tmp_path / name / "run.log").read_text()

    monkeypatch.setattr(Sample, "run", overlapping)
    with ThreadPoolExecutor(2) as pool:
        logs = pool.map(run, ["first", "second"])
        overlap.wait()
        package.warning("from the host")
        package.debug("below the host's level")
        overlap.wait()
        first, second = logs
    for own, other, log in (("first", "second", first), ("second", "first", second)):
        assert f"{own}_sample: running" in log and f"from a worker of {own}" in log
        assert f"{other}_sample" not in log and f"of {other}" not in log and "the host" not in log
    assert (package.level, package.propagate, package.handlers) == before
    assert "from the host" in caplog.messages and "below the host's level" not in caplog.messages
