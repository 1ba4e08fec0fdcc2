"""`infer_mixture` on random mixtures whose shares are known, and on GPT-2.

A tokenizer is trained on a repeating mix of each language's even documents, and its mixture is
inferred from the odd ones. The shares are drawn uniformly from all that sum to 1.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.contenders.timing import read_documents
from benchmarks.corpora import SHARED, default_corpora, from_file, of_documents
from benchmarks.harness import OURS, Contender, pipeline
from benchmarks.peers import WORK
from benchmarks.tables import cell, print_table
from corpus_pipeline.bpe.train.token_traits import MergeRules
from corpus_pipeline.corpus.shards import Origins, write_shard
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.metrics.mixture.inference import infer
from corpus_pipeline.metrics.mixture.merge_counts import Merges, Task, tally_shard
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.word_counts import concatenate, count_words, merge_counts
from corpus_pipeline.stages.analysis.infer_mixture import MIN_EXPLAINED
from corpus_pipeline.tokenizer.training.phases import train_phase
from corpus_pipeline.tokenizer.training.plan import untrained

MAX_LOG_ERROR = {5: -6.3, 10: -6.7, 22: -7.5}  # by the number of languages
MIXTURES, MIX_BYTES, VOCAB_SIZE = 10, 300_000_000, 30_000
MIN_COVERAGE, MAX_ABSENT, LARGE_SOURCE, MAX_SECONDS, MIN_ENGLISH = 0.85, 0.002, 0.15, 10, 0.95
PATTERN = Pattern.named("o200k")


class Language:
    def __init__(self, path, folder):
        self.name, documents = path.name.split(".")[0], read_documents(from_file(path).path)
        self.training, self.held_out = Texts.of(documents[::2]), documents[1::2]
        self.words = count_words(self.training, PATTERN)
        zeros = np.zeros(len(self.held_out), np.int64)
        origins = Origins([self.name], zeros, zeros)
        self.shard = write_shard(folder / self.name, Texts.of(self.held_out), origins)

    def repeated(self, size):
        """The words of `size` bytes: all the documents over and over, and then the first few."""
        times, rest = divmod(int(size), self.words.text_bytes)
        first = self.training.take(self.training.sizes.cumsum() <= rest)
        parts = [concatenate([self.words], [times])] if times else []
        return merge_counts([*parts, count_words(first, PATTERN)])


@dataclass
class Trial:
    log_error: float
    covered: list[bool]
    false_warning: bool
    absent: list[float]  # the shares of two more candidates, which were not in the mixture
    left_out: float  # the share of the source that is nearest to a fifth
    missed: bool  # whether leaving it out gave no warning


def trial(languages, size, number, folder):
    random = np.random.default_rng([size, number])
    chosen = [languages[i] for i in random.permutation(len(languages))[: size + 2]]
    sizes = random.dirichlet(np.ones(size)) * MIX_BYTES
    parts = [language.repeated(own) for language, own in zip(chosen, sizes, strict=False)]
    total = sum(part.text_bytes for part in parts)
    truth = {own.name: part.text_bytes / total for own, part in zip(chosen, parts, strict=False)}
    start = untrained([], PATTERN, None)
    bpe = train_phase(start, merge_counts(parts), VOCAB_SIZE, MergeRules(), 1).bpe
    bpe.write(folder)
    merges = Merges.of(bpe.to_spec())
    edges, file = merges.edges(), folder / "tokenizer.json"
    tallies = {own.name: tally_shard(Task(file, edges, own.shard, 0)) for own in chosen}

    def among(names):
        return infer(merges, {name: tallies[name] for name in names}, 0)

    found, fifth = among(truth), min(truth, key=lambda name: abs(truth[name] - 0.2))
    return Trial(
        np.log10(mean((found.shares[name] - share) ** 2 for name, share in truth.items())),
        [low <= truth[name] <= high for name, (low, high) in found.intervals.items()],
        found.explained < MIN_EXPLAINED or bool(found.extended_at),
        list(among(tallies).shares.values())[size:] if len(chosen) > size else [],
        truth[fifth],
        among(name for name in truth if name != fifth).explained >= MIN_EXPLAINED,
    )


def accuracy(languages, size, folder, problems):
    trials = [trial(languages, size, number, folder) for number in range(MIXTURES)]
    errors = [own.log_error for own in trials]
    coverage = mean(covered for own in trials for covered in own.covered)
    absent = max((share for own in trials for share in own.absent), default=None)
    missed = [own.missed for own in trials if own.left_out >= LARGE_SOURCE]
    row = [
        size,
        f"{mean(errors):.2f} ± {stdev(errors) / len(errors) ** 0.5:.2f}",
        f"{coverage:.0%}",
        "" if absent is None else f"{absent:.3%}",
        f"{missed.count(False)} of {len(missed)}",
        sum(own.false_warning for own in trials),
    ]
    wrong = mean(errors) > MAX_LOG_ERROR[size] or (absent or 0) > MAX_ABSENT
    if wrong or coverage < MIN_COVERAGE or any(missed):
        problems.append(f"infer_mixture misses a target: {row}")
    return row


def command(tokenizer, candidates):
    """A whole run, from loading on, whose answer is the stage's metrics."""
    stages = {name: {"kind": "load", **settings} for name, settings in candidates.items()}
    stages["bpe"] = {"kind": "load_tokenizer", **tokenizer}
    stages["found"] = {"kind": "infer_mixture", "tokenizer": "bpe", "inputs": list(candidates)}
    metrics = Path("out", "found", "metrics.json")
    return Contender(OURS, pipeline(stages), answer=lambda f: json.loads((f / metrics).read_text()))


