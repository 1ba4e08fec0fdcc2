"""`encode.py TOOL encode|count TOKENIZER CORPUS`: documents in memory to ids, or to their number.

Each tool gets batches of text in the form that it takes fastest. Its ids are copied, a batch at a
time, into memory that is ready for them, as they would be into a file. Reading the text, loading
the tokenizer and a first call on a few words are off the clock. A second pass over the same text
is timed too.
"""

import hashlib
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from benchmarks.contenders.timing import read_documents, report, timed_alone

CORES = len(os.sched_getaffinity(0))
BATCH_BYTES = 4_000_000  # for each core
WARM_BYTES = 512 << 20  # more than any tool adds


def batches(documents, size=CORES * BATCH_BYTES):
    ends = np.cumsum([len(document.encode()) for document in documents])
    firsts = np.flatnonzero(np.diff(ends // size, prepend=-1))
    return [documents[a:b] for a, b in pairwise([*firsts, len(documents)])]


def on_threads(function, items):
    with ThreadPoolExecutor(CORES) as pool:
        yield from pool.map(function, items)


class Peer:
    """`prepare` is off the clock. `encode` yields lists of arrays, with all the ids in order."""

    def prepare(self, documents):
        return batches(documents)

    def count(self, prepared):
        return sum(map(len, chain.from_iterable(self.encode(prepared))))


class Ours(Peer):
    """The public `Tokenizer`, which takes `str` and does its own batching."""

    def __init__(self, file):
        from corpus_pipeline import Tokenizer

        self.tokenizer = Tokenizer.load(file)

    def prepare(self, documents):
        return batches(documents, 2 * CORES * BATCH_BYTES)

    def encode(self, prepared):
        return map(self.tokenizer.encode_batch, prepared)

    def count(self, prepared):
        return self.tokenizer.count(chain.from_iterable(prepared))


class Tokenizers(Peer):
    def __init__(self, file):
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(file).compile()

    def encodings(self, prepared):
        options = {"add_special_tokens": False, "padding": None, "truncation": None}
        options["encode_special_tokens"] = True  # as plain text, like ours: code contains <s>
        return (self.tokenizer.encode_batch(batch, **options) for batch in prepared)

    def encode(self, prepared):
        return ([np.from_dlpack(e.ids_dlpack) for e in batch] for batch in self.encodings(prepared))

    def count(self, prepared):
        return sum(map(len, chain.from_iterable(self.encodings(prepared))))


class SentencePiece(Peer):
    def __init__(self, file):
        import sentencepiece

        self.processor = sentencepiece.SentencePieceProcessor(model_file=file)

    def encode(self, prepared):
        return (self.processor.encode(batch, num_threads=CORES) for batch in prepared)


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
        return ([self.flatten(self.tokenizer.encode_batch(batch)).to_numpy()] for batch in prepared)


class Fastokens(Peer):
    def __init__(self, file):
        self.tokenizer = import_module(type(self).__name__.lower()).Tokenizer.from_file(file)

    def encode(self, prepared):
        return ([np.frombuffer(self.tokenizer.encode_batch_flat(b)[0], "<u4")] for b in prepared)


class Snaptokens(Fastokens):
    """A fork of fastokens, with the same calls."""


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
            return [self.encoding.encode_to_numpy(text, allowed_special="all") for text in batch]

        return on_threads(one, prepared)


def collect(batches_of_ids, room):
    filled = 0
    for arrays in batches_of_ids:
        end = filled + sum(map(len, arrays))
        np.concatenate(arrays, out=room[filled:end], casting="unsafe")
        filled = end
        del arrays  # so that the next batch can have their memory
    return room[:filled]


def main(tool_name, task, tokenizer, corpus):
    room = np.ones(os.path.getsize(corpus) + 99 if task == "encode" else 0, np.uint32)
    tools = {tool.__name__.lower(): tool for tool in (Snaptokens, *Peer.__subclasses__())}
    start = time.perf_counter()
    tool = tools[tool_name](tokenizer)
    report(loading=time.perf_counter() - start)

    def work(prepared):
        return collect(tool.encode(prepared), room) if task == "encode" else tool.count(prepared)

    def answer(result):
        return hashlib.sha256(result).hexdigest()[:16] if task == "encode" else result

    work(tool.prepare(["A first call", "loads what is loaded late."]))
    report(until_first_ids=time.perf_counter() - start)
    prepared = tool.prepare(read_documents(corpus))
    # A virtual machine may give free pages back to its host, and then takes ten times as long to
    # fill one. Without this, a tool whose `prepare` happens to free memory would have a head start.
    np.ones(WARM_BYTES, np.uint8)
    with timed_alone():
        result = work(prepared)
    first = answer(result)
    start = time.perf_counter()
    again = work(prepared)
    report(second_pass=time.perf_counter() - start, answer=[first, answer(again)])


if __name__ == "__main__":
    main(*sys.argv[1:])
