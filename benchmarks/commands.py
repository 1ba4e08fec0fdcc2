"""From large files to token files: whole commands, from start-up and an empty cache."""

from statistics import geometric_mean

import numpy as np
import xxhash

from benchmarks.contenders.tokenize_file import END_OF_TEXT_ID
from benchmarks.corpora import growing, zstd_parquet
from benchmarks.encoding import GIGATOKEN
from benchmarks.harness import OURS, Contender, pipeline, script
from benchmarks.tables import cell, print_table, ratio
from benchmarks.tokenizer_files import END_OF_TEXT, GPT2, published
from corpus_pipeline.units import show_bytes


def stages(path, kind=None, **load_settings):
    """Load a file or a folder, and then `count` or `tokenize` it with GPT-2."""
    load = {"corpus": {"kind": "load", "path": path, **load_settings}}
    if kind is None:
        return load
    last = {"kind": kind, "input": "corpus", "tokenizer": "gpt2"}
    last |= {"eod": END_OF_TEXT} if kind == "tokenize" else {}
    return load | {"gpt2": {"kind": "load_tokenizer", "path": published(GPT2)}, kind: last}


def ours(path, name=OURS, **load_settings):
    return Contender(name, pipeline(stages(path, "tokenize", **load_settings)), answer=digest)


def peer(tool, requirements, path):
    return Contender(
        tool, script("tokenize_file", tool, published(GPT2), path), requirements, digest
    )


def digest(folder):
    """Digest the ids without the end-of-text tokens, which gigatoken's script does not write."""
    [path] = [*folder.glob("*.bin"), *folder.glob("out/*/*.bin")]
    state = xxhash.xxh3_128()
    with path.open("rb") as file:
        while len(ids := np.frombuffer(file.read(1 << 18), "<u2")):
            state.update(ids[ids != END_OF_TEXT_ID])
    return state.hexdigest()


def run(bench):
    rows, ratios = [], []
    for corpus in (growing(corpus, bench.large_bytes) for corpus in bench.corpora):
        for form, path in {"JSON Lines": corpus.path, "Parquet": zstd_parquet(corpus)}.items():
            own, other = results = bench.race([ours(path), peer("gigatoken", GIGATOKEN, path)])
            row = [f"{corpus.name}, {form}", *map(cell, results), "", ""]
            if lead := ratio(results):
                ratios.append(lead)
                row[-2:] = f"{lead:.2f}", f"{other.user_seconds / own.user_seconds:.2f}"
            rows.append(row)
    if len(ratios) > 1:
        rows.append(["geometric mean", "", "", f"{geometric_mean(ratios):.2f}", ""])
    title = f"Load and tokenize {show_bytes(bench.large_bytes)} of each, with default settings"
    print_table(title, ["", OURS, GIGATOKEN.replace("==", " "), "ratio", "by user CPU time"], rows)
