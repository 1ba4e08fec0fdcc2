"""`encode.py TOOL encode|count TOKENIZER CORPUS`: documents in memory to ids, or to their counts.

Each tool gets batches of text in the form that it takes fastest. Its ids are copied, a batch at a
time, into memory that is ready for them, as they would be into a file. Reading the text, loading
the tokenizer and a first call on a few words are off the clock.
"""

import hashlib
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.contenders.timing import read_documents, report, timed_alone

CORES = len(os.sched_getaffinity(0))
BATCH_BYTES = 4_000_000  # for each core
MAX_IDS = 1 << 18


def batches(documents, size=CORES * BATCH_BYTES):
    ends = np.cumsum([len(document.encode()) for document in documents])
    firsts = np.flatnonzero(np.diff(ends // size, prepend=-1))
    return [documents[a:b] for a, b in pairwise([*firsts, len(documents)])]


def on_threads(function, items):
    with ThreadPoolExecutor(CORES) as pool:
        yield from pool.map(function, items)


class Peer:
    """`prepare` is off the clock. `encode` yields arrays that hold all the ids in order."""

    def prepare(self, documents):
        return batches(documents)

    def count(self, prepared):
        """No peer counts, so NumPy does, on every core and while the next batch is encoded."""
        with ThreadPoolExecutor(CORES) as pool:
            return sum(pool.map(tally, self.encode(prepared)))


def tally(ids):
    counts = np.zeros(MAX_IDS, np.int64)
    for at in range(0, len(ids), 2**18):  # in pieces that fit the cache
        found = np.bincount(ids[at : at + 2**18])
        counts[: len(found)] += found
    return counts


class Ours:
    """As the stages call it: a batch at a time on each thread."""

    def __init__(self, file):
        from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

        self.encoder = open_encoder(Path(file), match_special_tokens=True)

    def prepare(self, documents):
        from corpus_pipeline.corpus.texts import Texts

        return [Texts.of(batch) for batch in batches(documents, BATCH_BYTES)]

    def encode(self, prepared):
        return (ids for ids, _ in on_threads(self.encoder.encode, prepared))

    def count(self, prepared):
        return sum(on_threads(self.encoder.count, prepared))


class Tokenizers(Peer):
    def __init__(self, file):
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(file).compile()

    def encode(self, prepared):
        options = {"add_special_tokens": False, "padding": None, "truncation": None}
        encoded = (self.tokenizer.encode_batch(batch, **options) for batch in prepared)
        return (np.concatenate([np.from_dlpack(e.ids_dlpack) for e in each]) for each in encoded)


class Gigatoken(Peer):
    def __init__(self, file):
        import awkward
        import gigatoken

        self.tokenizer = gigatoken.Tokenizer.from_json(Path(file).read_bytes())
        self.flatten = awkward.flatten

    def prepare(self, documents):
        larger = batches(documents, 2 * CORES * BATCH_BYTES)  # its best, of sizes from 4 MB up
        return [[document.encode() for document in batch] for batch in larger]

    def encode(self, prepared):
        return (self.flatten(self.tokenizer.encode_batch(batch)).to_numpy() for batch in prepared)


class Fastokens(Peer):
    def __init__(self, file):
        import fastokens

        self.tokenizer = fastokens.Tokenizer.from_file(file)

    def encode(self, prepared):
        return (np.frombuffer(self.tokenizer.encode_batch_flat(b)[0], "<u4") for b in prepared)


class Tiktoken(Peer):
    def __init__(self, file):
        import tiktoken
        from tiktoken_ext.openai_public import r50k_pat_str

        spec = json.loads(Path(file).read_bytes())
        printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
        hidden = dict(enumerate(sorted(set(range(256)) - set(printable)), 256))
        special = {token["content"]: token["id"] for token in spec["added_tokens"]}
        vocab = {piece: i for piece, i in spec["model"]["vocab"].items() if piece not in special}
        splits = spec["pre_tokenizer"].get("pretokenizers")
        self.encoding = tiktoken.Encoding(
            "bench",
            pat_str=splits[0]["pattern"]["Regex"] if splits else r50k_pat_str,
            mergeable_ranks={p.translate(hidden).encode("latin-1"): i for p, i in vocab.items()},
            special_tokens=special,
        )

    def prepare(self, documents):
        return batches(documents, BATCH_BYTES // 8)

    def encode(self, prepared):
        def one(batch):
            arrays = [self.encoding.encode_to_numpy(text, allowed_special="all") for text in batch]
            return np.concatenate(arrays)

        return on_threads(one, prepared)


def collect(arrays, room):
    filled = 0
    for ids in arrays:
        room[filled : filled + len(ids)] = ids
        filled += len(ids)
    return room[:filled]


def main(tool_name, task, tokenizer, corpus):
    tools = {tool.__name__.lower(): tool for tool in (Ours, *Peer.__subclasses__())}
    tool = tools[tool_name](tokenizer)
    room = np.ones(os.path.getsize(corpus) + 99 if task == "encode" else 0, np.uint32)

    def work(prepared):
        return collect(tool.encode(prepared), room) if task == "encode" else tool.count(prepared)

    work(tool.prepare(["A first call", "loads what is loaded late."]))
    prepared = tool.prepare(read_documents(corpus))
    with timed_alone():
        result = work(prepared)
    result = result if task == "encode" else np.trim_zeros(result, "b")
    report(answer=hashlib.sha256(result).hexdigest()[:16])


if __name__ == "__main__":
    main(*sys.argv[1:])
