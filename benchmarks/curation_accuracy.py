"""What `near_dedup` drops, by each document's exact Jaccard similarity to an earlier one."""

import json
import random

import numpy as np
from scipy.sparse import csr_array, tril

from benchmarks.contenders.timing import read_documents
from benchmarks.corpora import of_documents
from benchmarks.harness import OURS, Contender, pipeline
from benchmarks.tables import print_table
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation.ngrams import hash_ngrams
from corpus_pipeline.curation.words import split_words

_PLANTED = 3000
_EDGES = (0, 0.6, 0.7, 0.8, 0.9, 1.1)


def edited(rng, text):
    """Cut off up to a fifth, and replace one character in up to every 60."""
    characters = list(text[: len(text) - int(len(text) * rng.random() ** 3 / 5)])
    for _ in range(int(len(characters) * rng.random() ** 2 / 60)):
        characters[rng.randrange(len(characters))] = rng.choice(text)
    return "".join(characters)


def closest_earlier(documents):
    """Each document's greatest similarity to an earlier one, over all pairs."""
    texts = Texts.of(documents)
    hashes, offsets = hash_ngrams(texts, split_words(texts), 5)
    columns = np.unique(hashes, return_inverse=True)[1]
    has = csr_array((np.ones(len(columns), np.int32), columns, offsets))
    has.sum_duplicates()
    has.data[:] = 1
    sizes, holders, closest = np.diff(has.indptr), has.T.tocsr(), np.zeros(len(documents))
    for start in range(0, len(documents), 1000):
        shared = tril(has[start : start + 1000] @ holders, start - 1)
        later, union = start + shared.row, sizes[start + shared.row] + sizes[shared.col]
        np.maximum.at(closest, later, shared.data / (union - shared.data))
    return closest


def dropped_lines(folder):
    rows = (folder / "out/unique/dropped.jsonl").read_bytes().splitlines()
    return [json.loads(row)["line"] for row in rows]


def measure(bench, corpus):
    rng, documents = random.Random(0), read_documents(corpus.path)
    documents += [edited(rng, text) for text in rng.choices(documents, k=_PLANTED)]
    stages = {
        "corpus": {"kind": "load", "path": of_documents("planted", documents).path},
        "unique": {"kind": "near_dedup", "input": "corpus"},
    }
    (result,) = bench.race([Contender(OURS, pipeline(stages), answer=dropped_lines)], repeats=1)
    if result.failure:
        return [corpus.name, f"fails: {result.failure}"]
    closest = closest_earlier(documents)
    totals = np.histogram(closest, _EDGES)[0]
    dropped = np.histogram(closest[np.array(result.answer, int) - 1], _EDGES)[0]
    if dropped[0] or dropped[-1] < 0.99 * totals[-1]:
        bench.problems.append(f"near_dedup dropped {dropped} of {totals} in {corpus.name}")
    return [corpus.name, *(f"{a:,} of {b:,}" for a, b in zip(dropped, totals, strict=True))]


def run(bench):
    header = ["", "under 0.6", "0.6 to 0.7", "0.7 to 0.8", "0.8 to 0.9", "0.9 or more"]
    rows = [measure(bench, corpus) for corpus in bench.corpora]
    print_table(f"Documents dropped, with {_PLANTED:,} edited copies added", header, rows)
