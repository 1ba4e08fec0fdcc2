"""Write SentencePiece models: an export, or a loaded model after its vocabulary was edited.

A model holds no merges. Its encoder joins any two neighbours that spell a piece, best score first.
Scores that fall in the order of the merges give the same ids, for the reason in `merge_paths`.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.character_bpe import CharacterBpe, editable
from corpus_pipeline.tokenizer.encoders.sentencepiece import Piece
from corpus_pipeline.tokenizer.formats.common import Warn
from corpus_pipeline.tokenizer.merge_paths import merge_paths
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES, SPACE, prefix_of, whole_pieces
from corpus_pipeline.tokenizer.spec import Spec, all_ids, merge_pairs, steps
from corpus_pipeline.tokenizer.vocabulary import show_token

# isort: split
# The import above names the extra if sentencepiece is missing.
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

MODEL_FILE = "tokenizer.model"


def write(bundle: Bundle, folder: Path, warn: Warn) -> None:
    """Write tokenizer.model. Raises NotByteBpe if it would encode differently."""
    if bundle.sentencepiece:
        model = updated_model(bundle.sentencepiece, bundle.spec, bundle.config.roles)
    else:
        model = _new_model(bundle, warn)
    try:
        SentencePieceProcessor(model_proto=model)
    except (RuntimeError, ValueError, OSError) as error:
        raise NotByteBpe(f"sentencepiece refuses it ({str(error).strip().rstrip('.')})") from None
    (folder / MODEL_FILE).write_bytes(model)


def updated_model(original: bytes, spec: Spec, roles: Mapping[str, str]) -> bytes:
    """Return the model with the spec's tokens. Old pieces keep their scores; new ones rank last."""
    old, model = ModelProto.FromString(original), ModelProto()
    for part in ("trainer_spec", "normalizer_spec", "denormalizer_spec"):
        if old.HasField(part):
            getattr(model, part).CopyFrom(getattr(old, part))
    ids, known = all_ids(spec), {piece.piece: piece for piece in old.pieces}
    if len(ids) != max(ids.values()) + 1:
        raise NotByteBpe("some of its ids have no token")
    scores, types = _new_scores(spec, known), _types(spec)
    for name in sorted(ids, key=ids.__getitem__):
        if name in known and types.get(name) != Piece.USER_DEFINED:
            model.pieces.append(known[name])
        else:
            model.pieces.add(piece=name, score=scores.get(name, 0), type=types.get(name))
    model.trainer_spec.vocab_size = len(ids)
    model.trainer_spec.unk_id = next(i for i, p in enumerate(model.pieces) if p.type == p.UNKNOWN)
    for role in ("bos", "eos", "pad"):
        setattr(model.trainer_spec, f"{role}_id", ids.get(roles.get(f"{role}_token", ""), -1))
        if name := roles.get(f"{role}_token", ""):
            setattr(model.trainer_spec, f"{role}_piece", name)
    serialized: bytes = model.SerializeToString(deterministic=True)
    return serialized


def _new_scores(spec: Spec, known: Mapping[str, Any]) -> dict[str, float]:
    """Rank new pieces by their first merge, and then the ordinary ones that no merge makes."""
    model = spec["model"]
    if model["type"] != "BPE":
        return {}
    made, types = (left + right for left, right in merge_pairs(model)), _types(spec)
    ranked = dict.fromkeys([*made, *model["vocab"]])
    new = [name for name in ranked if name not in known and name not in types]
    lowest = min((piece.score for piece in known.values()), default=0.0)
    # A score has 32 bits, so those next to the -1e9 of Llama 2's white space are far apart.
    step = max(1.0, float(np.spacing(np.float32(2 * abs(lowest)))))
    return {name: lowest - step * place for place, name in enumerate(new, 1)}


def _types(spec: Spec) -> dict[str, int]:
    """Return the type of each piece that is not a normal one."""
    model = spec["model"]
    types = dict.fromkeys(whole_pieces(spec), Piece.USER_DEFINED)
    for entry in spec["added_tokens"]:
        if entry["special"]:
            types[entry["content"]] = Piece.CONTROL
        elif entry["normalized"] or SPACE not in entry["content"]:  # or it never matches spaces
            types[entry["content"]] = Piece.USER_DEFINED
    if model.get("byte_fallback"):
        types |= dict.fromkeys(BYTE_NAMES, Piece.BYTE)
    return types | {model.get("unk_token") or "": Piece.UNKNOWN}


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
            "sentencepiece puts a prefix space before any text, but this tokenizer.json puts none "
            "before a space or an added token. Text that begins with one of those gets other ids, "
            "as does text with an added token inside under legacy: true."
        )
    used = sorted(path.last_merge for path in paths.values() if len(path.parts) == 1)
    ranked = replace(bpe, merges=[bpe.merges[position] for position in used]).to_spec()
    empty = ModelProto()
    empty.trainer_spec.model_type = TrainerSpec.BPE
    empty.trainer_spec.byte_fallback = bool(spec["model"].get("byte_fallback"))
    empty.trainer_spec.unk_piece = spec["model"]["unk_token"]
    empty.normalizer_spec.name = "identity"
    empty.normalizer_spec.add_dummy_prefix = prefix != "never"
    empty.normalizer_spec.remove_extra_whitespaces = False
    return updated_model(empty.SerializeToString(), ranked, bundle.config.roles)


def _check_steps(spec: Spec) -> None:
    for step in steps(spec["normalizer"]):
        if SPACE not in (step.get("prepend"), step.get("content")):
            raise NotByteBpe(f"it rewrites text with {step['type']}")
    for step in [] if whole_pieces(spec) else steps(spec["pre_tokenizer"]):
        # Gemma splits at spaces after the last one has become `▁`.
        idle = step.get("pattern") == {"String": " "} and spec["normalizer"]
        if not idle and (step["type"] != "Metaspace" or step.get("split", True)):
            raise NotByteBpe(f"its pre-tokenizer splits text with {step['type']}")


def _check_tokens(spec: Spec) -> None:
    if spec["model"].get("unk_token") not in all_ids(spec):
        raise NotByteBpe("it has no unknown token")
    for entry in (entry for entry in spec["added_tokens"] if not entry["special"]):
        name = entry["content"]
        if entry["lstrip"] or entry["rstrip"] or entry["single_word"] or " " in name:
            raise NotByteBpe(f"its added token {name!r} takes in the spaces around or inside it")
        if prefix_of(spec) == "prepend":
            raise NotByteBpe(f"it puts a prefix space beside the added token {name!r}")
