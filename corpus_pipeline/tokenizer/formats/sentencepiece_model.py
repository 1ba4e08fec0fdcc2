"""SentencePiece models, which sentencepiece itself encodes.

No tokenizer.json has the same ids on all text: Hugging Face `tokenizers` applies the model's
normalization rules a grapheme at a time, and so does not compose a Tamil vowel sign typed in two
parts. The converted file serves for the vocabulary, for decoding and for other tools, and the model
stays beside it. A "piece" is SentencePiece's word for a token.
"""

import base64
from pathlib import Path
from typing import Any

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.config import TokenizerConfig
from corpus_pipeline.tokenizer.metaspace import decoder, isolating, normalizer, replace_step
from corpus_pipeline.tokenizer.model_proto import (
    DecodeError,
    ModelProto,
    Piece,
    TrainerSpec,
    damaged,
    open_processor,
)
from corpus_pipeline.tokenizer.plain_names import unigram_with_names_plain
from corpus_pipeline.tokenizer.spec import Spec, added_token, new_spec


def read_sentencepiece(file: Path) -> Bundle:
    processor = open_processor(file.read_bytes(), file)
    try:
        model = ModelProto.FromString(file.read_bytes())
    except DecodeError:
        raise damaged(file) from None
    # A file that is cut between two pieces still parses. The normalisation rules come last.
    if not model.HasField("normalizer_spec"):
        raise damaged(file)
    if problem := _unsupported(model):
        raise InputError(f"{file}: this SentencePiece model {problem}, which is not supported.")
    spec = _to_spec(model, processor.unk_id())
    ids = {role: getattr(processor, f"{role}_id")() for role in ("bos", "eos", "unk", "pad")}
    roles = {f"{role}_token": model.pieces[i].piece for role, i in ids.items() if i >= 0}
    return Bundle(spec, TokenizerConfig(roles), file.read_bytes())


def _unsupported(model: Any) -> str | None:
    if model.trainer_spec.model_type not in (TrainerSpec.UNIGRAM, TrainerSpec.BPE):
        return f"is of the type {TrainerSpec.ModelType.Name(model.trainer_spec.model_type).lower()}"
    if model.trainer_spec.treat_whitespace_as_suffix:
        return "sets treat_whitespace_as_suffix"
    return None if model.normalizer_spec.escape_whitespaces else "turns escape_whitespaces off"


def _to_spec(model: Any, unknown_id: int) -> Spec:
    special = (Piece.CONTROL, Piece.UNKNOWN)
    whole = [piece.piece for piece in model.pieces if piece.type == Piece.USER_DEFINED]
    spec = new_spec(
        added_tokens=[
            added_token(p.piece, i) for i, p in enumerate(model.pieces) if p.type in special
        ],
        normalizer=_normalizer(model.normalizer_spec),
        pre_tokenizer=isolating(whole),
        decoder=decoder(model.normalizer_spec.add_dummy_prefix),
        model=_model(model, unknown_id, ignore_merges=bool(whole)),
    )
    return unigram_with_names_plain(spec) if spec["model"]["type"] == "Unigram" else spec


def _normalizer(rules: Any) -> dict[str, Any]:
    found: list[dict[str, Any]] = []
    if rules.precompiled_charsmap:
        table = base64.b64encode(rules.precompiled_charsmap).decode()
        found.append({"type": "Precompiled", "precompiled_charsmap": table})
    if rules.remove_extra_whitespaces:
        found += [replace_step("Regex", " {2,}", " "), replace_step("Regex", r"\A | \z", "")]
    return normalizer(found, rules.add_dummy_prefix)


def _model(model: Any, unknown_id: int, *, ignore_merges: bool) -> dict[str, Any]:
    byte_fallback = model.trainer_spec.byte_fallback
    if model.trainer_spec.model_type == TrainerSpec.UNIGRAM:
        scored = [[piece.piece, piece.score] for piece in model.pieces]
        return {
            "type": "Unigram",
            "unk_id": unknown_id,
            "vocab": scored,
            "byte_fallback": byte_fallback,
        }
    scores = {piece.piece: piece.score for piece in model.pieces if piece.type == Piece.NORMAL}
    merges = [
        [piece[:cut], piece[cut:]]
        for piece in sorted(scores, key=lambda piece: -scores[piece])
        for cut in range(1, len(piece))
        if piece[:cut] in scores and piece[cut:] in scores
    ]
    return {
        "type": "BPE",
        "unk_token": model.pieces[unknown_id].piece,
        "fuse_unk": True,
        "byte_fallback": byte_fallback,
        "ignore_merges": ignore_merges,
        "vocab": {piece.piece: i for i, piece in enumerate(model.pieces)},
        "merges": merges,
    }
