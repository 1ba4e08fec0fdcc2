"""Training to 32,000 tokens in the SentencePiece style, beside sentencepiece itself."""

from benchmarks.harness import OURS, Contender, script
from benchmarks.tables import print_races
from benchmarks.training import VOCAB_SIZE, checked_label, race_sparing_the_slow

PEER = "sentencepiece==0.2.3"


def contenders(corpus):
    def arguments(tool):
        return script("train", tool, "", "", VOCAB_SIZE, corpus.path)

    peer = Contender(PEER.replace("==", " "), arguments("sentencepiece"), PEER)
    return [Contender(OURS, arguments("oursbycharacters")), peer]


def run(bench):
    races = {}
    for corpus in bench.corpora:
        results = race_sparing_the_slow(bench, contenders(corpus))
        races[checked_label(bench, corpus, results)] = results
    print_races("Training, SentencePiece style", races)
