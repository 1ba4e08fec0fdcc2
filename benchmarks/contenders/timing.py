"""What every contender script uses. It needs the standard library alone."""

import json
import re
import time
from contextlib import contextmanager
from pathlib import Path

REPORT = "timing.json"  # in the working directory, where the harness looks for it
_report = {}


def memory(field, process="self"):
    """A figure from Linux's account of a process, in bytes."""
    found = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def read_documents(path):
    with open(path, "rb") as lines:
        return [json.loads(line)["text"] for line in lines]


@contextmanager
def timed():
    """Time this block in place of the whole process."""
    before, start = memory("VmRSS"), time.perf_counter()
    yield
    seconds = time.perf_counter() - start
    report(seconds=seconds, peak_bytes=memory("VmHWM"), bytes_before=before)


@contextmanager
def timed_alone():
    """As `timed`, and the peak is only what this block adds to the memory in use before it."""
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    with timed():
        yield
    report(peak_bytes=_report["peak_bytes"] - _report["bytes_before"])


def report(**values):
    """`answer` must be equal among contenders. Other values reach the suite in `Result.details`."""
    _report.update(values)
    Path(REPORT).write_text(json.dumps(_report))
