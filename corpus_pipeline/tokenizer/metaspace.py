"""The steps of a tokenizer.json that act as SentencePiece does: `▁` for a space, and whole pieces.

A prefix space is written in one of two ways. The normalizer `Prepend` adds it to any text, as
sentencepiece does, but also after each added token. The pre-tokenizer `Metaspace` can add it at the
start alone, but not to a text that begins with a space, which then decodes without that space.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from corpus_pipeline.tokenizer.json_v2 import split_step
from corpus_pipeline.tokenizer.spec import Spec, all_ids, steps

Step = dict[str, Any]
# "prepend" stands for the normalizer. The others are the schemes of the pre-tokenizer.
Prefix = Literal["prepend", "always", "first", "never"]

SPACE, UNKNOWN = "▁", "<unk>"
BYTE_NAMES = [f"<0x{byte:02X}>" for byte in range(256)]


def replace_step(kind: str, pattern: str, content: str) -> Step:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def normalizer(earlier: Sequence[Step], prefix: bool) -> Step:
    """Return a normalizer that runs the earlier steps, and then writes each space as `▁`."""
    prepend = [{"type": "Prepend", "prepend": SPACE}] if prefix else []
    last = replace_step("String", " ", SPACE)
    return {"type": "Sequence", "normalizers": [*earlier, *prepend, last]}


def decoder(prefix: bool) -> Step:
    strip = [{"type": "Strip", "content": " ", "start": 1, "stop": 0}] if prefix else []
    join = [replace_step("String", SPACE, " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
    return {"type": "Sequence", "decoders": [*join, *strip]}


def prefix_of(spec: Spec) -> Prefix | None:
    """Return how a tokenizer adds its prefix space, or None if it does not write spaces as `▁`."""
    found = [*steps(spec.get("normalizer")), *steps(spec.get("pre_tokenizer"))]
    if any(step.get("prepend") == SPACE for step in found):
        return "prepend"
    for step in found:
        if step.get("replacement") == SPACE:
            older: Prefix = "always" if step.get("add_prefix_space", True) else "never"
            scheme: Prefix = step.get("prepend_scheme", older)
            return scheme
    return "never" if any(step.get("content") == SPACE for step in found) else None


def any_of(strings: Iterable[str]) -> str:
    """Return a regex, valid in any dialect, that matches the longest of the strings."""
    escaped = (re.sub(r"[][\\.^$|?*+(){}]", r"\\\g<0>", s) for s in sorted(strings, key=len))
    return "|".join(reversed(list(escaped)))


def isolating(pieces: Sequence[str], starts_of_names: str = "") -> Step | None:
    """Return the pre-tokenizer that makes each of these pieces a pre-token of its own.

    `starts_of_names` is the regex of `plain_names`, for what it then splits off a pre-token.
    """
    first = split_step({"Regex": any_of(pieces)}, "Isolated") if pieces else None
    if not starts_of_names:
        return first
    second = split_step({"Regex": rf"\A(?:{starts_of_names})"}, "Isolated")
    return {"type": "Sequence", "pretokenizers": [first, second]}


def whole_pieces(spec: Spec) -> list[str]:
    """Return the pieces that `isolating` was given: what SentencePiece calls user-defined."""
    found = spec.get("pre_tokenizer")
    first, second, *_ = [*(s.get("pattern", {}).get("Regex", "") for s in steps(found)), "", ""]
    alternatives = re.findall(r"(?s)(?:\\.|[^|])+", first)
    pieces = [re.sub(r"\\(.)", r"\1", text) for text in reversed(alternatives)]
    names = re.fullmatch(r"(?s)\\A\(\?:(\(\?=.*\})\)", second)
    return pieces if isolating(pieces, names[1] if names else "") == found else []


def with_whole_pieces(spec: Spec, names: Sequence[str]) -> Spec:
    """Add tokens that are matched in any text, and that get no prefix space after them.

    They follow the highest id, so the added tokens before them join the model's vocabulary too.
    """
    pieces, ids = [name.replace(" ", SPACE) for name in names], all_ids(spec)
    new = [piece for piece in dict.fromkeys(pieces) if piece not in ids]
    ids |= {piece: i for i, piece in enumerate(new, max(ids.values()) + 1)}
    model = spec["model"]
    if model["type"] == "BPE":
        model = model | {"vocab": ids, "ignore_merges": True}
    else:  # 0 is the best score that a Unigram piece can have
        later = sorted((i, name) for name, i in ids.items() if i >= len(model["vocab"]))
        model = model | {"vocab": [*model["vocab"], *([name, 0.0] for _, name in later)]}
    whole = list(dict.fromkeys([*whole_pieces(spec), *pieces]))
    return spec | {"pre_tokenizer": isolating(whole), "model": model}
