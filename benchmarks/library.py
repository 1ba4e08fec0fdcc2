"""Tokenizers other than byte-level BPE with a named pattern."""

from benchmarks.corpora import tiled, without
from benchmarks.encoding import GIGATOKEN, TOKENIZERS, by_detail, contenders
from benchmarks.tables import print_races
from benchmarks.tokenizer_files import gemma_shaped, imported, mistral, published, trained

SENTENCEPIECE = "sentencepiece==0.2.3"
TEXT_BYTES = 30_000_000  # at most: no text repeats, which would flatter a cache of words
# Like DeepSeek's, and not one that the compiled encoder knows.
OWN_REGEX = r"\p{N}{1,3}|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s+(?!\S)|\s+"


def other_models(corpus):
    """Those that the compiled encoder does not take."""
    return {
        "BERT": published("google-bert/bert-base-uncased"),
        "XLM-R": published("FacebookAI/xlm-roberta-base"),
        "own regex": trained(corpus, pattern={"regex": OWN_REGEX}),
    }


def sentencepiece_style(bench):
    converted, gemma = imported("mistral", path=str(mistral())), gemma_shaped(bench.corpora)
    races = {}
    for corpus in bench.corpora:
        # gigatoken always takes a special token's string for that token, and code has some.
        text = without(corpus, ["<s>", "</s>", "<unk>", "<pad>", "<bos>", "<eos>"])
        for label, file in {"Mistral": converted, "Gemma's shape": gemma}.items():
            rivals = contenders("encode", file, text, [TOKENIZERS, GIGATOKEN])
            if label == "Mistral":
                rivals += contenders("encode", mistral(), text, [SENTENCEPIECE])[1:]
            races[f"{corpus.name}, {label}"] = bench.race(rivals)
    print_races("SentencePiece-style BPE", races)
    loads = dict(list(races.items())[:2])
    print_races("Loading it", by_detail(loads, "loading"))
    print_races("Loading it and encoding a few words", by_detail(loads, "until_first_ids"))


def run(bench):
    sentencepiece_style(bench)
    races = {}
    for corpus in bench.corpora:
        for label, file in other_models(corpus).items():
            # XLM-R is slow on a word that it has not seen, and those grow rarer as text goes on.
            text = corpus if label == "XLM-R" else tiled(corpus, min(corpus.bytes, TEXT_BYTES))
            rivals = contenders("encode", file, text, [TOKENIZERS])
            races[f"{corpus.name}, {label}"] = bench.race(rivals)
    print_races("Other tokenizers, on 30 MB (XLM-R: on the whole corpus)", races)
