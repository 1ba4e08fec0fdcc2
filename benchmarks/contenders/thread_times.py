"""`thread_times.py ARGUMENT...`: run our command, and report the CPU time of its worker threads."""

import threading
import time

from benchmarks.contenders.timing import report
from corpus_pipeline.__main__ import main

worker_seconds = []
run_thread = threading.Thread.run


def run_timed(thread):
    try:
        run_thread(thread)
    finally:
        if thread.name.startswith("worker"):
            worker_seconds.append(time.thread_time())


if __name__ == "__main__":
    threading.Thread.run = run_timed
    try:
        main()
    finally:
        report(all=time.process_time(), workers=sum(worker_seconds))
