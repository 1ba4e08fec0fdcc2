"""The tokenizers that the encoding suites use."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import corpus_pipeline
from benchmarks.peers import WORK

GPT2 = "openai-community/gpt2"
MISTRAL_COMMON = "mistral-common==1.13.1"
END_OF_TEXT = "<|endoftext|>"


def published(name):
    return imported(name.replace("/", "-"), hub=name)


def mistral(name="tokenizer.model.v1"):
    """A file from the package in which Mistral publishes its tokenizers."""
    if not (folder := WORK / MISTRAL_COMMON.replace("==", "-")).exists():
        install = ["pip", "install", "-q", "--no-deps", "--target", folder, MISTRAL_COMMON]
        subprocess.run([sys.executable, "-m", *install], check=True)
    return folder / "mistral_common" / "data" / name


def imported(name, **settings):
    return _made(name, {"tokenizer": {"kind": "load_tokenizer", **settings}})


def trained(corpus, **settings):
    """32,000 tokens learned on the corpus, with the default pattern unless `settings` differ."""
    train = {"kind": "train_bpe", "input": "corpus", "vocab_size": 32_000, **settings}
    stages = {"corpus": {"kind": "load", "path": str(corpus.path)}, "tokenizer": train}
    name = "-".join([corpus.path.stem, *map(str, settings.values())])
    return _made(re.sub(r"[^\w-]", "", name), stages)


def _made(name, stages):
    file = WORK / "tokenizers" / name / "tokenizer.json"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=file.parent) as folder:
            places = {"out": Path(folder, "run"), "cache_dir": Path(folder, "cache")}
            run = corpus_pipeline.run({"name": "tokenizer", "stages": stages}, **places)
            shutil.copyfile(run.path / "tokenizer" / "tokenizer.json", file)
    return file
