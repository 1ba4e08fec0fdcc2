"""`balance_on` for eleven languages beside `ParityBpeTrainer`, judged on lines that neither saw."""

import json
from itertools import product
from statistics import mean

from benchmarks.contenders.timing import read_documents
from benchmarks.corpora import SHARED, from_file
from benchmarks.harness import OURS, Contender, script
from benchmarks.peers import WORK
from benchmarks.tables import cell, print_table
from corpus_pipeline.pretokenize.patterns import NAMED

LANGUAGES = ["ben", "guj", "hin", "kan", "mal", "mar", "pan", "tam", "tel", "urd", "eng"]
VOCAB_SIZE, BALANCE_LINES = 32_000, 500
MAX_GINI, MAX_MEAN_TOKENS = 0.017, 23_850
PEER = "tokenizers==0.23.3"


def read_languages():
    """Each language's documents and parallel lines, or nothing if the data is not at hand."""
    if not (SHARED.parent / "multilingual").is_dir():
        print(f"\nSkipped: {SHARED.parent} has no multilingual text.")
        return {}
    languages = {}
    for name in LANGUAGES:
        corpus = from_file(SHARED.parent / "multilingual" / f"{name}.jsonl.zst")
        text = (SHARED.parent / "parallel" / f"{name}.txt").read_text("utf-8")
        lines = text.removesuffix("\n").split("\n")
        languages[name] = {
            "documents": read_documents(corpus.path),
            "balance": lines[:BALANCE_LINES],
            "held_out": lines[BALANCE_LINES:],
        }
    return languages


def gini(costs):
    return sum(abs(a - b) for a, b in product(costs, costs)) / (2 * len(costs) * sum(costs))


def row(result, ours):
    if result.failure:
        return [result.name, "", "", "", cell(result), ""]
    costs, times = result.details["costs"], "" if ours.failure else result.seconds / ours.seconds
    figures = f"{mean(costs):,.0f}", f"{max(costs):,}", f"{gini(costs):.4f}"
    return [result.name, *figures, cell(result), times and f"{times:.1f}"]


def run(bench):
    if not (languages := read_languages()):
        return
    (path := WORK / "languages.json").write_text(json.dumps(languages))

    def contender(name, tool, peer=None):
        return Contender(name, script("balance", tool, NAMED["indic"], VOCAB_SIZE, path), peer)

    ours, plain = bench.race([contender(OURS, "ours"), contender("no balancing", "unbalanced")])
    (peer,) = bench.race([contender("ParityBpeTrainer", "parity", PEER)], repeats=1)  # minutes
    costs = ours.details.get("costs")
    if costs and (gini(costs) > MAX_GINI or mean(costs) > MAX_MEAN_TOKENS):
        bench.problems.append(f"balance_on: Gini {gini(costs):.4f}, mean {mean(costs):,.0f}")
    print_table(
        f"Balancing {len(languages)} languages at {VOCAB_SIZE:,} tokens, on held-out lines",
        ["", "mean tokens", "worst language", "Gini", "time and memory", "times ours"],
        [row(result, ours) for result in (ours, plain, peer)],
    )