def commands(bench, languages, folder):
    """`folder` holds a tokenizer that was trained on all the languages."""
    held_out = {own.name: {"path": of_documents(own.name, own.held_out).path} for own in languages}
    (ours,) = bench.race([command({"path": folder}, held_out)])
    if not ours.failure and ours.seconds > MAX_SECONDS:
        bench.problems.append(f"infer_mixture takes {ours.seconds:.1f} s")
    rows = [[f"{len(held_out)} candidates, with loading", cell(ours)]]
    others = {"novels": SHARED / "eng.jsonl.zst", "code": default_corpora()[-1].path}
    others |= {name: SHARED / f"{name}.jsonl.zst" for name in ("jpn", "rus")}
    candidates = held_out | {name: {"path": p, "max_bytes": "5MB"} for name, p in others.items()}
    candidates["news"] = {"path": SHARED.parent / "parallel" / "eng.txt", "document_per": "line"}
    (gpt2,) = bench.race([command({"hub": "openai-community/gpt2"}, candidates)], repeats=1)
    if not gpt2.failure:
        english = sum(gpt2.answer[f"{name}.share"] for name in ("eng", "novels", "news"))
        rows.append([f"GPT-2's English, among {len(candidates)} candidates", f"{english:.1%}"])
        rows.append(["GPT-2's code", f"{gpt2.answer['code.share']:.1%}"])
        rows.append(["GPT-2's explained merges", f"{gpt2.answer['explained_merges']:.1%}"])
        if english < MIN_ENGLISH:
            bench.problems.append(f"infer_mixture puts GPT-2 at {english:.1%} English")
    print_table("Whole runs of infer_mixture", ["", "result"], rows)


def run(bench):
    if not (paths := sorted((SHARED.parent / "multilingual").glob("*.jsonl.zst"))):
        print(f"\nSkipped: {SHARED.parent} has no multilingual text.")
        return
    with TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        languages = [Language(path, folder) for path in paths]
        header = ["languages", "log10 squared error", "in the interval", "largest absent share"]
        print_table(
            f"Inferring {MIXTURES} random mixtures of each size",
            [*header, "missing source warned of", "false warnings"],
            [accuracy(languages, size, folder, bench.problems) for size in MAX_LOG_ERROR],
        )
        commands(bench, languages, folder)
