"""The text that contenders get: plain JSON Lines with one field, whatever it came from."""

import hashlib
import json
import sysconfig
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import corpus_pipeline
from benchmarks.peers import ROOT, WORK

SHARED = ROOT.parent / "shared" / "data" / "corpora"
FOLDER = WORK / "corpora"


@dataclass(frozen=True)
class Corpus:
    name: str
    path: Path
    bytes: int  # of document text


def default_corpora():
    """Hindi, English and Japanese if they are at hand, and the standard library's source."""
    shared = [SHARED / f"{name}.jsonl.zst" for name in ("hin", "eng", "jpn")]
    return [*(from_file(path) for path in shared if path.exists()), _stored("code", "", _source())]


def from_file(path):
    """Any file or folder that a `load` stage reads with its default settings."""
    identity = path.resolve(), path.stat().st_mtime_ns
    return _stored(path.name.split(".")[0], identity, _loaded(path))


def tiled(corpus, size):
    """The corpus's documents, over and over, until they hold `size` bytes of text."""

    def documents():
        left = size
        for document in cycle(_documents(corpus.path)):
            yield document
            if (left := left - len(document.encode())) <= 0:
                return

    return _stored(corpus.name, (corpus.path.name, size), documents())


def of_documents(name, documents):
    return _stored(name, hashlib.sha256(json.dumps(documents).encode()).digest(), documents)


def _stored(name, identity, documents):
    """`documents` is read only if no earlier run has stored this identity."""
    path = FOLDER / f"{name}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}.jsonl"
    size_file = path.with_suffix(".bytes")
    if not size_file.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        size = 0
        with path.open("w", encoding="utf-8") as file:
            for document in documents:
                file.write(json.dumps({"text": document}, ensure_ascii=False) + "\n")
                size += len(document.encode())
        size_file.write_text(str(size))
    return Corpus(name, path, int(size_file.read_text()))


def _documents(path):
    with path.open("rb") as lines:
        yield from (json.loads(line)["text"] for line in lines)


def _loaded(path):
    stages = {
        "corpus": {"kind": "load", "path": str(path.resolve())},
        "plain": {"kind": "export", "input": "corpus", "format": "jsonl"},
    }
    with TemporaryDirectory(dir=FOLDER) as folder:
        places = {"out": Path(folder, "run"), "cache_dir": Path(folder, "cache")}
        run = corpus_pipeline.run({"name": "corpus", "stages": stages}, **places)
        yield from _documents(run.path / "plain" / "corpus.jsonl")


def _source():
    for path in sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py")):
        if "site-packages" not in path.parts and (text := path.read_text("utf-8", "replace")):
            yield text
