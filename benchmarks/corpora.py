"""The text that contenders get: plain JSON Lines with one field, whatever it came from."""

import hashlib
import json
import sysconfig
from dataclasses import dataclass
from itertools import chain, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import regex

import corpus_pipeline
from benchmarks.peers import ROOT, WORK

SHARED = ROOT.parent / "shared" / "data" / "corpora"
FOLDER = WORK / "corpora"

# A word is a run of letters and marks, or in a script without spaces so many characters.
_HAN_AND_KANA = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_UNSPACED = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_SPACED = rf"[[\p{{L}}\p{{M}}]--{_HAN_AND_KANA}--{_UNSPACED}]"
_WORD = regex.compile(
    rf"(?<!{_SPACED}){_SPACED}+|{_HAN_AND_KANA}{{2}}|(?:(?=\p{{L}}){_UNSPACED}\p{{M}}*){{4}}",
    regex.VERSION1,
)
WORDS_PER_INVENTED_WORD = 25
INVENTED_WORDS = 24_000_000  # that can be drawn
_SAMPLED_DOCUMENTS = 1000
_ROW_GROUP_BYTES = 16 << 20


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
    return _stored(corpus.name, (corpus.path.name, size), _until(size, _repeated(corpus)))


def growing(corpus, size):
    """Like `tiled`, but new words keep arriving, as they do on the web.

    One word in 25 gives way to an invented one, drawn by Zipf's law. A gigabyte of English then has
    about two million of them. Repetition alone would flatter every tool that remembers words.
    """
    identity = corpus.path.name, size, "growing"
    return _stored(corpus.name, identity, _until(size, _with_new_words(corpus)))


def zstd_parquet(corpus):
    """Return the path of the same documents in one Parquet file, compressed with zstd."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    path = corpus.path.with_suffix(".parquet")
    if not path.exists():
        schema, unfinished = pa.schema({"text": pa.string()}), path.with_suffix(".unfinished")
        with (
            corpus.path.open("rb") as source,
            pq.ParquetWriter(unfinished, schema, compression="zstd") as writer,
        ):
            while lines := source.readlines(_ROW_GROUP_BYTES):
                writer.write_table(pa.Table.from_pylist(list(map(json.loads, lines)), schema))
        unfinished.rename(path)
    return path


def _repeated(corpus):
    return cycle(_documents(corpus.path))


def _until(size, documents):
    for document in documents:
        yield document
        if (size := size - len(document.encode())) <= 0:
            return


def _with_new_words(corpus):
    """An invented word joins the beginnings of two of the corpus's own, so it has their script."""
    documents = list(_documents(corpus.path))
    sample = documents[:: len(documents) // _SAMPLED_DOCUMENTS + 1]
    words = list(chain.from_iterable(map(_WORD.findall, sample)))
    stems = sorted({word[:5] for word in words})
    rate = len(words) / max(sum(map(len, sample)), 1) / WORDS_PER_INVENTED_WORD
    chance = np.random.default_rng(0)
    chance.shuffle(stems)
    for document in cycle(documents):
        places = np.sort(chance.random(chance.poisson(rate * len(document)))) * len(document)
        ranks = INVENTED_WORDS ** chance.random(len(places))
        parts, done = [], 0
        for place, rank in zip(
            places.astype(int).tolist(), ranks.astype(int).tolist(), strict=True
        ):
            if word := _WORD.search(document, max(place, done)):
                turns, first = divmod(rank, len(stems))
                second = (first * 31 + turns) % len(stems)
                parts += document[done : word.start()], stems[first], stems[second].lower()
                done = word.end()
        yield "".join(parts) + document[done:]


def without(corpus, strings):
    """The corpus's documents that hold none of the strings."""
    kept = (text for text in _documents(corpus.path) if not any(s in text for s in strings))
    return _stored(corpus.name, (corpus.path.name, strings), kept)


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
