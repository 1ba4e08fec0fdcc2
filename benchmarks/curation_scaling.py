"""The stages that compare documents, on ten times as many of them and on the hardest input."""

import random
from hashlib import shake_128

from benchmarks.corpora import FOLDER
from benchmarks.curation import time_stage
from benchmarks.tables import cell, print_table

_BYTES_PER_DOCUMENT = 100  # so that the default of --large makes 10 million
_STAGES = {
    "`near_dedup`": {"kind": "near_dedup"},
    "`remove_repeated_lines`": {"kind": "remove_repeated_lines", "min_documents": 3},
    "`decontaminate`": {"kind": "decontaminate", "against": ["items"]},
}


def words(seed, count):
    return shake_128(b"%d" % seed).digest(2 * count).hex(" ", 2)


def short(count):
    """Twelve words each. One in four copies a random earlier one."""
    rng = random.Random(0)
    for number in range(count):
        yield words(rng.randrange(number) & ~3 if number % 4 == 3 else number, 12)


def copies(count, ending=lambda number: ""):
    page = words(-1, 100)
    yield "One document differs, so that no stage drops them all."
    yield from (page + ending(number) for number in range(count - 1))


def near_copies(count):
    return copies(count, lambda number: rf"\npage {number}")


def empty(count):
    yield from ["One document has words."] + [""] * (count - 1)


def one_document(size):
    yield r"\n".join(words(~number, 20) for number in range(size // 100))


def stored(make, amount):
    """The generators yield the content of JSON strings."""
    path = FOLDER / f"curation-{make.__name__}-{amount}.jsonl"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".part").open("w") as file:
            file.writelines(f'{{"text": "{text}"}}\n' for text in make(amount))
        path.with_suffix(".part").rename(path)
    return {"kind": "load", "path": path}


def run(bench):
    count = bench.large_bytes // _BYTES_PER_DOCUMENT
    corpora = {
        f"{count // 10:,} short documents": stored(short, count // 10),
        f"{count:,} short documents": stored(short, count),
        f"{count // 10:,} copies of a page": stored(copies, count // 10),
        f"{count // 10:,} near copies of a page": stored(near_copies, count // 10),
        f"{count // 10:,} empty documents": stored(empty, count // 10),
        f"one document of {count / 1e5:g} MB": stored(one_document, count * 10),
    }
    rows = []
    for label, load in corpora.items():
        inputs = {"corpus": load, "items": stored(short, 1000)}
        rows.append([label, *(cell(time_stage(bench, inputs, s)) for s in _STAGES.values())])
    print_table("Each stage's time, and the peak memory with `load`", ["", *_STAGES], rows)
