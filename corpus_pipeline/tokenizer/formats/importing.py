"""Any tokenizer file that we know, rewritten as tokenizer.json. Content decides its format."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.encoders.huggingface import LibraryEncoder
from corpus_pipeline.tokenizer.formats.bpe_readers import (
    read_pairs,
    read_ranks,
    read_vocab_and_merges,
)
from corpus_pipeline.tokenizer.formats.files import TokenizerFiles
from corpus_pipeline.tokenizer.spec import Spec, checked_spec, read_object, write_spec
from corpus_pipeline.tokenizer.special_tokens import with_special_tokens
from corpus_pipeline.units import show_bytes

MAX_FILE_BYTES = 500_000_000  # the largest published ones have under 50 MB
_ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]

SpecialTokens = Sequence[str] | Mapping[str, int]


class TokenizerFormat(Enum):
    JSON = "JSON"
    RANKS = "a tiktoken rank file"
    SENTENCEPIECE = "a SentencePiece model"


def detect_format(file: Path) -> TokenizerFormat:
    with file.open("rb") as stream:
        head = stream.read(4096)
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{file} has {show_bytes(size)}; the limit for a tokenizer is "
            f"{show_bytes(MAX_FILE_BYTES)}. Is it the data, or a model's weights?"
        )
    if re.match(rb"\n.\n[\x01-\x7f].{1,127}?\x15", head, re.DOTALL):  # protobuf: a piece, a score
        return TokenizerFormat.SENTENCEPIECE
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if start.startswith(b"{"):
        return TokenizerFormat.JSON
    if re.match(rb"[A-Za-z0-9+/=]+[ \t]+\d+\s", start):
        return TokenizerFormat.RANKS
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{file} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    found = f"it begins {head[:30].decode(errors='replace')!r}" if head else "it is empty"
    raise InputError(
        f"{file} is not a tokenizer: {found}. Give a tokenizer.json, a vocab.json with "
        "merges.txt, a tiktoken rank file, a pairs file or a SentencePiece model."
    )


def import_tokenizer(
    files: TokenizerFiles,
    folder: Path,
    pattern: Pattern | None = None,
    special_tokens: SpecialTokens = (),
) -> Spec:
    """Write the tokenizer into `folder`, once the installed library has accepted it."""
    file, kind = files.main, detect_format(files.main)
    content = read_object(file) if kind is TokenizerFormat.JSON else {}
    if kind is TokenizerFormat.SENTENCEPIECE:
        from corpus_pipeline.tokenizer.formats.sentencepiece_model import import_sentencepiece

        _refuse_settings(file, kind.value, pattern, special_tokens)
        return import_sentencepiece(file, folder)
    if isinstance(content.get("model"), dict):
        _refuse_settings(file, "a tokenizer.json", pattern, special_tokens)
        spec = checked_spec(content, file)
        roles = _roles(files.config, spec)
    else:
        bpe = _read_bpe(files, kind, content, pattern)
        bpe = with_special_tokens(bpe, special_tokens)
        spec, roles = bpe.to_spec(), bpe.roles()
    LibraryEncoder(spec, str(file))
    write_spec(spec, folder, roles)
    return spec


def _read_bpe(
    files: TokenizerFiles, kind: TokenizerFormat, content: dict[str, Any], pattern: Pattern | None
) -> ByteBpe:
    file = files.main
    if kind is TokenizerFormat.RANKS:
        if pattern is None:
            raise ConfigError(
                f"{file} is a tiktoken rank file, which holds no pattern. Set `pattern` in a "
                "load_tokenizer stage: cl100k for Llama 3 and cl100k_base, o200k for Llama 4 "
                "and o200k_base."
            )
        return read_ranks(file, pattern)
    if files.merges:
        pattern = pattern or _stored_pattern(files.pattern)
        return read_vocab_and_merges(content, file, files.merges, pattern)
    if not content or re.fullmatch(r"\s*\d+\s*,\s*\d+\s*", next(iter(content))):
        return read_pairs(content, file, pattern or Pattern.named("none"))
    if all(isinstance(value, int) for value in content.values()):
        raise InputError(
            f"{file} is a vocabulary without its merges. Put the two in one folder, "
            "as vocab.json and merges.txt."
        )
    keys = ", ".join(map(repr, list(content)[:4]))
    raise InputError(
        f"{file} is not a tokenizer: it has no 'model' (it has {keys}). "
        "Give the tokenizer.json, or its folder."
    )


def _stored_pattern(file: Path | None) -> Pattern:
    if file is None:
        return Pattern.named("gpt2")
    match read_object(file):
        case {"regex": str(regex)}:
            return Pattern.of_regex(regex)
        case {"regex": None}:
            return Pattern.named("none")
    raise InputError(f"{file} has no 'regex'. Remove the file, or set `pattern` in load_tokenizer.")


def _refuse_settings(
    file: Path, kind: str, pattern: Pattern | None, special_tokens: SpecialTokens
) -> None:
    if pattern or special_tokens:
        setting = "pattern" if pattern else "special_tokens"
        raise ConfigError(
            f"{file} is {kind}, which has its own pattern and special tokens. Remove `{setting}`."
        )


def _roles(config: Path | None, spec: Spec) -> dict[str, str]:
    """Only names of tokens carry over from a config, which may also point at code to run."""
    stated = read_object(config) if config else {}
    # `AutoTokenizer` would give a new id to a name that the tokenizer lacks.
    known = [entry["content"] for entry in spec["added_tokens"]]
    names = {role: stated.get(role) for role in _ROLES}
    names = {role: n.get("content") if isinstance(n, dict) else n for role, n in names.items()}
    return {role: str(name) for role, name in names.items() if name in known}
