"""The textbook "pairs" file: `{"left,right": id}`, where ids 0 to 255 are the bytes."""

import json
import re
from pathlib import Path

from corpus_pipeline.errors import InputError
from corpus_pipeline.files import write_text
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.common import IdMap, Warn, token_list
from corpus_pipeline.tokenizer.merge_paths import plain_merges
from corpus_pipeline.tokenizer.spec import check_ids
from corpus_pipeline.tokenizer.vocabulary import show_token
from corpus_pipeline.units import show_bytes

KEY = re.compile(r"\s*(\d{1,9})\s*,\s*(\d{1,9})\s*")
# Each pair can double a token's length, so a short file could ask for all the memory there is.
MAX_PAIRS_BYTES = 200_000_000


def read(pairs: dict[str, int], file: Path, pattern: Pattern) -> ByteBpe:
    """Merges apply in the order of their ids, even if a tool has sorted the file's keys."""
    check_ids(pairs, file)
    tokens = {byte: bytes([byte]) for byte in range(256)}
    ids = {token: i for i, token in tokens.items()}
    merges, total = [], 0
    for i, key in sorted((i, key) for key, i in pairs.items()):
        if not (match := KEY.fullmatch(key)):
            raise InputError(f'{file}: the key {key!r} is not two ids, like "104,101".')
        left, right = int(match[1]), int(match[2])
        if i in tokens:
            raise InputError(f"{file}: {key!r} makes id {i}, which a byte or another pair has.")
        if unknown := [half for half in (left, right) if half not in tokens]:
            raise InputError(f"{file}: {key!r} uses id {unknown[0]}, which no earlier pair makes.")
        if (total := total + len(tokens[left]) + len(tokens[right])) > MAX_PAIRS_BYTES:
            raise InputError(f"{file}: its tokens pass the limit of {show_bytes(MAX_PAIRS_BYTES)}.")
        tokens[i] = tokens[left] + tokens[right]
        if (first := ids.setdefault(tokens[i], i)) != i:
            raise InputError(
                f"{file}: ids {first} and {i} have the same bytes, which tokenizer.json cannot "
                "hold. BPE training never produces that; was the file edited?"
            )
        merges.append((left, right))
    return ByteBpe(token_list(tokens), merges, {}, pattern)


def write(bpe: ByteBpe, folder: Path, warn: Warn) -> IdMap:
    if bpe.pattern.name != "none":
        raise NotByteBpe(f"it has a pre-tokenizer pattern ({bpe.pattern.name}), and pairs do not")
    ids = bpe.ordinary_ids()
    id_map = {ids[bytes([byte])]: byte for byte in range(256)}
    pairs = {}
    for left, right in plain_merges(bpe):
        token = bpe.tokens[left] + bpe.tokens[right]
        if ids[token] in id_map or left not in id_map or right not in id_map:
            raise NotByteBpe(f"'{show_token(token)}' is made twice, or before one of its halves")
        pairs[f"{id_map[left]},{id_map[right]}"] = id_map[ids[token]] = len(id_map)
    write_text(folder / "pairs.json", json.dumps(pairs))
    if bpe.special_tokens:
        warn("pairs.json has no special tokens; id_map.json numbers them after the last pair.")
    for i in sorted(bpe.special_tokens.values()):
        id_map.setdefault(i, len(id_map))
    return id_map
