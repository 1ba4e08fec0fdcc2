"""GPT-2's vocab.json and merges.txt. Our exports add pattern.json for any other pattern."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from corpus_pipeline.errors import InputError
from corpus_pipeline.files import write_json, write_text
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_alphabet import from_byte_level, to_byte_level
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.common import (
    IdMap,
    Warn,
    numbered_lines,
    warn_of_missing_bytes,
)
from corpus_pipeline.tokenizer.files import PATTERN_FILE, VIA_TRANSFORMERS, TokenizerFiles
from corpus_pipeline.tokenizer.formats.transformers_folder import Folder
from corpus_pipeline.tokenizer.merge_paths import plain_merges
from corpus_pipeline.tokenizer.spec import Spec, check_ids, read_object
from corpus_pipeline.units import counted


def read(
    vocab: dict[str, int],
    files: TokenizerFiles,
    pattern: Pattern | None,
    folder: Folder,
    warn: Warn,
) -> Spec:
    """With no class to name special tokens, those in brackets that no merge makes are special."""
    check_ids(vocab, files.main)
    pairs = list(_merge_lines(files.companions["merges.txt"], vocab, files.main.name))
    made = {left + right for left, right in pairs}
    if foreign := [name for name in made if name.endswith("</w>") or not from_byte_level(name)]:
        raise InputError(
            f"{files.main}: its token {min(foreign)!r} is not in GPT-2's byte-level alphabet, so "
            f"this is a BPE over characters or words, as CLIP's is. {VIA_TRANSFORMERS}"
        )
    warn_of_missing_bytes({from_byte_level(name) for name in vocab if len(name) == 1}, warn)
    unmade = [name for name in vocab if len(name) > 1 and name not in made]
    bracketed = {name: vocab[name] for name in unmade if re.fullmatch(r"<.+>|\[.+\]", name)}
    # A truncated merges file leaves tokens that have two halves in the vocabulary but no merge.
    lost = [t for t in unmade if any(t[:n] in vocab and t[n:] in vocab for n in range(1, len(t)))]
    if lost := [name for name in lost if name not in bracketed]:
        warn(
            f"no merge makes {counted(len(lost), 'token')} of the vocabulary, such as id "
            f"{vocab[lost[0]]}. Unless merges were removed on purpose, their file is truncated."
        )
    special = {} if folder.known.pattern else bracketed
    pattern = pattern or _stored_pattern(files) or _pattern_of_class(folder, warn)
    spec = ByteBpe([], [], special, pattern, folder.known.normalize).to_spec()
    # The vocabulary is taken as it is, since it may list added tokens that are not byte-level.
    spec["model"]["vocab"] = dict(sorted(vocab.items(), key=lambda item: item[1]))
    spec["model"]["merges"] = list(map(list, pairs))
    return spec


def _pattern_of_class(folder: Folder, warn: Warn) -> Pattern:
    if folder.name and not folder.known.pattern:
        warn(
            f"vocab.json holds no pattern, and that of {folder.name} is not known here, so GPT-2's "
            "is assumed, with none of that class's tokens around a text. Use the model's "
            "tokenizer.json, or set `pattern`."
        )
    return Pattern.named(folder.known.pattern or "gpt2")


def _merge_lines(file: Path, vocab: Mapping[str, int], partner: str) -> Iterator[tuple[str, str]]:
    for number, line in numbered_lines(file):
        if line.lstrip().startswith("#version"):
            continue
        if len(halves := line.split()) != 2:
            raise InputError(f"{file}:{number}: {line[:60]!r} is not two tokens and a space.")
        if missing := [name for name in (*halves, "".join(halves)) if name not in vocab]:
            raise InputError(
                f"{file}:{number}: {missing[0]!r} is not in {partner}. Do the two belong together?"
            )
        yield halves[0], halves[1]


def _stored_pattern(files: TokenizerFiles) -> Pattern | None:
    if not (file := files.companions.get(PATTERN_FILE)):
        return None
    match read_object(file):
        case {"regex": str() | None as regex}:
            return Pattern.of_regex(regex) if regex else Pattern.named("none")
    raise InputError(f"{file} has no 'regex'. Remove the file, or set `pattern` in load_tokenizer.")


def write(bpe: ByteBpe, folder: Path, warn: Warn) -> IdMap:
    names = [to_byte_level(token) for token in bpe.tokens]
    lines = [f"{names[left]} {names[right]}\n" for left, right in plain_merges(bpe)]
    vocab = bpe.to_spec()["model"]["vocab"]
    write_text(folder / "merges.txt", "".join(["#version: 0.2\n", *lines]))
    write_text(folder / "vocab.json", json.dumps(vocab, ensure_ascii=False) + "\n")
    if bpe.pattern.name != "gpt2":
        write_json(folder / PATTERN_FILE, {"name": bpe.pattern.name, "regex": bpe.pattern.regex})
        warn(
            "vocab.json and merges.txt hold no pattern, and other tools assume GPT-2's. They give "
            f"the same ids only with its own ({bpe.pattern.name}), which is in pattern.json."
        )
    return {i: i for i in vocab.values()}
