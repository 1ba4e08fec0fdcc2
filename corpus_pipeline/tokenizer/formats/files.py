"""Find a tokenizer's files and detect their format. This module is quick to import."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from corpus_pipeline.errors import InputError, did_you_mean
from corpus_pipeline.units import show_bytes

MAX_FILE_BYTES = 500_000_000  # the largest published ones have under 50 MB
_SENTENCEPIECE_NAMES = ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model")
# What a folder or a repository may hold, best first.
NAMES = ("tokenizer.json", "vocab.json", *_SENTENCEPIECE_NAMES)
_LOCAL_NAMES = (*NAMES, "encoder.json", "pairs.json", "*.tiktoken", "*vocab.json", "*.model")
# A tokenizer.json that we converted from a SentencePiece model has that model beside it.
SENTENCEPIECE_COPY = "tokenizer.sentencepiece"
PATTERN_FILE = "pattern.json"  # beside a vocab.json that we exported
# (vocabulary, merges) as endings, since Megatron's files are gpt2-vocab.json and gpt2-merges.txt.
_PARTNERS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))


class TokenizerFiles(NamedTuple):
    main: Path
    companions: dict[str, Path]  # by their usual names, such as merges.txt
    commit: str | None = None  # of the Hub repository

    def paths(self) -> list[Path]:
        return [self.main, *self.companions.values()]


def companions_of(main: Path, beside: Callable[[str], Path | None]) -> dict[str, Path]:
    """`beside(name)` returns a file of the same folder or repository, or None."""
    found = {}
    if main.name == "tokenizer.json":
        found["tokenizer_config.json"] = beside("tokenizer_config.json")
    for vocab, merges in _PARTNERS:
        if main.name.endswith(vocab):
            found["merges.txt"] = beside(main.name.removesuffix(vocab) + merges)
    return {name: path for name, path in found.items() if path}


def local_files(path: Path) -> TokenizerFiles:
    """Return the tokenizer in a folder, or the one that a file belongs to."""
    if not path.exists():
        hint = did_you_mean(path.name, (other.name for other in path.parent.glob("*")))
        raise InputError(f"{path}: no tokenizer is there: no such file or folder.{hint}")
    main = _best_in(path) if path.is_dir() else _vocabulary_of(path)
    main = sentencepiece_beside(main) or main
    companions = companions_of(main, lambda name: _existing(main.with_name(name)))
    # The Hub is not asked for this: offline, a cache that transformers filled cannot rule it out.
    if main.name == "vocab.json" and (pattern := _existing(main.with_name(PATTERN_FILE))):
        companions[PATTERN_FILE] = pattern
    return TokenizerFiles(main, companions)


def sentencepiece_beside(file: Path) -> Path | None:
    return _existing(file.with_name(SENTENCEPIECE_COPY)) if file.name == "tokenizer.json" else None


def _existing(path: Path) -> Path | None:
    return path if path.is_file() else None


def _vocabulary_of(path: Path) -> Path:
    for vocab, merges in _PARTNERS:
        if path.name.endswith(merges):
            partner = path.with_name(path.name.removesuffix(merges) + vocab)
            if not partner.is_file():
                raise InputError(f"{path}: merges need {partner.name} beside them.")
            return partner
    return path


def _best_in(folder: Path) -> Path:
    for name in _LOCAL_NAMES:
        # macOS leaves a `._NAME` beside each file that it copies to another file system.
        found = sorted(p for p in folder.glob(name) if p.is_file() and not p.name.startswith("."))
        if len(found) > 1:
            names = ", ".join(path.name for path in found)
            raise InputError(f"{folder} holds several tokenizers ({names}). Name one of them.")
        if found:
            return found[0]
    inner = sorted(str(path.parent) for path in folder.glob("*/tokenizer.json"))
    remedy = f"Use {' or '.join(inner[:5])}." if inner else "Name the tokenizer's file or folder."
    raise InputError(f"{folder} holds no tokenizer.json, vocab.json or other tokenizer. {remedy}")


def is_hub_name(name: str) -> bool:
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name, re.ASCII) is not None


def detect_format(file: Path) -> Literal["json", "ranks", "sentencepiece"]:
    """Tell the format from the file's first bytes, whatever its name."""
    with file.open("rb") as stream:
        head = stream.read(4096)
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{file} has {show_bytes(size)}; the limit for a tokenizer is "
            f"{show_bytes(MAX_FILE_BYTES)}. Is it the data, or a model's weights?"
        )
    if re.match(rb"\n.\n[\x01-\x7f].{1,127}?\x15", head, re.DOTALL):  # protobuf: a token, a score
        return "sentencepiece"
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if start.startswith(b"{"):
        return "json"
    if re.match(rb"[A-Za-z0-9+/=]+[ \t]+\d+\s", start):
        return "ranks"
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{file} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    found = f"it begins {head[:30].decode(errors='replace')!r}" if head else "it is empty"
    raise InputError(
        f"{file} is not a tokenizer: {found}. Use a tokenizer.json, a vocab.json with "
        "merges.txt, a tiktoken rank file, a pairs file or a SentencePiece model."
    )
