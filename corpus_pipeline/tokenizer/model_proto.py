"""The content of a SentencePiece `.model` file, and how it follows an edit of the vocabulary.

Only this module imports sentencepiece, which is an extra. A model holds no merges: its encoder
joins any two neighbours that spell a piece, best score first. Scores that fall in the order of the
merges give the same ids, for the reason in `merge_paths`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES, SPACE, whole_pieces
from corpus_pipeline.tokenizer.spec import Spec, all_ids, merge_pairs

try:
    import sentencepiece
    from google.protobuf import message
    from sentencepiece import sentencepiece_model_pb2 as schema
except ImportError:
    raise InputError(
        "a SentencePiece model needs an extra: pip install 'corpus-pipeline[sentencepiece]'"
    ) from None

ModelProto, TrainerSpec, DecodeError = schema.ModelProto, schema.TrainerSpec, message.DecodeError
Piece = ModelProto.SentencePiece


def open_processor(model: bytes, file: Path | str) -> Any:
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=model)
    except (RuntimeError, ValueError, OSError):
        raise damaged(file) from None


def damaged(file: Path | str) -> InputError:
    return InputError(f"{file}: this SentencePiece model is cut off or damaged. Get it again.")


def updated_model(original: bytes, spec: Spec, roles: Mapping[str, str]) -> bytes:
    """Return the model with the spec's tokens. Old pieces keep their scores; new ones rank last."""
    old, model = ModelProto.FromString(original), ModelProto()
    for part in ("trainer_spec", "normalizer_spec", "denormalizer_spec"):
        if old.HasField(part):
            getattr(model, part).CopyFrom(getattr(old, part))
    ids, known = all_ids(spec), {piece.piece: piece for piece in old.pieces}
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
