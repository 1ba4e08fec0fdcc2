"""SentencePiece models, which sentencepiece itself encodes.

No tokenizer.json has the same ids on all text: Hugging Face `tokenizers` applies the model's
normalization rules a grapheme at a time, and so does not compose a Tamil vowel sign typed in two
parts. The converted file serves for the vocabulary, for decoding and for other tools, and the model
stays beside it. A "piece" is SentencePiece's word for a token.
"""

import base64
import re
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.config import TokenizerConfig
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded, HuggingFaceEncoder
from corpus_pipeline.tokenizer.metaspace import any_of, decoder, isolating, normalizer, replace_step
from corpus_pipeline.tokenizer.spec import Spec, added_token, new_spec

try:
    import sentencepiece
    from google.protobuf.message import DecodeError
    from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec
except ImportError:
    raise InputError(
        "a SentencePiece model needs an extra: pip install 'corpus-pipeline[sentencepiece]'"
    ) from None

Piece = ModelProto.SentencePiece


class SentencePieceEncoder(HuggingFaceEncoder):
    """A model does not say what goes around a document, so `add_special_tokens` adds nothing."""

    def __init__(self, spec: Spec, name: str, model: bytes, *, match_special_tokens: bool) -> None:
        super().__init__(spec, name)
        self._model, self._processor = model, _processor(model, name)
        matched = [e for e in spec["added_tokens"] if match_special_tokens or not e["special"]]
        self._special_ids = {entry["content"]: entry["id"] for entry in matched}
        self._special = re.compile(f"({any_of(list(self._special_ids))})")

    def encode_string(self, text: str) -> list[int]:
        text.encode()  # sentencepiece's own error for a surrogate does not say what is wrong
        return self._encode_around_special_tokens(text)

    def boundary_table(self, spec: Spec, match_special_tokens: bool) -> NDArray[np.uint8]:
        """Describe what sentencepiece does at a boundary, in the terms of tokenizer.json."""
        from corpus_pipeline.tokenizer.encoders.safe_boundaries import SEPARATORS, boundary_table

        model, steps = ModelProto.FromString(self._model), [replace_step("String", " ", "▁")]
        rules: dict[str, str] = {}
        if model.normalizer_spec.precompiled_charsmap and spec["model"]["type"] == "BPE":
            if not hasattr(sentencepiece.SentencePieceNormalizer, "Decompile"):  # 0.2.1 or older
                return np.zeros(1 << 16, np.uint8)
            rules = dict(sentencepiece.SentencePieceNormalizer(model_proto=self._model).Decompile())
        steps[:0] = [replace_step("String", s, rules[s]) for s in SEPARATORS if s in rules]
        # It applies the longest rule that matches, keeps user-defined pieces from the rules, and
        # splits an unused piece by how it last merged it anywhere in the text.
        whole = [piece.piece for piece in model.pieces if piece.type == Piece.USER_DEFINED]
        spanning = "".join(text for text in [*rules, *(whole if rules else [])] if len(text) > 1)
        if set(spanning) & set(SEPARATORS) or any(p.type == Piece.UNUSED for p in model.pieces):
            return np.zeros(1 << 16, np.uint8)
        like = {
            "normalizer": {"type": "Sequence", "normalizers": steps},
            "pre_tokenizer": None,
            "model": spec["model"] | {"ignore_merges": False},
        }
        return boundary_table(spec | like, match_special_tokens, "".join(key[-1] for key in rules))

    def _encode(self, documents: list[str]) -> Encoded:
        if self._special_ids:
            lists = [self._encode_around_special_tokens(document) for document in documents]
        else:
            lists = self._processor.encode(documents)
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        return np.fromiter(chain(*lists), np.uint32, int(lengths.sum())), lengths

    def _encode_around_special_tokens(self, document: str) -> list[int]:
        ids: list[int] = []
        parts = self._special.split(document) if self._special_ids else [document]
        for index, part in enumerate(parts):
            ids += [self._special_ids[part]] if index % 2 else self._processor.encode(part)
        return ids


def _processor(model: bytes, file: Path | str) -> Any:
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=model)
    except (RuntimeError, ValueError, OSError):
        raise _damaged(file) from None


def _damaged(file: Path | str) -> InputError:
    return InputError(f"{file}: this SentencePiece model is cut off or damaged. Get it again.")


def read_sentencepiece(file: Path) -> Bundle:
    processor = _processor(file.read_bytes(), file)
    try:
        model = ModelProto.FromString(file.read_bytes())
    except DecodeError:
        raise _damaged(file) from None
    # A file that is cut between two pieces still parses. The normalisation rules come last.
    if not model.HasField("normalizer_spec"):
        raise _damaged(file)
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
    return new_spec(
        added_tokens=[
            added_token(p.piece, i) for i, p in enumerate(model.pieces) if p.type in special
        ],
        normalizer=_normalizer(model.normalizer_spec),
        pre_tokenizer=isolating(whole),
        decoder=decoder(model.normalizer_spec.add_dummy_prefix),
        model=_model(model, unknown_id, ignore_merges=bool(whole)),
    )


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
