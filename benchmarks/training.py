"""Training to 32,000 tokens. Every tool that breaks ties as we do must learn the same tokens."""

import re

from benchmarks.contenders.timing import read_documents
from benchmarks.corpora import of_documents, tiled
from benchmarks.harness import OURS, Contender, script
from benchmarks.tables import mebibytes, print_races, print_table
from corpus_pipeline.pretokenize.patterns import NAMED

VOCAB_SIZE = 32_000
GIGABPE, FFBPE = "gigabpe==0.1.0", "ffbpe==0.1.10"
PEERS = {"o200k": ["tokenizers==0.23.3", "rustbpe==0.1.0", FFBPE], "gpt2": [FFBPE, GIGABPE]}
SLOW_SECONDS = 15


def contenders(pattern, corpus):
    def arguments(tool):
        return script("train", tool, pattern, NAMED[pattern], VOCAB_SIZE, corpus.path)

    peers = [Contender(p.replace("==", " "), arguments(p.split("=")[0]), p) for p in PEERS[pattern]]
    return [Contender(OURS, arguments("ours")), *peers]


def by_lines(corpus):
    """gigabpe has only GPT-2's pattern, and takes each line of a file for a document."""
    texts = (text.removesuffix("\n") + "\n" for text in read_documents(corpus.path))
    return of_documents(corpus.name, [line for text in texts for line in re.findall(".*\n", text)])


def race_sparing_the_slow(bench, everyone):
    """A first round compares the outputs. Those that take long in it run no more."""
    first = bench.race(everyone, repeats=1)
    quick = [
        contender
        for contender, result in zip(everyone, first, strict=True)
        if contender.name == OURS or (not result.failure and result.seconds < SLOW_SECONDS)
    ]
    again = {result.name: result for result in bench.race(quick)}
    return [again.get(result.name, result) for result in first]


def checked_label(bench, corpus, results):
    """Note a problem unless all learned as many tokens, and return the label of their row."""
    learned = {r.name: r.details["learned"] for r in results if not r.failure}
    if len(set(learned.values())) > 1:
        bench.problems.append(f"{corpus.name}: vocabulary sizes differ: {learned}")
    size = 256 + max(learned.values(), default=0)
    return corpus.name + (f" (ends at {size:,})" if size < VOCAB_SIZE else "")


def growth_row(bench, corpus):
    """The whole corpus against its first tenth, so that the larger input holds new words."""
    texts = tiled(corpus, corpus.bytes // 10), corpus
    tenth, whole = (bench.race(contenders("o200k", text)[:1])[0] for text in texts)
    if tenth.failure or whole.failure:
        return [corpus.name, "fails", "", "", ""]
    times = (
        f"{tenth.seconds:.3g} s",
        f"{whole.seconds:.3g} s",
        f"{whole.seconds / tenth.seconds:.1f}",
    )
    return [corpus.name, *times, mebibytes(whole.peak_bytes - whole.details["bytes_before"])]


def run(bench):
    for pattern in PEERS:
        races = {}
        for corpus in bench.corpora:
            text = by_lines(corpus) if pattern == "gpt2" else corpus
            results = race_sparing_the_slow(bench, contenders(pattern, text))
            races[checked_label(bench, corpus, results)] = results
        print_races(f"Training, {pattern} pattern", races)
    print(f"\nA peer that takes over {SLOW_SECONDS} s runs once.")
    header = ["", "first tenth", "whole", "growth", "peak above the start"]
    print_table(
        "Training on ten times the text", header, [growth_row(bench, c) for c in bench.corpora]
    )
