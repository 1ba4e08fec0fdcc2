"""The tokenizers that the encoding suites use."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import corpus_pipeline
from benchmarks.contenders.timing import read_documents
from benchmarks.peers import WORK
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES, replace_step
from corpus_pipeline.tokenizer.spec import added_token

GPT2 = "openai-community/gpt2"
MISTRAL_COMMON = "mistral-common==1.13.1"
GEMMA_IDS, GEMMA_ADDED = 262_144, 6_415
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


def gemma_shaped(corpora):
    """Gemma 3 is gated, so this has its size and its steps, with tokens learned on the corpora."""
    name = "-".join(["gemma", *(corpus.path.stem for corpus in corpora)])
    if (file := WORK / "tokenizers" / name / "tokenizer.json").exists():
        return file
    runs = [character * size for character in "\n\t▁" for size in range(1 + (character == "▁"), 32)]
    special, tags = ["<pad>", "<eos>", "<bos>", "<unk>"], ["<table>", "<b>", "</b>", "<h1>"]
    added = [*special, *tags, *runs]
    added += [f"<unused{number}>" for number in range(GEMMA_ADDED - len(added))]
    texts = (text for c in corpora for text in read_documents(c.path)[:: c.bytes // 30_000_000 + 1])
    trained = corpus_pipeline.train_bpe(texts, GEMMA_IDS, style="sentencepiece", min_pair_count=1)
    with TemporaryDirectory() as folder:
        trained.save(folder)
        spec = json.loads(Path(folder, "tokenizer.json").read_bytes())
    names = [*dict.fromkeys([*added, ">", "▁</", ">▁</", *spec["model"]["vocab"]])][:GEMMA_IDS]
    vocab, pieces = {name: i for i, name in enumerate(names)}, names[GEMMA_ADDED:] + runs
    known = set(pieces) - set(BYTE_NAMES)
    splits = ([piece[:at], piece[at:]] for piece in pieces for at in range(1, len(piece)))
    spec["model"] |= {"vocab": vocab, "merges": [pair for pair in splits if known >= set(pair)]}
    spec["added_tokens"] = [added_token(n, vocab[n], special=n in special) for n in added]
    spec["normalizer"] = replace_step("String", " ", "▁")
    split = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious"}
    spec |= {"pre_tokenizer": split | {"invert": False}, "post_processor": None}
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(spec, ensure_ascii=False, indent=2), "utf-8")
    return file


def _made(name, stages):
    file = WORK / "tokenizers" / name / "tokenizer.json"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=file.parent) as folder:
            places = {"out": Path(folder, "run"), "cache_dir": Path(folder, "cache")}
            run = corpus_pipeline.run({"name": "tokenizer", "stages": stages}, **places)
            shutil.copyfile(run.path / "tokenizer" / "tokenizer.json", file)
    return file
