"""The adapter to sentencepiece, which is the authority on the ids of its own `.model` files."""

import re
from itertools import chain

import numpy as np

from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded, HuggingFaceEncoder
from corpus_pipeline.tokenizer.encoders.template import Template
from corpus_pipeline.tokenizer.metaspace import any_of, isolating, normalizer
from corpus_pipeline.tokenizer.model_proto import ModelProto, Piece, TrainerSpec, open_processor
from corpus_pipeline.tokenizer.spec import Spec, added_token


class SentencePieceEncoder(HuggingFaceEncoder):
    """`spec` is the converted model. It decodes, and says what is added to the model's tokens."""

    def __init__(
        self,
        spec: Spec,
        name: str,
        model: bytes,
        *,
        match_special_tokens: bool,
        add_special_tokens: bool,
    ) -> None:
        super().__init__(spec, name, add_special_tokens=add_special_tokens)
        self._processor = open_processor(model, name)
        self._template = Template.of(spec["post_processor"] if add_special_tokens else None)
        self._added_ids = _matched_ids(spec, match_special_tokens)
        self._added = re.compile(f"({any_of(self._added_ids)})")

    def encode_string(self, text: str) -> list[int]:
        text.encode()  # sentencepiece's own error for a surrogate does not say what is wrong
        return [*self._template.before, *self._around_added_tokens(text), *self._template.after]

    def _encode(self, documents: list[str]) -> Encoded:
        if self._added_ids:
            lists = list(map(self._around_added_tokens, documents))
        else:
            lists = self._processor.encode(documents)
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        encoded = np.fromiter(chain(*lists), np.uint32, int(lengths.sum())), lengths
        return self._template.around(encoded) if self._options["add_special_tokens"] else encoded

    def _around_added_tokens(self, document: str) -> list[int]:
        ids: list[int] = []
        for index, part in enumerate(
            self._added.split(document) if self._added_ids else [document]
        ):
            ids += [self._added_ids[part]] if index % 2 else self._processor.encode(part)
        return ids


def _matched_ids(spec: Spec, match_special_tokens: bool) -> dict[str, int]:
    matched = (t for t in spec["added_tokens"] if match_special_tokens or not t["special"])
    return {token["content"]: token["id"] for token in matched}


def spec_for_compiling(spec: Spec, serialized: bytes, match_special_tokens: bool) -> Spec:
    """Describe what `SentencePieceEncoder` does, for the compiled encoder, or raise NotByteBpe.

    sentencepiece joins any two neighbours that spell a piece: the best score first, and of equal
    scores the leftmost. A tokenizer.json cannot say that, so the model here also has `ranks`.
    """
    model = ModelProto.FromString(serialized)
    rules, pieces = model.normalizer_spec, [(p.piece, p.type, p.score) for p in model.pieces]
    if model.trainer_spec.model_type != TrainerSpec.BPE:
        raise NotByteBpe("a Unigram model's scores round differently in a word and in a document")
    if rules.precompiled_charsmap or rules.remove_extra_whitespaces:
        raise NotByteBpe("it has normalization rules")
    scores = {piece: score for piece, kind, score in pieces if kind == Piece.NORMAL}
    usable = (Piece.NORMAL, Piece.USER_DEFINED, Piece.BYTE)
    vocab = {piece: i for i, (piece, kind, _) in enumerate(pieces) if kind in usable}
    if any(kind == Piece.UNUSED or len(p) == 1 for p, kind, _ in pieces if kind not in usable):
        raise NotByteBpe("it has unused pieces, or a control piece of one character")
    if not vocab.keys() >= set("".join(scores)):
        raise NotByteBpe("one of its pieces has a character that is not a piece")
    merges = [
        (piece[:cut], piece[cut:])
        for piece in scores
        for cut in range(1, len(piece))
        if piece[:cut] in scores and piece[cut:] in scores
    ]
    ranks = np.unique([-scores[left + right] for left, right in merges], return_inverse=True)[1]
    whole = [piece for piece, kind, _ in pieces if kind == Piece.USER_DEFINED]
    added = _matched_ids(spec, match_special_tokens).items()
    return spec | {
        "added_tokens": [added_token(name, i, special=False) for name, i in added],
        "normalizer": normalizer([], rules.add_dummy_prefix),
        "pre_tokenizer": isolating(whole),
        "model": {
            "type": "BPE",
            "vocab": vocab,
            "merges": merges,
            "ranks": ranks,
            "byte_fallback": model.trainer_spec.byte_fallback,
        },
    }
