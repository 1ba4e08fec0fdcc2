"""A corpus grows by a ninth: the run that follows, beside one from an empty cache."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.corpora import growing
from benchmarks.harness import Contender, environment, pipeline
from benchmarks.peers import WORK
from benchmarks.tables import print_table
from benchmarks.tokenizer_files import GPT2, published

FILES, FILE_BYTES, ADDED = 10, 15_000_000, 4
_PLUGIN = '''
from typing import Literal

from corpus_pipeline import Document, DocumentFilter


class DropShouting(DocumentFilter):
    """Drop documents that are mostly capitals, and note each one that is looked at."""

    kind: Literal["drop_shouting"]

    def keep(self, document: Document) -> bool:
        with open("seen", "ab") as seen:
            seen.write(b".")
        return sum(map(str.isupper, document.text)) <= len(document.text) / 2
'''


def _write(corpus, names, numbers, folder):
    """Append these of the corpus's ten parts to their files."""
    (folder / "data").mkdir(exist_ok=True)
    with corpus.path.open("rb") as source:
        for number, name in enumerate(names):
            lines = source.readlines(FILE_BYTES)
            if number in numbers:
                with (folder / "data" / name).open("ab") as file:
                    file.writelines(lines)


def _stored(folder):
    return sum(file.stat().st_size for file in (folder / "runs").rglob("*") if file.is_file())


def measure(bench, corpus, names, added):
    stages = {
        "corpus": {"kind": "load", "path": "unset"},
        "cleaned": {"kind": "clean", "input": "corpus", "strip_lines": True, "dedup": True},
        "kept": {"kind": "drop_shouting", "input": "cleaned"},
        "words": {"kind": "count_words", "input": "kept"},
        "gpt2": {"kind": "load_tokenizer", "path": published(GPT2)},
        "counts": {"kind": "count", "input": "kept", "tokenizer": "gpt2"},
    }
    options = "--plugin", WORK / "counting_plugin.py", "--set", "stages.corpus.path=data"
    arguments, figures = pipeline(stages, *options), {}

    def write_all(folder):
        _write(corpus, names, set(range(FILES)) - {added}, folder)
        _write(corpus, names, {added}, folder)

    def run_then_add(folder):
        _write(corpus, names, set(range(FILES)) - {added}, folder)
        command = [sys.executable, *map(str, arguments), "--out", "earlier"]
        subprocess.run(command, cwd=folder, env=environment(), check=True)
        figures["before"] = (folder / "seen").stat().st_size, _stored(folder)
        _write(corpus, names, {added}, folder)

    def artifacts(label, folder):
        figures[label] = (folder / "seen").stat().st_size, _stored(folder)
        recorded = json.loads(Path(folder, "out", "manifest.json").read_bytes())["stages"]
        return [stage["artifacts"] for stage in recorded.values()]

    again, fresh = bench.race(
        [
            Contender(label, arguments, answer=partial(artifacts, label), prepare=prepare)
            for label, prepare in (("after", run_then_add), ("fresh", write_all))
        ]
    )
    if again.failure or fresh.failure:
        return [f"fails: {again.failure or fresh.failure}"]
    growth = [b / a - 1 for a, b in zip(figures["before"], figures["after"], strict=True)]
    times = [f"{fresh.seconds:.2f} s", f"{again.seconds:.2f} s"]
    return [*times, f"{fresh.seconds / again.seconds:.1f}", *(f"{g:.0%}" for g in growth)]


def run(bench):
    corpus = next((each for each in bench.corpora if each.name == "eng"), bench.corpora[0])
    corpus = growing(corpus, FILES * FILE_BYTES)
    (WORK / "counting_plugin.py").write_text(_PLUGIN)
    files = [f"{number}.jsonl" for number in range(FILES)]
    rows = [
        ["a file added in the middle of nine", *measure(bench, corpus, files, ADDED)],
        ["one file appended to", *measure(bench, corpus, ["all.jsonl"] * FILES, FILES - 1)],
    ]
    header = ["", "empty cache", "after the earlier run", "ratio", "documents seen", "cache grows"]
    print_table(f"15 MB added to 135 MB of {corpus.name}, whole command", header, rows)
