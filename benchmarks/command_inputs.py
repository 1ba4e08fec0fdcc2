"""The whole command on compressed input, with stored text, and beside slower tools.

English if it is among the corpora, and else the first of them.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from benchmarks.commands import ours, peer
from benchmarks.corpora import growing
from benchmarks.encoding import GIGATOKEN, TOKENIZERS
from benchmarks.harness import environment
from benchmarks.peers import WORK
from benchmarks.tables import cell, print_table, ratio
from corpus_pipeline.units import show_bytes

FILES = 8
SLOWER_PEERS = {
    "tokenizers": f"{TOKENIZERS} orjson==3.13.0",
    "datatrove": "datatrove==0.10.1 tokenizers==0.23.3 orjson==3.13.0",  # it cannot use 1.0
}


def disk_use(folder):
    """The bytes allocated under a folder. A file with several names counts once."""
    blocks = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                status = os.stat(os.path.join(parent, name))
                blocks[status.st_ino] = status.st_blocks
    return 512 * sum(blocks.values())


def peak_disk(contender):
    """The most disk that a run takes, over the size of its token files. Sampling costs time."""
    with TemporaryDirectory(dir=WORK) as folder:
        command = [sys.executable, *map(str, contender.arguments)]
        process = subprocess.Popen(command, cwd=folder, env=environment())
        peak = 0
        while process.poll() is None:
            peak = max(peak, disk_use(folder))
            time.sleep(0.005)
        return peak / sum(file.stat().st_size for file in Path(folder).glob("out/*/tokens.*"))


def compressed(corpus, folder):
    """Write the corpus as several zstd files."""
    with corpus.path.open("rb") as source:
        for number in range(FILES):
            with pa.output_stream(folder / f"{number}.jsonl.zst") as file:
                file.write(source.read(corpus.path.stat().st_size // FILES + 1) + source.readline())
    return folder


def run(bench):
    corpus = next((each for each in bench.corpora if each.name == "eng"), bench.corpora[0])
    rows = []
    with TemporaryDirectory(dir=WORK) as name:
        large = growing(corpus, bench.large_bytes)
        inputs = {"JSON Lines": large.path, f"{FILES} zstd files": compressed(large, Path(name))}
        for label, path in inputs.items():
            contenders = [ours(path), ours(path, "stored text", cache_text=True)]
            *own, other = results = bench.race([*contenders, peer("gigatoken", GIGATOKEN, path)])
            ratios = [_shown(ratio([result, other])) for result in own]
            rows.append([label, *map(cell, results), *ratios, f"{peak_disk(contenders[0]):.2f}"])
    header = ["", "default", "cache_text: true", GIGATOKEN, "ratio", "ratio, true"]
    title = f"Tokenize {show_bytes(large.bytes)} of {corpus.name}, by input"
    print_table(title, [*header, "peak disk over token files"], rows)

    small = growing(corpus, bench.large_bytes // 10)
    peers = [peer(tool, needs, small.path) for tool, needs in SLOWER_PEERS.items()]
    own, *others = results = bench.race([ours(small.path), *peers], repeats=1)
    rows = [[r.name, cell(r), _shown(ratio([own, r])) if r in others else ""] for r in results]
    print_table(f"Tokenize {show_bytes(small.bytes)} of {corpus.name}", ["", "once", "ratio"], rows)


def _shown(lead):
    return f"{lead:.2f}" if lead else ""
