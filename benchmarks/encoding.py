"""Encoding and counting strings through the public `Tokenizer`, with GPT-2 and a trained one."""

from benchmarks.harness import OURS, Contender, script
from benchmarks.tables import print_races
from benchmarks.tokenizer_files import GPT2, published, trained

TOKENIZERS, GIGATOKEN = "tokenizers==1.0.1", "gigatoken==0.10.0"
PEERS = [TOKENIZERS, GIGATOKEN, "snaptokens==0.2.6", "fastokens==0.3.5", "tiktoken==0.14.0"]


def contenders(task, tokenizer, corpus, peers=PEERS):
    def arguments(tool):
        return script("encode", tool, task, tokenizer, corpus.path)

    others = [Contender(p.replace("==", " "), arguments(p.split("==")[0]), p) for p in peers]
    return [Contender(OURS, arguments("ours")), *others]


def run(bench):
    # tiktoken takes longer than all the others together, and counts no faster than it encodes.
    for task, title, peers in (("encode", "Encoding", PEERS), ("count", "Counting", PEERS[:-1])):
        races = {
            f"{corpus.name}, {name}": bench.race(contenders(task, tokenizer, corpus, peers))
            for corpus in bench.corpora
            for name, tokenizer in (("GPT-2", published(GPT2)), ("own", trained(corpus)))
        }
        print_races(title, races)
