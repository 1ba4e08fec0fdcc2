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
from corpus_pipeline.tokenizer.formats.common import IdMap, Warn, checked_tokens, numbered_lines
from corpus_pipeline.tokenizer.formats.files import PATTERN_FILE, TokenizerFiles
from corpus_pipeline.tokenizer.merge_paths import plain_merges
from corpus_pipeline.tokenizer.spec import read_object


def read(vocab: dict[str, int], files: TokenizerFiles, pattern: Pattern | None) -> ByteBpe:
    """A token in brackets that no merge makes is read as a special token."""
    file, merges_file = files.main, files.companions["merges.txt"]
    pairs = list(_merge_lines(merges_file, vocab, file.name))
    made = {left + right for left, right in pairs}
    unmade = [name for name in vocab if len(name) > 1 and name not in made]
    special = {name: vocab[name] for name in unmade if re.fullmatch(r"<.+>|\[.+\]", name)}
    ids = {}
    for name, i in vocab.items():
        token = name.encode(errors="replace") if name in special else from_byte_level(name)
        if not token or (name in made and name.endswith("</w>")):
            raise InputError(
                f"{file}: its token {name!r} is not in GPT-2's byte-level alphabet, so this is "
                "not a byte-level BPE. Use the model's tokenizer.json."
            )
        ids[token] = i
    tokens = checked_tokens(ids, file)
    # A truncated merges file leaves tokens that have two halves in the vocabulary but no merge.
    lost = [t for t in unmade if any(t[:n] in vocab and t[n:] in vocab for n in range(1, len(t)))]
    if lost := [name for name in lost if name not in special]:
        raise InputError(
            f"{merges_file}: no merge makes {len(lost):,} of the tokens in {file.name}, such as "
            f"{lost[0]!r}. The file is truncated, or the two do not belong together."
        )
    merges = [(vocab[left], vocab[right]) for left, right in pairs]
    return ByteBpe(tokens, merges, special, pattern or _stored_pattern(files))


def _merge_lines(file: Path, vocab: Mapping[str, int], partner: str) -> Iterator[tuple[str, str]]:
    for index, (number, line) in enumerate(numbered_lines(file)):
        if index == 0 and line.lstrip().startswith("#version"):
            continue
        if len(halves := line.split()) != 2:
            raise InputError(f"{file}:{number}: {line[:60]!r} is not two tokens and a space.")
        if missing := [name for name in (*halves, "".join(halves)) if name not in vocab]:
            raise InputError(
                f"{file}:{number}: {missing[0]!r} is not in {partner}. Do the two belong together?"
            )
        yield halves[0], halves[1]


def _stored_pattern(files: TokenizerFiles) -> Pattern:
    if not (file := files.companions.get(PATTERN_FILE)):
        return Pattern.named("gpt2")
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
