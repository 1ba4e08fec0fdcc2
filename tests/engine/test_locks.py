import errno
import fcntl
import os
import threading
import time

import pytest

from corpus_pipeline import PipelineError
from corpus_pipeline.engine.cache import locks
from corpus_pipeline.engine.cache.locks import Lock
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.cache.trimming import list_items, trim
from tests.engine.runs import wait_until


@pytest.fixture(params=[None, errno.ENOSYS, errno.ENOLCK], ids=["node-local", "ENOSYS", "ENOLCK"])
def on_node(request, monkeypatch):
    """A file system whose flock excludes nobody or fails. Call it to move to another node."""

    def flock(descriptor, operation):
        if request.param:
            raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", flock)
    return lambda name: monkeypatch.setattr(locks, "_machine", lambda: name)


def fall_silent(path):
    os.utime(path.with_suffix(".holder"), (0, time.time() - locks.SILENT_SECONDS - 5))


def test_a_run_on_another_node_waits_and_says_for_whom(on_node, tmp_path, caplog):
    entered = threading.Event()

    def second():
        with Lock(tmp_path / "key", "bpe"):
            entered.set()

    with Lock(tmp_path / "key"):
        on_node("other")
        threading.Thread(target=second).start()
        wait_until(lambda: caplog.messages)
        assert not entered.wait(0.25)
    assert entered.wait(30)
    for fact in ("bpe: waiting", f"process {os.getpid()} on", "key.holder", "--cache-dir"):
        assert fact in caplog.messages[0]


def test_a_silent_holder_is_replaced_and_cannot_publish(on_node, tmp_path):
    with Lock(tmp_path / "key") as first:
        on_node("other")
        fall_silent(tmp_path / "key")
        second = Lock(tmp_path / "key")
        assert second.try_acquire()
        with pytest.raises(PipelineError, match="another run took over"):
            first.confirm()
    second.confirm()
    second.release()


def test_a_live_holder_keeps_showing_it(on_node, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.01)
    with Lock(tmp_path / "key"):
        fall_silent(tmp_path / "key")
        wait_until(lambda: (tmp_path / "key.holder").stat().st_mtime > time.time() - 60)
        on_node("other")
        assert not Lock(tmp_path / "key").try_acquire()


def test_gc_on_another_node_leaves_a_run_s_work(on_node, tmp_path):
    cache, building, claimed = Cache(tmp_path), "a" * 32, "b" * 32
    cache.create()
    (cache.work / building).mkdir()
    (cache.entries / claimed).mkdir()
    with cache.lease() as claim, cache.lock(building):
        claim(claimed)
        on_node("other")
        removed, in_use = trim(cache, list_items(cache), 0, None, dry_run=False)
    assert (len(removed), len(in_use)) == (0, 2)


def test_a_crash_on_this_machine_leaves_nothing_to_wait_for(tmp_path):
    crashed = Lock(tmp_path / "key")
    assert crashed.try_acquire() and not Lock(tmp_path / "key").try_acquire()
    os.close(crashed._descriptor)
    assert Lock(tmp_path / "key").try_acquire()
