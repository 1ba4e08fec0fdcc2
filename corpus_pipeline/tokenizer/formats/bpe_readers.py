"""Readers of the bare BPE formats: rank files, vocab.json with merges.txt, and pairs."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_alphabet import unspell
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.spec import MAX_VOCABULARY
from corpus_pipeline.units import show_bytes

# Each pair can double a token's length, so a short file could ask for all the memory there is.
MAX_PAIRS_BYTES = 200_000_000


def _lines(file: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: byte {error.start} is not UTF-8. Save it as UTF-8.") from None
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _by_id(ids: Mapping[bytes, int], file: Path) -> list[bytes]:
    if (highest := max(ids.values(), default=0)) >= MAX_VOCABULARY:
        raise InputError(f"{file}: id {highest:,} is past the limit of {MAX_VOCABULARY - 1:,}.")
    tokens = [b""] * (highest + 1)
    for token, i in ids.items():
        if tokens[i]:
            raise InputError(f"{file}: two tokens have the id {i}. Each needs its own.")
        tokens[i] = token
    return tokens


def _require_every_byte(ids: Mapping[bytes, int], file: Path) -> None:
    """The library drops a byte that has no token, and says nothing."""
    unused_by_utf8 = {0xC0, 0xC1, *range(0xF5, 0x100)}
    if missing := [b for b in range(256) if b not in unused_by_utf8 and bytes([b]) not in ids]:
        raise InputError(
            f"{file}: {len(missing)} of the 256 bytes have no token (the first is "
            f"{missing[0]:#04x}), so text would be lost. Is the file whole, and a byte-level BPE?"
        )


def read_ranks(file: Path, pattern: Pattern) -> ByteBpe:
    """Lines of `BASE64 RANK`. A rank is an id and the priority of every way to make its token."""
    ids: dict[bytes, int] = {}
    for number, line in _lines(file):
        try:
            encoded, rank = line.split()
            token = base64.b64decode(encoded, validate=True)
            if not token or not rank.isdecimal():
                raise ValueError
            first = ids.setdefault(token, int(rank))
        except ValueError:
            raise InputError(
                f"{file}:{number}: {line[:60]!r} is not a token in base64, a space and its rank."
            ) from None
        if first != int(rank):
            raise InputError(f"{file}:{number}: the token {encoded} has rank {first} already.")
    _require_every_byte(ids, file)
    tokens = _by_id(ids, file)
    return ByteBpe(tokens, _every_split(tokens, ids), {}, pattern, ignore_merges=True)


def _every_split(tokens: list[bytes], ids: Mapping[bytes, int]) -> list[tuple[int, int]]:
    """tiktoken joins any two tokens that spell a third, so one merge a token is not enough."""
    lengths = sorted(set(map(len, ids)))
    merges = []
    for token in tokens:
        for cut in lengths:
            if cut >= len(token):
                break
            if token[:cut] in ids and token[cut:] in ids:
                merges.append((ids[token[:cut]], ids[token[cut:]]))
    return merges


def _checked_id(value: Any, key: str, file: Path) -> int:
    if type(value) is not int or value < 0:
        shown = json.dumps(value)[:40]
        raise InputError(f"{file}: the id of {key!r} is {shown}. It must be a whole number from 0.")
    return value


def read_vocab_and_merges(
    vocab: dict[str, Any], file: Path, merges_file: Path, pattern: Pattern
) -> ByteBpe:
    """GPT-2's two files. A token in brackets that no merge makes is a special token."""
    for piece, i in vocab.items():
        _checked_id(i, piece, file)
    pairs = list(_merge_lines(merges_file, vocab, file.name))
    made = {left + right for left, right in pairs}
    unmade = [piece for piece in vocab if len(piece) > 1 and piece not in made]
    special = {piece: vocab[piece] for piece in unmade if re.fullmatch(r"<.+>|\[.+\]", piece)}
    ids = {}
    for piece, i in vocab.items():
        token = piece.encode(errors="replace") if piece in special else unspell(piece)
        if not token or (piece in made and piece.endswith("</w>")):
            raise InputError(
                f"{file}: its token {piece!r} is not spelled as GPT-2's are, so this is no "
                "byte-level BPE. Give the model's tokenizer.json."
            )
        ids[token] = i
    _require_every_byte(ids, file)
    # Tokens that two others spell, and yet no merge makes, are what a cut-off file leaves behind.
    lost = [p for p in unmade if any(p[:n] in vocab and p[n:] in vocab for n in range(1, len(p)))]
    if lost := [piece for piece in lost if piece not in special]:
        raise InputError(
            f"{merges_file}: no merge makes {len(lost):,} of the tokens in {file.name}, such as "
            f"{lost[0]!r}. The file is cut off, or the two do not belong together."
        )
    merges = [(vocab[left], vocab[right]) for left, right in pairs]
    return ByteBpe(_by_id(ids, file), merges, special, pattern)


def _merge_lines(file: Path, vocab: Mapping[str, int], partner: str) -> Iterator[tuple[str, str]]:
    for index, (number, line) in enumerate(_lines(file)):
        if index == 0 and line.lstrip().startswith("#version"):
            continue
        if len(halves := line.split()) != 2:
            raise InputError(f"{file}:{number}: {line[:60]!r} is not two tokens and a space.")
        for piece in (*halves, "".join(halves)):
            if piece not in vocab:
                raise InputError(
                    f"{file}:{number}: {piece!r} is not in {partner}. Do the two belong together?"
                )
        yield halves[0], halves[1]


def read_pairs(pairs: dict[str, Any], file: Path, pattern: Pattern) -> ByteBpe:
    """`{"left,right": id}`, where ids 0 to 255 are bytes.

    Merges go in the order of their ids, which is the file's order unless a tool sorted its keys.
    """
    tokens = {byte: bytes([byte]) for byte in range(256)}
    ids = {token: i for i, token in tokens.items()}
    merges, total = [], 0
    for i, key in sorted((_checked_id(i, key, file), key) for key, i in pairs.items()):
        if not (match := re.fullmatch(r"\s*(\d{1,9})\s*,\s*(\d{1,9})\s*", key)):
            raise InputError(f'{file}: the key {key!r} is not two ids, like "104,101".')
        left, right = int(match[1]), int(match[2])
        if i in tokens:
            raise InputError(f"{file}: {key!r} gives id {i}, which a byte or another pair has.")
        if unknown := [half for half in (left, right) if half not in tokens]:
            raise InputError(f"{file}: {key!r} uses id {unknown[0]}, which no earlier pair gives.")
        if (total := total + len(tokens[left]) + len(tokens[right])) > MAX_PAIRS_BYTES:
            raise InputError(f"{file}: its tokens pass the limit of {show_bytes(MAX_PAIRS_BYTES)}.")
        tokens[i] = tokens[left] + tokens[right]
        if (first := ids.setdefault(tokens[i], i)) != i:
            raise InputError(
                f"{file}: ids {first} and {i} spell the same bytes, which tokenizer.json cannot "
                "hold. BPE training never gives that; was the file edited?"
            )
        merges.append((left, right))
    return ByteBpe(_by_id(ids, file), merges, {}, pattern)
