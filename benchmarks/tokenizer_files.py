"""The tokenizers that the encoding suites use."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import corpus_pipeline
from benchmarks.peers import WORK

GPT2 = "openai-community/gpt2"
END_OF_TEXT = "<|endoftext|>"


def published(name):
    return imported(name.replace("/", "-"), hub=name)


def imported(name, **settings):
    return _made(name, {"tokenizer": {"kind": "load_tokenizer", **settings}})


def trained(corpus, **settings):
    """32,000 tokens learned on the corpus, with the default pattern unless `settings` differ."""
    train = {"kind": "train_bpe", "input": "corpus", "vocab_size": 32_000, **settings}
    stages = {"corpus": {"kind": "load", "path": str(corpus.path)}, "tokenizer": train}
    return _made("-".join([corpus.path.stem, *map(str, settings.values())]), stages)


def _made(name, stages):
    file = WORK / "tokenizers" / name / "tokenizer.json"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=file.parent) as folder:
            places = {"out": Path(folder, "run"), "cache_dir": Path(folder, "cache")}
            run = corpus_pipeline.run({"name": "tokenizer", "stages": stages}, **places)
            shutil.copyfile(run.path / "tokenizer" / "tokenizer.json", file)
    return file
