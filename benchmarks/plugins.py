"""A slow plug-in with one worker and with all of them."""

import json
import os

from benchmarks.harness import Contender, pipeline
from benchmarks.peers import WORK
from benchmarks.tables import print_table

_PLUGIN = '''
from collections import Counter
from typing import Literal

from corpus_pipeline import Document, DocumentFilter


class DropRepetitive(DocumentFilter):
    """Drop a document if one run of 2 to 10 characters makes up a fifth of it."""

    kind: Literal["drop_repetitive"]

    def keep(self, document: Document) -> bool:
        text = document.text
        runs = (Counter(text[i : i + n] for i in range(len(text))) for n in range(2, 11))
        return all(max(counts.values(), default=0) <= len(text) / 5 for counts in runs)
'''


def _dropped(folder):
    return json.loads((folder / "out" / "kept" / "metrics.json").read_bytes())


def run(bench):
    corpus, cores = bench.corpora[0], len(os.sched_getaffinity(0))
    (plugin := WORK / "slow_plugin.py").write_text(_PLUGIN)
    stages = {
        "corpus": {"kind": "load", "path": corpus.path, "max_bytes": "8MB"},
        "kept": {"kind": "drop_repetitive", "input": "corpus"},
    }
    results = bench.race(
        [
            Contender(str(n), pipeline(stages, "--plugin", plugin, "--workers", n), answer=_dropped)
            for n in sorted({1, cores})
        ]
    )
    if not any(result.failure for result in results):
        rows = [
            [r.name, f"{r.seconds:.3g} s", f"{results[0].seconds / r.seconds:.2f}"] for r in results
        ]
        title = f"A filter in plain Python on 8 MB of {corpus.name}, whole command"
        print_table(title, ["workers", "time", "speed-up"], rows)
