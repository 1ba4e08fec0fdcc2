"""tiktoken's rank files: lines of `BASE64 RANK`. A rank is both an id and a merge priority."""

import base64
import re
from bisect import bisect_left
from collections.abc import Mapping
from pathlib import Path

from corpus_pipeline.corpus.user_regex import compile_regex
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.files import write_json
from corpus_pipeline.pretokenize.dialects import dialect_problem
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.common import IdMap, Warn, checked_tokens, numbered_lines
from corpus_pipeline.tokenizer.files import TIKTOKEN_SETTINGS, TokenizerFiles
from corpus_pipeline.tokenizer.merge_paths import merge_paths
from corpus_pipeline.tokenizer.spec import check_ids, read_object
from corpus_pipeline.tokenizer.vocabulary import show_token
from corpus_pipeline.units import counted

_ANY_TEXT = r"[\s\S]+"


def read(
    files: TokenizerFiles, pattern: Pattern | None, warn: Warn
) -> tuple[ByteBpe, dict[str, int]]:
    """Return the tokenizer, and the special tokens that our export lists in tiktoken.json."""
    file = files.main
    stored_pattern, special = _stored_settings(files.companions.get(TIKTOKEN_SETTINGS))
    if not (pattern := pattern or stored_pattern):
        raise ConfigError(
            f"{file} is a tiktoken rank file, which holds no pattern. Set `pattern` (in a "
            "command, --pattern): cl100k for Llama 3 and cl100k_base, o200k for Llama 4 and "
            "o200k_base."
        )
    ids: dict[bytes, int] = {}
    repeats = []
    for number, line in numbered_lines(file):
        try:
            encoded, rank = line.split()
            # Whisper's file has a lone "=", which tiktoken reads as an empty token.
            token = b"" if encoded == "=" else base64.b64decode(encoded, validate=True)
            if ids.get(token, int(rank)) != int(rank):
                repeats.append(number)
        except ValueError:
            raise InputError(
                f"{file}:{number}: {line[:60]!r} is not a token in base64, a space and its rank."
            ) from None
        ids[token] = int(rank)
    if repeats:
        warn(
            f"a token is listed again on {counted(len(repeats), 'line')}, from line {repeats[0]}. "
            "It takes its last rank, as in tiktoken."
        )
    ids.pop(b"", None)
    tokens = checked_tokens(ids, file, warn)
    return ByteBpe(tokens, every_split(tokens, ids), {}, pattern, ignore_merges=True), special


def every_split(tokens: list[bytes], ids: Mapping[bytes, int]) -> list[tuple[int, int]]:
    """tiktoken joins any two tokens that concatenate to a third, so every split is a merge."""
    lengths = sorted(set(map(len, ids)))
    return [
        (ids[token[:cut]], ids[token[cut:]])
        for token in tokens
        for cut in lengths[: bisect_left(lengths, len(token))]
        if token[:cut] in ids and token[cut:] in ids
    ]


def _stored_settings(file: Path | None) -> tuple[Pattern | None, dict[str, int]]:
    match file and read_object(file):
        case {"pat_str": str(regex), "special_tokens": dict(special)} if file:
            check_ids(special, file)
            return Pattern.named("none") if regex == _ANY_TEXT else Pattern.of_regex(regex), special
    return None, {}


def write(bpe: ByteBpe, folder: Path, warn: Warn) -> IdMap:
    """Write the ranks and tiktoken.json. Merged tokens take their ids in the order of merging."""
    ids, paths = bpe.ordinary_ids(), merge_paths(bpe)
    merged = sorted((t for t in paths if paths[t].parts == [t]), key=lambda t: paths[t].last_merge)
    unreachable = [token for token in paths if paths[token].parts != [token]]
    if bpe.ignore_merges and (joined := [t for t in unreachable if len(paths[t].parts) == 2]):
        raise NotByteBpe(f"tiktoken would make '{show_token(joined[0])}' where no merge does")
    pat_str = _total_regex(bpe.pattern)
    if unreachable and not bpe.ignore_merges:
        warn(
            f"{len(unreachable):,} tokens that no text encodes to, such as "
            f"id {ids[unreachable[0]]}, are left out, since tiktoken would use them."
        )
        for token in unreachable:
            del ids[token]
    ranks = ids | dict(zip(merged, sorted(ids[token] for token in merged), strict=True))
    id_map = {i: i for i in bpe.special_tokens.values()} | {ids[t]: ranks[t] for t in ids}
    in_order = sorted(ranks, key=ranks.__getitem__)
    lines = (b"%s %d\n" % (base64.b64encode(token), ranks[token]) for token in in_order)
    (folder / "tokenizer.tiktoken").write_bytes(b"".join(lines))
    special = {name: id_map[i] for name, i in bpe.special_tokens.items()}
    write_json(folder / TIKTOKEN_SETTINGS, {"pat_str": pat_str, "special_tokens": special})
    return id_map


def _total_regex(pattern: Pattern) -> str:
    """Return a regex that matches all text, since tiktoken drops what its regex does not match."""
    source = pattern.regex or _ANY_TEXT
    if pattern.name != "regex":
        return source
    try:
        empty = compile_regex(source).match("")
    except ValueError:
        raise NotByteBpe("its regex has syntax that only tokenizer.json knows") from None
    if empty or dialect_problem(source) or re.search(r"\\[1-9k]|\(\?P?<\w", source):
        raise NotByteBpe("its regex matches the empty text, or has anchors or named groups")
    return rf"(?:{source})|(?:(?!{source})[\s\S])+"
