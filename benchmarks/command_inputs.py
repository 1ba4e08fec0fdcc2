"""The whole command on compressed and Parquet input, and beside the slower tools that people use.

English if it is among the corpora, and else the first of them.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from benchmarks.commands import ours, peer
from benchmarks.corpora import tiled
from benchmarks.encoding import GIGATOKEN, TOKENIZERS
from benchmarks.peers import WORK
from benchmarks.tables import cell, print_table, ratio
from corpus_pipeline.units import show_bytes

FILES = 8
ROW_GROUP_BYTES = 16 << 20
SLOWER_PEERS = {
    "tokenizers": f"{TOKENIZERS} orjson==3.13.0",
    "datatrove": "datatrove==0.10.1 tokenizers==0.23.3 orjson==3.13.0",  # it cannot use 1.0
}


def convert(corpus, folder):
    """Write the corpus as several zstd and several Parquet files, and return their folders."""
    zstd, parquet = folder / "zstd", folder / "Parquet"
    zstd.mkdir()
    parquet.mkdir()
    with corpus.path.open("rb") as source:
        for number in range(FILES):
            lines = source.read(corpus.path.stat().st_size // FILES + 1) + source.readline()
            with pa.output_stream(zstd / f"{number}.jsonl.zst") as file:
                file.write(lines)
            options = pa.json.ReadOptions(block_size=len(lines))
            table = pa.json.read_json(pa.py_buffer(lines), options)
            rows = int(np.ceil(len(table) * ROW_GROUP_BYTES / len(lines)))
            pq.write_table(table, parquet / f"{number}.parquet", row_group_size=rows)
    return zstd, parquet


def run(bench):
    corpus = next((each for each in bench.corpora if each.name == "eng"), bench.corpora[0])
    rows = []
    with TemporaryDirectory(dir=WORK) as name:
        large = tiled(corpus, bench.large_bytes)
        zstd, parquet = convert(large, Path(name))
        for label, path in {"JSON Lines": large.path, "zstd": zstd, "Parquet": parquet}.items():
            contenders = [ours(path, cache_text=False), ours(path, "stored text")]
            *own, other = results = bench.race([*contenders, peer("gigatoken", GIGATOKEN, path)])
            rows.append([label, *map(cell, results), *(_shown(ratio([r, other])) for r in own)])
    header = ["", "cache_text: false", "cache_text: true", "gigatoken", "ratio, false", "true"]
    print_table(f"Tokenize {show_bytes(large.bytes)} of {corpus.name}, by input", header, rows)

    small = tiled(corpus, bench.large_bytes // 10)
    peers = [peer(tool, needs, small.path) for tool, needs in SLOWER_PEERS.items()]
    own, *others = results = bench.race([ours(small.path, cache_text=False), *peers], repeats=1)
    rows = [[r.name, cell(r), _shown(ratio([own, r])) if r in others else ""] for r in results]
    print_table(f"Tokenize {show_bytes(small.bytes)} of {corpus.name}", ["", "once", "ratio"], rows)


def _shown(lead):
    return f"{lead:.2f}" if lead else ""
