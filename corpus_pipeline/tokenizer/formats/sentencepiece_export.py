"""Export a tokenizer as a SentencePiece model."""

from dataclasses import replace
from pathlib import Path

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.character_bpe import CharacterBpe, editable
from corpus_pipeline.tokenizer.common import Warn
from corpus_pipeline.tokenizer.merge_paths import merge_paths
from corpus_pipeline.tokenizer.metaspace import (
    BYTE_NAMES,
    SPACE,
    other_steps,
    prefix_of,
    whole_pieces,
)
from corpus_pipeline.tokenizer.model_proto import (
    ModelProto,
    TrainerSpec,
    open_processor,
    updated_model,
)
from corpus_pipeline.tokenizer.spec import Spec, all_ids, steps
from corpus_pipeline.tokenizer.vocabulary import show_token

MODEL_FILE = "tokenizer.model"


def write(bundle: Bundle, folder: Path, warn: Warn) -> None:
    """Write tokenizer.model. Raises NotByteBpe if it would encode differently."""
    for entry in bundle.spec["added_tokens"]:
        if " " in entry["content"] and not entry["special"]:  # a model sees only `▁`
            raise NotByteBpe(f"its added token {entry['content']!r} has a space inside it")
    if bundle.sentencepiece:
        model = updated_model(bundle.sentencepiece, bundle.spec, bundle.config.roles)
    else:
        model = _new_model(bundle, warn)
    try:
        open_processor(model, MODEL_FILE)
    except InputError:
        raise NotByteBpe(
            "sentencepiece refuses it, as it does a token with NUL or of many kilobytes, or an "
            "incomplete set of bytes"
        ) from None
    (folder / MODEL_FILE).write_bytes(model)


def _new_model(bundle: Bundle, warn: Warn) -> bytes:
    if not isinstance(bpe := editable(bundle), CharacterBpe):
        raise NotByteBpe("it works on bytes, not on characters")
    spec, prefix = bundle.spec, prefix_of(bundle.spec)
    _check_steps(spec)
    _check_tokens(spec)
    paths = merge_paths(bpe)
    unmerged = {bpe.tokens[i] for i in [*bpe.special_tokens.values(), *bpe.unmerged_ids()]}
    if joined := [t for t, path in paths.items() if len(path.parts) == 2 and t not in unmerged]:
        raise NotByteBpe(f"sentencepiece would make '{show_token(joined[0])}' where no merge does")
    if prefix in ("first", "always"):
        warn(
            "a SentencePiece model puts a prefix space before any text, and this tokenizer.json "
            "does not. So text that begins with a space, or holds an added token, can get other "
            "ids. All other text gets the same."
        )
    used = sorted(path.last_merge for path in paths.values() if len(path.parts) == 1)
    bpe = replace(bpe, merges=[bpe.merges[position] for position in used])
    # Plain text can give a special token such as CodeLlama's `▁<PRE>`, but never a control piece.
    ranked, plain = bpe.to_spec(), {*bpe.ordinary_ids().values()} & {*bpe.special_tokens.values()}
    ranked["added_tokens"] = [entry for entry in ranked["added_tokens"] if entry["id"] not in plain]
    empty = ModelProto()
    empty.trainer_spec.model_type = TrainerSpec.BPE
    empty.trainer_spec.byte_fallback = bool(spec["model"].get("byte_fallback"))
    empty.trainer_spec.unk_piece = spec["model"]["unk_token"]
    empty.normalizer_spec.name = "identity"
    empty.normalizer_spec.add_dummy_prefix = prefix != "never"
    empty.normalizer_spec.remove_extra_whitespaces = False
    return updated_model(empty.SerializeToString(), _with_every_byte(ranked), bundle.config.roles)


def _with_every_byte(spec: Spec) -> Spec:
    """A model needs all 256 bytes. Where Gemma 2's tab stands in for its byte, it becomes that.

    The ids stay, since sentencepiece also merges a character that has no piece.
    """
    model, vocab = spec["model"], dict(spec["model"]["vocab"])
    matched = {*whole_pieces(spec), *(entry["content"] for entry in spec["added_tokens"])}
    for byte, name in enumerate(BYTE_NAMES[:128] if model.get("byte_fallback") else []):
        if name not in vocab and chr(byte) in vocab and chr(byte) not in matched:
            vocab[name] = vocab.pop(chr(byte))
    return spec | {"model": model | {"vocab": vocab}}


def _check_steps(spec: Spec) -> None:
    for step in steps(spec["normalizer"]):
        if SPACE not in (step.get("prepend"), step.get("content")):
            raise NotByteBpe(f"it rewrites text with {step['type']}")
    for step in other_steps(spec):
        # Gemma splits at spaces after the last one has become `▁`.
        idle = step.get("pattern") == {"String": " "} and spec["normalizer"]
        if not idle and (step["type"] != "Metaspace" or step.get("split", True)):
            raise NotByteBpe(f"its pre-tokenizer splits text with {step['type']}")


def _check_tokens(spec: Spec) -> None:
    if len(ids := all_ids(spec)) != max(ids.values()) + 1:
        raise NotByteBpe("some of its ids have no token")
    if spec["model"].get("unk_token") not in ids:
        raise NotByteBpe("it has no unknown token")
    for entry in (entry for entry in spec["added_tokens"] if not entry["special"]):
        name = entry["content"]
        if entry["lstrip"] or entry["rstrip"] or entry["single_word"]:
            raise NotByteBpe(f"its added token {name!r} takes in the spaces around it")
        if prefix_of(spec) == "prepend":
            raise NotByteBpe(f"it puts a prefix space beside the added token {name!r}")
