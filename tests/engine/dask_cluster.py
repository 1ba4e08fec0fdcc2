"""A real Dask scheduler and worker processes, on loopback and with no dashboard."""

import json
import os
import subprocess
import sys

from tests.engine.runs import wait_until


class Cluster:
    def __init__(self, folder):
        self.folder, self.workers = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self._start(
            *("scheduler", "--port", "0", "--scheduler-file", file),
            *("--dashboard-address", "127.0.0.1:0"),
        )
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def _start(self, *arguments, env=None):
        with (self.folder / "dask.log").open("a") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"],
                cwd=self.folder,
                env={**os.environ, **(env or {})},
                stderr=log,
            )

    def add_workers(self, count, env=None):
        """Single-threaded, and with no nanny, so that a killed one stays dead."""

        def joined():
            return (self.folder / "dask.log").read_text().count("Registered to:")

        expected = joined() + count
        options = ["--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0"]
        for _ in range(count):
            self.workers.append(self._start("worker", self.address, *options, env=env))
        wait_until(lambda: joined() == expected)

    def close(self):
        for process in [*self.workers, self.scheduler]:
            process.kill()
            process.wait()
