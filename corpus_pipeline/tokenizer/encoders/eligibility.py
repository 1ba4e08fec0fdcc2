"""Which tokenizers the compiled encoder takes, and what it does to text before the merges."""

from collections.abc import Sequence
from typing import NamedTuple

from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe, check_model, normal_form, pattern_of
from corpus_pipeline.tokenizer.metaspace import SPACE, Prefix, prefix_of, replace_step, whole_pieces
from corpus_pipeline.tokenizer.spec import Spec, steps

# A kilobyte of trie for each byte, at worst.
MAX_ADDED_BYTES = 200_000


class TextSteps(NamedTuple):
    form: str | None  # nfc, nfd, nfkc or nfkd
    prefix: Prefix
    pattern: Pattern
    byte_level: bool = True
    # The rest is for BPE over characters.
    replaces_early: bool = False  # spaces become `▁` before normalized added tokens are matched
    splits_at_spaces: bool = False
    whole_pieces: Sequence[str] = ()  # each is one token wherever it stands


def text_steps(spec: Spec) -> TextSteps:
    """Raises NotByteBpe with the reason why the compiled encoder cannot run the tokenizer."""
    check_model(spec["model"])
    splitters = steps(spec["pre_tokenizer"])
    is_byte_level = any(step["type"] == "ByteLevel" for step in splitters)
    found = _byte_level_steps(spec) if is_byte_level else _character_steps(spec)
    matched = [*(token["content"] for token in spec["added_tokens"]), *found.whole_pieces]
    if len("".join(set(matched)).encode()) > MAX_ADDED_BYTES:
        raise NotByteBpe(f"its added tokens take over {MAX_ADDED_BYTES:,} bytes")
    return found


def _byte_level_steps(spec: Spec) -> TextSteps:
    match steps(spec["pre_tokenizer"]):
        case [{"type": "ByteLevel", "add_prefix_space": True} as only]:
            pattern = Pattern.named("gpt2" if only.get("use_regex", True) else "none")
            return TextSteps(normal_form(spec), "always", pattern)
    if (pattern := pattern_of(spec)).rules is None:
        raise NotByteBpe("its pattern is not one of the named ones")
    return TextSteps(normal_form(spec), "never", pattern)


def _character_steps(spec: Spec) -> TextSteps:
    model, normalizers = spec["model"], steps(spec["normalizer"])
    if (prefix := prefix_of(spec)) is None or not model.get("byte_fallback"):
        raise NotByteBpe(f"it has neither the byte-level alphabet nor {SPACE} with byte fallback")
    replaces_early = normalizers[-1:] == [replace_step("String", " ", SPACE)]
    if replaces_early:
        normalizers.pop()
        if normalizers[-1:] == [{"type": "Prepend", "prepend": SPACE}]:
            normalizers.pop()
    form = normal_form({"normalizer": {"type": "Sequence", "normalizers": normalizers}})
    found = TextSteps(form, prefix, Pattern.named("none"), False, replaces_early)
    # sentencepiece, whose models have `ranks`, takes its user-defined pieces whole.
    takes_whole = model.get("ignore_merges") or "ranks" in model
    match steps(spec["pre_tokenizer"]):
        case [] if replaces_early:
            return found
        case [{"type": "Split", "pattern": {"String": " "}, "invert": False}] if replaces_early:
            return found  # Gemma's, which finds no space any more
        case [{"type": "Split"}, *_] if replaces_early and takes_whole and whole_pieces(spec):
            pieces = [piece for piece in whole_pieces(spec) if " " not in piece]
            if model["vocab"].keys() >= set(pieces):
                return found._replace(whole_pieces=pieces)
        case [{"type": "Metaspace", "replacement": "▁"} as only] if not replaces_early:
            if not (takes_whole and only.get("split", True)):
                return found._replace(splits_at_spaces=only.get("split", True))
    raise NotByteBpe("its pre-tokenizer is not one of SentencePiece's")
