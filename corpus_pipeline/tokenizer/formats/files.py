"""Finding a tokenizer's files, on disk or on the Hugging Face Hub. Light to import."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from corpus_pipeline.errors import InputError, did_you_mean

# What a folder or a repository may hold, best first.
NAMES = (
    "tokenizer.json",
    "vocab.json",
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
)
_LOCAL_NAMES = (*NAMES, "encoder.json", "pairs.json", "*.tiktoken", "*vocab.json", "*.model")
# A tokenizer.json that we converted from a SentencePiece model has that model beside it.
SENTENCEPIECE_COPY = "tokenizer.sentencepiece"
PATTERN_FILE = "pattern.json"  # beside a vocab.json that we exported
# (vocabulary, merges) as endings, since Megatron's files are gpt2-vocab.json and gpt2-merges.txt.
_PARTNERS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))


@dataclass(frozen=True)
class TokenizerFiles:
    main: Path
    merges: Path | None = None
    pattern: Path | None = None
    config: Path | None = None  # tokenizer_config.json, which says what each special token is for
    commit: str | None = None  # of the Hub repository

    def paths(self) -> list[Path]:
        return [path for path in (self.main, self.merges, self.pattern, self.config) if path]


def with_companions(main: Path, beside: Callable[[str], Path | None]) -> TokenizerFiles:
    """`beside(name)` gives a file of the same folder or repository, if there is one."""
    for vocab, merges in _PARTNERS:
        if main.name.endswith(vocab):
            return TokenizerFiles(main, merges=beside(main.name.removesuffix(vocab) + merges))
    config = beside("tokenizer_config.json") if main.name == "tokenizer.json" else None
    return TokenizerFiles(main, config=config)


def local_files(path: Path) -> TokenizerFiles:
    """The tokenizer in a folder, or the one that a file belongs to."""
    if not path.exists():
        siblings = [other.name for other in path.parent.glob("*")]
        hint = did_you_mean(path.name, siblings)
        raise InputError(f"{path}: no tokenizer is there: no such file or folder.{hint}")
    main = _best_in(path) if path.is_dir() else _vocabulary_of(path)
    main = sentencepiece_beside(main) or main
    files = with_companions(main, lambda name: _existing(main.with_name(name)))
    # Not asked of the Hub: offline, a cache that transformers filled could not say it is absent.
    pattern = _existing(main.with_name(PATTERN_FILE)) if main.name == "vocab.json" else None
    return replace(files, pattern=pattern)


def sentencepiece_beside(file: Path) -> Path | None:
    return _existing(file.with_name(SENTENCEPIECE_COPY)) if file.name == "tokenizer.json" else None


def _existing(path: Path) -> Path | None:
    return path if path.is_file() else None


def _vocabulary_of(path: Path) -> Path:
    for vocab, merges in _PARTNERS:
        if path.name.endswith(merges):
            partner = path.with_name(path.name.removesuffix(merges) + vocab)
            if not partner.is_file():
                raise InputError(
                    f"{path}: merges need their vocabulary, {partner.name}, beside them."
                )
            return partner
    return path


def _best_in(folder: Path) -> Path:
    for name in _LOCAL_NAMES:
        # macOS leaves a `._NAME` beside each file that it copies to another file system.
        found = sorted(p for p in folder.glob(name) if p.is_file() and not p.name.startswith("."))
        if len(found) > 1:
            listed = ", ".join(path.name for path in found)
            raise InputError(f"{folder} holds several tokenizers ({listed}). Name one of them.")
        if found:
            return found[0]
    inner = sorted(str(path.parent) for path in folder.glob("*/tokenizer.json"))
    remedy = f"Use {' or '.join(inner[:5])}." if inner else "Name the tokenizer's file or folder."
    raise InputError(f"{folder} holds no tokenizer.json, vocab.json or other tokenizer. {remedy}")


def is_hub_name(name: str) -> bool:
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name, re.ASCII) is not None
