"""What a vocabulary is spent on, and what is wrong with it. It needs no corpus."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import regex

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_alphabet import BYTE_ORDER, UTF8_BYTES, to_byte_level
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.config import read_config, usual_roles
from corpus_pipeline.tokenizer.encoders.encoder import Encoder, open_encoder
from corpus_pipeline.tokenizer.encoders.huggingface import HuggingFaceEncoder
from corpus_pipeline.tokenizer.merge_paths import merge_paths
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES
from corpus_pipeline.tokenizer.spec import Spec, merge_pairs, new_spec, read_spec
from corpus_pipeline.tokenizer.vocabulary import Vocabulary

NUMBER = "1234567"
# A token that continues a word, or that is whitespace, occurs only beside something else.
_BEFORE = ("", " ", "q", "0", "ж", "ω", "क", "的", ".", "\n")
_AFTER = ("", "q", " q", "\U00010330")
# The scripts whose characters' names need not start with the script's.
_USUAL_SCRIPTS = ("Common", "Inherited", "Latin", "Han", "Hangul", "Katakana", "Greek", "Arabic")


def audit(file: Path) -> dict[str, Any]:
    """Return JSON values. Added tokens and the unknown token are left out of every count."""
    spec, encoder = read_spec(file), open_encoder(file)
    vocabulary = encoder.vocabulary
    skipped = {*vocabulary.added_ids, vocabulary.unknown_id}
    ids = (i for i in range(vocabulary.size) if i not in skipped and vocabulary.piece(i))
    tokens = {i: vocabulary.token_bytes(i) for i in ids}
    fallback = _fallback_bytes(spec, vocabulary)
    tokens = {i: token for i, token in tokens.items() if i not in fallback}
    texts = {i: token.decode(errors="ignore") for i, token in tokens.items()}
    partial = {i: token for i, token in tokens.items() if texts[i].encode() != token}
    whole = {i: text for i, text in texts.items() if i not in partial}
    unreachable = [*_never_encoded(encoder, whole), *_never_merged(spec, vocabulary, partial)]
    scripts = Counter(_token_script(text, i in partial) for i, text in texts.items())
    scripts += Counter(Bytes=len(fallback))
    longest = max((len(t.strip()) for t in tokens.values() if t.strip().isdigit()), default=0)
    special = set(map(vocabulary.piece, vocabulary.special_ids))
    roles = read_config(file).roles or usual_roles(special)
    return {
        "tokens_by_script": dict(scripts.most_common()),
        "missing_bytes": _missing_bytes(spec, vocabulary),
        "unreachable_tokens": [{"id": i, "token": vocabulary.show(i)} for i in sorted(unreachable)],
        "partial_character_tokens": sum(len(token) > 1 for token in partial.values()),
        "digits": {
            "rule": "single digits" if longest == 1 else _digit_rule(spec, str(file)),
            "longest_token": longest,
            "example": list(map(vocabulary.show, encoder.encode_string(NUMBER))),
        },
        "roles": {
            role.removesuffix("_token"): {"id": vocabulary.id_of(token), "token": token}
            for role, token in roles.items()
        },
    }


def _fallback_bytes(spec: Spec, vocabulary: Vocabulary) -> set[int]:
    """A model keeps all 256, though one whose character has a token of its own is never used."""
    names = BYTE_NAMES if spec["model"].get("byte_fallback") else []
    return {i for i in map(vocabulary.id_of, names) if i is not None}


def _token_script(text: str, is_partial: bool) -> str:
    """Digits, punctuation and shared marks count only for a token that has nothing else."""
    scripts = set(map(_script, text)) - {"Common", "Inherited"}
    if len(scripts) > 1:
        return "Mixed"
    return scripts.pop() if scripts else "Bytes" if is_partial else "Common"


@cache
def _script(character: str) -> str:
    """`regex` can test for a script but not name one, so the character's name suggests some."""
    words = unicodedata.name(character, "").title().replace("-", " ").split()
    for name in (*("_".join(words[:n]) for n in (1, 2, 3)), *_USUAL_SCRIPTS, *words):
        if (pattern := _script_pattern(name)) and pattern.match(character):
            return name
    return "Unknown"


@cache
def _script_pattern(name: str) -> "regex.Pattern[str] | None":
    try:
        return regex.compile(rf"\p{{Script={name}}}") if name else None
    except (regex.error, OverflowError):  # it reads "Infinity" as a number
        return None


def _missing_bytes(spec: Spec, vocabulary: Vocabulary) -> list[int] | None:
    """Return the bytes of valid UTF-8 that have no token, or None if no token is a byte."""
    if not vocabulary.byte_level and not spec["model"].get("byte_fallback"):
        return None
    tokens = set(map(vocabulary.token_bytes, range(vocabulary.size)))
    return [byte for byte in UTF8_BYTES if bytes([byte]) not in tokens]


def _never_encoded(encoder: Encoder, texts: Mapping[int, str]) -> list[int]:
    """Return the tokens that do not come out when their own text is encoded, in any context."""
    left = np.array(list(texts), np.int64)
    for after in _AFTER:
        for before in _BEFORE:
            probes = Texts.of(before + texts[i] + after for i in left.tolist())
            left = left[encoder.count(probes)[left] == 0]
    return list(left.tolist())


def _never_merged(spec: Spec, vocabulary: Vocabulary, partial: Mapping[int, bytes]) -> list[int]:
    """Parts of characters cannot be encoded alone, so follow the merges on their bytes."""
    model, paths = spec["model"], {}
    affixes = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    if vocabulary.byte_level and model["type"] == "BPE" and not affixes:
        merges = [(model["vocab"][a], model["vocab"][b]) for a, b in merge_pairs(model)]
        tokens = list(map(vocabulary.token_bytes, range(vocabulary.size)))
        paths = merge_paths(ByteBpe(tokens, merges, {}, Pattern.named("none")))
    return [i for i, token in partial.items() if token in paths and len(paths[token].parts) > 1]


def _digit_rule(spec: Spec, name: str) -> str:
    """See how the pre-tokenizer splits a number, with a model that takes any part of it whole."""
    parts = [NUMBER[start:end] for start, end in combinations(range(len(NUMBER) + 1), 2)]
    names = [*to_byte_level(BYTE_ORDER), "▁", *(s + p for s in ("", "Ġ", "▁") for p in parts)]
    names = list(dict.fromkeys(names))
    vocab = {name: i for i, name in enumerate(names)}
    model = {"type": "BPE", "vocab": vocab, "merges": [], "ignore_merges": True}
    probe = new_spec(added_tokens=[], pre_tokenizer=spec["pre_tokenizer"], model=model)
    words = (names[i].strip("Ġ▁") for i in HuggingFaceEncoder(probe, name).encode_string(NUMBER))
    sizes = [len(word) for word in words if word]
    if len(sizes) < 2:
        return "not split"
    if max(sizes) == 1:
        return "single digits"
    return f"groups of {max(sizes)} from the {'left' if sizes[0] == max(sizes) else 'right'}"
