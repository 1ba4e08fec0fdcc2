"""Whether Gopher's repetition thresholds keep the same English documents here and in datatrove."""

import json
import random
from collections import Counter

from benchmarks.contenders.timing import read_documents
from benchmarks.corpora import of_documents
from benchmarks.harness import OURS, Contender, pipeline, script
from benchmarks.quality import FILTERS
from benchmarks.tables import print_table

_CLEAN, _OF_EACH_KIND = 1000, 100
_LIMITS = {
    "duplicate_line_share": 0.3,
    **{f"top_{n}gram_share": limit for n, limit in {2: 0.2, 3: 0.18, 4: 0.16}.items()},
    **{f"repeated_{n}gram_share": (20 - n) / 100 for n in range(5, 11)},
}


def phrase(rng, text, length):
    words = text.split()
    start = rng.randrange(max(len(words) - length, 1))
    return " ".join(words[start : start + length])


def stuffed(rng, text, size):
    words, keywords = text.split(" "), phrase(rng, text, rng.randint(2, 4))
    for _ in range(size // len(keywords)):
        words[rng.randrange(len(words))] += f" {keywords}"
    return " ".join(words)


def looped(rng, text, size):
    sentence = phrase(rng, text, rng.randint(6, 20))
    return text + f" {sentence}" * (size // len(sentence))


def repeated_line(rng, text, size):
    line = phrase(rng, text, rng.randint(4, 12))
    return text + f"\n{line}" * (size // len(line))


def copied(rng, text, size):
    return f"{text}\n\n{text[:size]}"


def listing(rng, text, size):
    template = phrase(rng, text, 10)
    return text + "".join(f"\n{template} {n}" for n in range(size // len(template)))


def planted(documents):
    """Yield kinds and texts. Spam is 5% to 75% of a document, so some lies near a threshold."""
    rng = random.Random(0)
    kinds = [None] * _CLEAN + [stuffed, looped, repeated_line, copied, listing] * _OF_EACH_KIND
    for kind, text in zip(kinds, rng.sample(documents, len(kinds)), strict=True):
        share = rng.uniform(0.05, 0.75)
        size = int(len(text) * share / (1 - share))
        yield (kind.__name__.replace("_", " "), kind(rng, text, size)) if kind else ("clean", text)


def dropped_lines(folder):
    rows = (folder / "out/good/dropped.jsonl").read_bytes().splitlines()
    return [json.loads(row)["line"] for row in rows]


def run(bench):
    if not (english := next((c for c in bench.corpora if c.name == "eng"), None)):
        return
    kinds, texts = zip(*planted(read_documents(english.path)), strict=True)
    path = of_documents("spam", texts).path
    where = {f"stats.{name}": {"max": limit} for name, limit in _LIMITS.items()}
    stages = {
        "corpus": {"kind": "load", "path": path},
        "measured": {"kind": "annotate", "input": "corpus"},
        "good": {"kind": "filter", "input": "measured", "where": where},
    }
    peer = Contender("datatrove", script("quality", "datatrove", path, "eng"), FILTERS)
    ours, theirs = bench.race([Contender(OURS, pipeline(stages), answer=dropped_lines), peer], 1)
    if ours.failure or theirs.failure:
        bench.problems.append(ours.failure or theirs.failure)
        return
    dropped, counts = set(ours.answer), Counter()
    for line, (kind, verdict) in enumerate(
        zip(kinds, theirs.details["repetition"], strict=True), 1
    ):
        counts.update((row, line in dropped, verdict is not True) for row in (kind, "all"))
    cases = [(False, False), (True, True), (True, False), (False, True)]
    rows = []
    for kind in [*dict.fromkeys(kinds), "all"]:
        own = [counts[kind, *case] for case in cases]
        rows.append([kind, *(f"{count:,}" for count in own), f"{sum(own[:2]) / sum(own):.1%}"])
    header = ["", "both keep", "both drop", "only we drop", "only datatrove drops", "agreement"]
    print_table("Gopher's repetition thresholds on English with planted spam", header, rows)
