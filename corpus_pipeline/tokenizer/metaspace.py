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
# The regexes of `plain_names`, for BPE and for Unigram.
_FOR_NAMES = re.compile(r"(?s)\\A\(\?:\(\?=.*\}\)|.*\(\?=\(\?:.*\)\)")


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


def isolating(pieces: Sequence[str], for_names: Step | None = None) -> Step | None:
    """Return the pre-tokenizer that makes each of these pieces a pre-token of its own.

    `for_names` is the step of `plain_names`, which follows.
    """
    first = split_step({"Regex": any_of(pieces)}, "Isolated") if pieces else None
    if first and for_names:
        return {"type": "Sequence", "pretokenizers": [first, for_names]}
    return first or for_names


def whole_pieces(spec: Spec) -> list[str]:
    """Return the pieces that `isolating` was given: what SentencePiece calls user-defined."""
    found = _without_step_for_names(spec)
    alternatives = re.findall(r"(?s)(?:\\.|[^|])+", _regex_of(found[0])) if found else []
    pieces = [re.sub(r"\\(.)", r"\1", text) for text in reversed(alternatives)]
    return pieces if [isolating(pieces)] == found else []


def other_steps(spec: Spec) -> list[Step]:
    """Return the steps of a pre-tokenizer that `isolating` did not make."""
    return [] if whole_pieces(spec) else _without_step_for_names(spec)


def _without_step_for_names(spec: Spec) -> list[Step]:
    found = steps(spec.get("pre_tokenizer"))
    return found[:-1] if found and _FOR_NAMES.fullmatch(_regex_of(found[-1])) else found


def _regex_of(step: Step) -> str:
    return str(step.get("pattern", {}).get("Regex", ""))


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
