"""`train.py TOOL PATTERN REGEX VOCAB_SIZE CORPUS`: from text to a trained vocabulary.

Off the clock are imports, a first training on a few words, and bringing the text into the form that
the tool takes: strings in memory, a text file for gigabpe and sentencepiece, and a finished `load`
stage for ours. Ours is the whole `train_bpe` stage, so it alone also pays for its cache.
"""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.contenders.timing import read_documents, report, timed

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = dict(enumerate(sorted(set(range(256)) - set(_PRINTABLE)), 256))


def in_order(vocab):
    return sorted(vocab, key=vocab.get)


def unspelled(vocab):
    return [piece.translate(_HIDDEN).encode("latin-1") for piece in in_order(vocab)]


class Tool:
    """`train` is timed. `tokens` turns its result into bytes by id."""

    breaks_ties_as_we_do = True

    def __init__(self, pattern, regex):
        self.pattern, self.regex = pattern, regex

    def prepare(self, path):
        return read_documents(path)

    def learned(self, result, vocab_size):
        """gigabpe leaves out the bytes that the text lacks, and fills their ids with merges."""
        return [token for token in self.tokens(result) if len(token) > 1][: vocab_size - 256]


class Ours(Tool):
    def prepare(self, path):
        stages = {"corpus": {"kind": "load", "path": str(Path(path).resolve())}}
        # In another process, so that what loading uses is neither counted nor reused.
        Path("load.yml").write_text(json.dumps({"stages": stages}))
        subprocess.run([sys.executable, "-m", "corpus_pipeline", "run", "load.yml"], check=True)
        return stages

    def train(self, stages, vocab_size):
        import corpus_pipeline

        bpe = {"kind": "train_bpe", "input": "corpus", "vocab_size": vocab_size, **self.settings()}
        return corpus_pipeline.run({"name": "bench", "stages": stages | {"bpe": bpe}})

    def settings(self):
        return {"pattern": self.pattern}

    def vocab(self, run):
        return json.loads((run.path / "bpe" / "tokenizer.json").read_bytes())["model"]["vocab"]

    def tokens(self, run):
        return unspelled(self.vocab(run))


class OursByCharacters(Ours):
    breaks_ties_as_we_do = False  # its peer splits words a little differently

    def settings(self):
        return {"style": "sentencepiece"}

    def learned(self, run, vocab_size):
        return list(self.vocab(run))[256:]


class Sentencepiece(Tool):
    """With the settings of Llama 2, and no line left out for its length."""

    breaks_ties_as_we_do = False

    def prepare(self, path):
        with open(path, "rb") as records, open("text.txt", "wb") as text:
            text.writelines(json.loads(record)["text"].encode() + b"\n" for record in records)
        return "text.txt"

    def train(self, file, vocab_size):
        import sentencepiece

        sentencepiece.SentencePieceTrainer.train(
            input=file,
            model_prefix="trained",
            model_type="bpe",
            vocab_size=vocab_size,
            hard_vocab_limit=False,
            character_coverage=0.99995,
            byte_fallback=True,
            split_digits=True,
            allow_whitespace_only_pieces=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            max_sentence_length=2**30,
            num_threads=len(os.sched_getaffinity(0)),
            minloglevel=2,
        )

    def learned(self, _, vocab_size):
        return Path("trained.vocab").read_bytes().split(b"\n")[256:-1]


class Tokenizers(Tool):
    def train(self, documents, vocab_size):
        from tokenizers import Regex, Tokenizer, models, trainers
        from tokenizers.pre_tokenizers import ByteLevel, Sequence, Split

        tokenizer = Tokenizer(models.BPE())
        steps = [Split(Regex(self.regex), "isolated"), ByteLevel(False, use_regex=False)]
        tokenizer.pre_tokenizer = Sequence(steps)
        trainer = trainers.BpeTrainer(
            vocab_size=vocab_size, initial_alphabet=ByteLevel.alphabet(), show_progress=False
        )
        tokenizer.train_from_iterator(documents, trainer)
        return tokenizer

    def tokens(self, tokenizer):
        return unspelled(tokenizer.get_vocab())


class Rustbpe(Tool):
    breaks_ties_as_we_do = False  # it numbers the bytes by value

    def train(self, documents, vocab_size):
        import rustbpe

        tokenizer = rustbpe.Tokenizer()
        tokenizer.train_from_iterator(iter(documents), vocab_size, pattern=self.regex)
        return tokenizer

    def tokens(self, tokenizer):
        return in_order({bytes(token): i for token, i in tokenizer.get_mergeable_ranks()})


class Ffbpe(Tool):
    def train(self, documents, vocab_size):
        import ffbpe

        # Its own spelling of GPT-2's pattern is its default.
        regex = None if self.pattern == "gpt2" else self.regex
        counter = ffbpe.PreTokenizer([], pat_str=regex).word_counter()
        counter.add_source(documents)
        trainer = ffbpe.BpeTrainer([], initial_alphabet="byte_level")
        trainer.add_word_counter(counter)
        trainer.train(vocab_size)
        return trainer

    def tokens(self, trainer):
        return in_order(trainer.vocab)


class Gigabpe(Tool):
    def prepare(self, path):
        with open(path, "rb") as records, open("text.txt", "wb") as text:
            text.writelines(json.loads(record)["text"].encode() for record in records)
        return ["text.txt"]

    def train(self, files, vocab_size):
        import gigabpe

        return gigabpe.train_bpe(files, vocab_size, pretokenizer="bytelevel")[0]

    def tokens(self, vocab):
        return unspelled(vocab)


def main(tool_name, pattern, regex, vocab_size, corpus):
    tool = {tool.__name__.lower(): tool for tool in (*Tool.__subclasses__(), OursByCharacters)}[
        tool_name
    ]
    tool = tool(pattern, regex)
    first = Path("first.jsonl")
    first.write_text(json.dumps({"text": "A first call loads what is loaded late."}) + "\n")
    tool.train(tool.prepare(first), 290)
    prepared = tool.prepare(corpus)
    with timed():
        result = tool.train(prepared, int(vocab_size))
    learned = tool.learned(result, int(vocab_size))
    report(learned=len(learned))
    if tool.breaks_ties_as_we_do:
        report(answer=hashlib.sha256(repr(learned).encode()).hexdigest()[:16])


if __name__ == "__main__":
    main(*sys.argv[1:])
