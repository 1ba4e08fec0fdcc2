"""`thread_times.py WARM_UP CONFIG`: run both, and report the second's CPU time, by kind of thread.

The first run pays for imports, kernels and the tokenizer. There is one worker, so that it never
waits for a core while it holds the GIL.
"""

import sys
import threading
import time

import corpus_pipeline
from benchmarks.contenders.timing import report
from corpus_pipeline.machine import reuse_freed_memory

worker_seconds = []
run_thread = threading.Thread.run


def measured_thread(thread):
    """Its name in a sampled stack tells the second run from the first."""
    run_thread(thread)
    if thread.name.startswith("worker"):
        worker_seconds.append(time.thread_time())


if __name__ == "__main__":
    reuse_freed_memory()  # as the command does
    corpus_pipeline.run(sys.argv[1], workers=1)
    threading.Thread.run = measured_thread
    start = time.process_time()
    corpus_pipeline.run(sys.argv[2], workers=1)
    report(all=time.process_time() - start, workers=sum(worker_seconds))
