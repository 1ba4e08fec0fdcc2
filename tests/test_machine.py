import gc
import os
import platform
import subprocess
import sys
import weakref
from types import SimpleNamespace

import psutil
import pytest

from corpus_pipeline import machine

GIB = 2**30


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Write the files of a machine with 64 cores and 100 GiB available."""
    monkeypatch.setattr(machine, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    memory = SimpleNamespace(total=128 * GIB, available=100 * GIB, wired=8 * GIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)

    def write(membership, groups):
        files = {f"sys/fs/cgroup/{name}": text for name, text in groups.items()}
        files["proc/self/cgroup"] = membership
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return machine.usable_cores(), machine.available_memory()

    return write


def test_without_limits_the_whole_machine_is_usable(system):
    assert system("0::/a", {"a/cpu.max": "max 100000", "a/memory.max": "max"}) == (64, 100 * GIB)


def test_on_macos_the_limit_is_the_physical_memory_that_the_system_leaves(system, monkeypatch):
    monkeypatch.setattr(psutil, "MACOS", True)
    assert machine.available_memory() == 120 * GIB  # with no /proc


def test_an_ancestor_s_limits_hold_in_cgroup_v2(system):
    groups = {
        "job/cpu.max": "250000 100000",
        "job/memory.max": 8 * GIB,
        "job/memory.stat": f"anon {GIB}\nfile {6 * GIB}",
        "job/step/cpu.max": "max 100000",
        "job/step/memory.max": "max",
    }
    assert system("0::/job/step", groups) == (3, 7 * GIB)


def test_a_slurm_job_s_limits_hold_in_cgroup_v1(system):
    groups = {
        "cpu,cpuacct/cpu.cfs_quota_us": -1,
        "cpu,cpuacct/cpu.cfs_period_us": 100000,
        "cpu,cpuacct/slurm/cpu.cfs_quota_us": 400000,
        "cpu,cpuacct/slurm/cpu.cfs_period_us": 100000,
        "memory/memory.limit_in_bytes": 2**63 - 4096,
        "memory/slurm/job/memory.limit_in_bytes": 4 * GIB,
        "memory/slurm/job/memory.stat": f"rss 1\ntotal_rss {GIB}",
    }
    assert system("5:memory:/slurm/job\n3:cpu,cpuacct:/slurm\n2:cpuset:/x", groups) == (4, 3 * GIB)


def test_a_container_sees_its_own_limits_at_the_root(system):
    groups = {"memory/memory.limit_in_bytes": 2 * GIB}
    assert system("5:memory:/docker/abc", groups) == (64, 2 * GIB)


FAULTS = """
import resource, sys, threading
from corpus_pipeline.machine import reuse_freed_memory
if sys.argv[1:]:
    reuse_freed_memory()
def work():
    global before
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        buffers = [b"a" * (16 << 20) for _ in range(6)]
        del buffers
worker = threading.Thread(target=work)
worker.start()
worker.join()
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_freed_buffers_are_reused_without_page_faults():
    def faults(*arguments):
        return int(subprocess.check_output([sys.executable, "-c", FAULTS, *arguments]))

    assert 10 * faults("reuse") < faults()


def test_a_program_that_pauses_the_collector_again_and_again_still_loses_its_garbage():
    class Node:
        pass

    made = weakref.WeakSet()
    for _ in range(5000):
        node = Node()
        node.itself = node
        made.add(node)
        with machine.collector_paused():
            assert not gc.isenabled()
    assert len(made) < 2500
