"""Encoding and counting strings through the public `Tokenizer`, with GPT-2 and a trained one."""

from dataclasses import replace

from benchmarks.harness import OURS, Contender, script
from benchmarks.tables import print_races
from benchmarks.tokenizer_files import GPT2, published, trained

TOKENIZERS, GIGATOKEN = "tokenizers==1.0.1", "gigatoken==0.10.0"
PEERS = [TOKENIZERS, GIGATOKEN, "snaptokens==0.2.6", "fastokens==0.3.5", "tiktoken==0.14.0"]
# tiktoken takes longer than all the others together, and counts no faster than it encodes.
TASKS = {"encode": ("Encoding", PEERS), "count": ("Counting", PEERS[:-1])}


def contenders(task, tokenizer, corpus, peers=PEERS):
    def arguments(tool):
        return script("encode", tool, task, tokenizer, corpus.path)

    others = [Contender(p.replace("==", " "), arguments(p.split("==")[0]), p) for p in peers]
    return [Contender(OURS, arguments("ours")), *others]


def by_detail(races, name):
    """The same races, with another of the times that the contenders reported."""
    return {
        label: [replace(result, seconds=result.details.get(name)) for result in results]
        for label, results in races.items()
    }


def tokenizers(corpus):
    return {"GPT-2": published(GPT2), "own": trained(corpus)}


def run(bench):
    for task, (title, peers) in TASKS.items():
        races = {
            f"{corpus.name}, {name}": bench.race(contenders(task, tokenizer, corpus, peers))
            for corpus in bench.corpora
            for name, tokenizer in tokenizers(corpus).items()
        }
        print_races(title, races)
        if task == "encode":
            print_races("Encoding the same text again", by_detail(races, "second_pass"))
