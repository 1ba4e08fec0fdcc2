"""A byte-level BPE in other tools' formats. What a format would encode differently is refused."""

import base64
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from corpus_pipeline.corpus.user_regex import compile_regex
from corpus_pipeline.errors import InputError
from corpus_pipeline.files import write_json, write_text
from corpus_pipeline.pretokenize.dialects import dialect_problem
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_alphabet import spell
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.formats.files import PATTERN_FILE
from corpus_pipeline.tokenizer.merge_paths import merge_paths
from corpus_pipeline.tokenizer.vocabulary import show_token

IdMap = dict[int, int]  # from an id of the tokenizer to its id in the export
Warn = Callable[[str], None]


@dataclass(frozen=True)
class Exported:
    vocab_size: int
    renumbered: int


def export_tokenizer(file: Path, format: str, folder: Path, warn: Warn) -> Exported:
    try:
        bpe = ByteBpe.read(file)
        _refuse_what_no_format_has(bpe)
        id_map = _WRITERS[format](bpe, folder, warn)
    except NotByteBpe as error:
        raise InputError(
            f"the {format} format cannot express this tokenizer: {error.reason}. "
            "Use its tokenizer.json as it is."
        ) from None
    if bpe.post_processor:
        warn(f"the {format} format does not say which special tokens go around a document.")
    if renumbered := sum(old != new for old, new in id_map.items()):
        write_json(folder / "id_map.json", {str(old): id_map[old] for old in sorted(id_map)})
        warn(
            f"the {format} format renumbers {renumbered:,} of {len(id_map):,} ids, so the export "
            "does not fit token files or models made with the original. id_map.json maps each "
            "old id to its new one."
        )
    return Exported(max(id_map.values()) + 1, renumbered)


def _refuse_what_no_format_has(bpe: ByteBpe) -> None:
    if bpe.normalize:
        raise NotByteBpe(f"it normalises text to {bpe.normalize.upper()}")
    for entry in bpe.added_tokens:
        if not entry["special"]:
            raise NotByteBpe(f"it matches {entry['content']!r} before it cuts text into words")
    ids = bpe.ordinary_ids()
    if missing := [byte for byte in range(256) if bytes([byte]) not in ids]:
        raise NotByteBpe(f"{len(missing)} bytes have no token, such as {missing[0]:#04x}")


def _write_tiktoken(bpe: ByteBpe, folder: Path, warn: Warn) -> IdMap:
    """An id is also a priority there, so merged tokens take their ids in the order of merging."""
    ids, paths = bpe.ordinary_ids(), merge_paths(bpe)
    made = sorted((t for t in paths if paths[t].parts == 1), key=lambda t: paths[t].last_merge)
    unmade = [token for token in paths if paths[token].parts > 1]
    if bpe.ignore_merges and (joined := [t for t in unmade if paths[t].parts == 2]):
        raise NotByteBpe(f"tiktoken would make '{show_token(joined[0])}' where no merge does")
    pat_str = _tiktoken_regex(bpe.pattern)
    if unmade and not bpe.ignore_merges:
        warn(
            f"{len(unmade):,} tokens that no text encodes to, such as '{show_token(unmade[0])}', "
            "are left out, since tiktoken would use them."
        )
        for token in unmade:
            del ids[token]
    ranks = ids | dict(zip(made, sorted(ids[token] for token in made), strict=True))
    id_map = {i: i for i in bpe.special_tokens.values()} | {ids[t]: ranks[t] for t in ids}
    lines = (
        b"%s %d\n" % (base64.b64encode(t), ranks[t]) for t in sorted(ranks, key=ranks.__getitem__)
    )
    (folder / "tokenizer.tiktoken").write_bytes(b"".join(lines))
    special = {name: id_map[i] for name, i in bpe.special_tokens.items()}
    write_json(folder / "tiktoken.json", {"pat_str": pat_str, "special_tokens": special})
    return id_map


def _tiktoken_regex(pattern: Pattern) -> str:
    """tiktoken drops text that its regex leaves unmatched, so this one matches all of it."""
    if pattern.regex is None:
        return r"[\s\S]+"
    if pattern.name != "regex":
        return pattern.regex
    source = pattern.regex
    try:
        empty = compile_regex(source).match("")
    except ValueError:
        raise NotByteBpe("its regex has syntax that only tokenizer.json knows") from None
    if empty or dialect_problem(source) or re.search(r"\\[1-9k]|\(\?P?<\w", source):
        raise NotByteBpe("its regex matches the empty text, or has anchors or named groups")
    return rf"(?:{source})|(?:(?!{source})[\s\S])+"


def _plain_merges(bpe: ByteBpe) -> list[tuple[int, int]]:
    """Merges that give the same ids with no look-up of whole words."""
    if not bpe.ignore_merges:
        return list(bpe.merges)
    paths = merge_paths(bpe)
    if unmade := [token for token, path in paths.items() if path.parts > 1]:
        raise NotByteBpe(
            f"{len(unmade):,} of its tokens, such as '{show_token(unmade[0])}', are found as "
            "whole words and not by merging"
        )
    return [bpe.merges[rank] for rank in sorted(path.last_merge for path in paths.values())]


def _write_gpt2(bpe: ByteBpe, folder: Path, warn: Warn) -> IdMap:
    halves = ((bpe.tokens[left], bpe.tokens[right]) for left, right in _plain_merges(bpe))
    lines = [f"{spell(left)} {spell(right)}\n" for left, right in halves]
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


def _write_pairs(bpe: ByteBpe, folder: Path, warn: Warn) -> IdMap:
    if bpe.pattern.name != "none":
        raise NotByteBpe(f"it cuts text by a pattern ({bpe.pattern.name}), and pairs have none")
    ids = bpe.ordinary_ids()
    id_map = {ids[bytes([byte])]: byte for byte in range(256)}
    pairs = {}
    for left, right in _plain_merges(bpe):
        token = bpe.tokens[left] + bpe.tokens[right]
        if ids[token] in id_map or left not in id_map or right not in id_map:
            raise NotByteBpe(f"'{show_token(token)}' is made twice, or before one of its halves")
        pairs[f"{id_map[left]},{id_map[right]}"] = id_map[ids[token]] = len(id_map)
    write_text(folder / "pairs.json", json.dumps(pairs))
    if bpe.special_tokens:
        warn(
            "pairs.json has no special tokens; id_map.json gives them the ids after the last pair."
        )
    for i in sorted(bpe.special_tokens.values()):
        id_map.setdefault(i, len(id_map))
    return id_map


_WRITERS = {"tiktoken": _write_tiktoken, "gpt2": _write_gpt2, "pairs": _write_pairs}
