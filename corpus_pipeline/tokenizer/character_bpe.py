"""A SentencePiece-style BPE as plain data: merges over characters, with `▁` for a space."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer import metaspace
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_bpe import NORMAL_FORMS, ByteBpe, NotByteBpe, check_model
from corpus_pipeline.tokenizer.common import token_list
from corpus_pipeline.tokenizer.config import TokenizerConfig, usual_roles
from corpus_pipeline.tokenizer.editable_bpe import Bpe
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES, SPACE, UNKNOWN, prefix_of, whole_pieces
from corpus_pipeline.tokenizer.spec import Spec, all_ids, merge_pairs, new_spec, steps


@dataclass(frozen=True)
class CharacterBpe(Bpe):
    """In `tokens`, a space stands for `▁`, and a fallback byte holds its name, such as `<0x0A>`.

    Encoding merges over the whole text, so `pattern` and `normalize` only say how training counts.
    """

    frame: Spec = field(default_factory=dict)  # the spec, without its tokens and merges
    sentencepiece: bytes | None = None  # the model that it came from, and that follows its edits

    @classmethod
    def untrained(cls, special: Sequence[str], normalize: str | None) -> "CharacterBpe":
        """Return the tokens before the first character: special ones, with `<unk>`, then bytes."""
        options = {"unk_token": UNKNOWN, "fuse_unk": True, "byte_fallback": True}
        earlier = [{"type": normalize.upper()}] if normalize else []
        return cls(
            tokens=[name.encode() for name in [*special, *BYTE_NAMES]],
            merges=[],
            special_tokens={name: i for i, name in enumerate(special)},
            pattern=Pattern.sentencepiece(prefix_space=True),
            normalize=normalize,
            config=TokenizerConfig(usual_roles(special) | {"unk_token": UNKNOWN}),
            frame=new_spec(
                normalizer=metaspace.normalizer(earlier, prefix=True),
                decoder=metaspace.decoder(prefix=True),
                model={"type": "BPE", **options},
            ),
        )

    @classmethod
    def of_bundle(cls, bundle: Bundle) -> "CharacterBpe":
        spec, model = bundle.spec, bundle.spec["model"]
        check_model(model)
        if (prefix := prefix_of(spec)) is None:
            raise NotByteBpe(f"it has neither the byte-level alphabet nor {SPACE} for a space")
        vocab, added = model["vocab"], spec["added_tokens"]
        if spaced := {name for name in vocab if " " in name} - {e["content"] for e in added}:
            raise NotByteBpe(f"its token {min(spaced)!r} has a space that is not written {SPACE}")
        options = {key: value for key, value in model.items() if key not in ("vocab", "merges")}
        return cls(
            tokens=token_list({i: cls.token_of(name) for name, i in all_ids(spec).items()}),
            merges=[(vocab[left], vocab[right]) for left, right in merge_pairs(model)],
            special_tokens={entry["content"]: entry["id"] for entry in added if entry["special"]},
            pattern=Pattern.sentencepiece(prefix_space=prefix != "never"),
            normalize=_normal_form(spec),
            ignore_merges=bool(model.get("ignore_merges")),
            added_tokens=added,
            post_processor=spec["post_processor"],
            config=bundle.config,
            frame=spec | {"added_tokens": [], "model": options},
            sentencepiece=bundle.sentencepiece,
        )

    @staticmethod
    def name_of(token: bytes) -> str:
        return token.decode().replace(" ", SPACE)

    @staticmethod
    def token_of(name: str) -> bytes:
        return name.replace(SPACE, " ").encode()

    @staticmethod
    def symbol_starts(token: bytes) -> Sequence[int]:
        return [at for at, byte in enumerate(token) if byte & 0xC0 != 0x80]

    def fallback_ids(self) -> list[int]:
        """Return the tokens for a character that has none: the bytes, and the unknown token."""
        model = self.frame["model"]
        names = [*(BYTE_NAMES if model.get("byte_fallback") else []), model.get("unk_token") or ""]
        return self._ids_of(names)

    def unmerged_ids(self) -> list[int]:
        return [*super().unmerged_ids(), *self._ids_of(whole_pieces(self.frame))]

    def essential_ids(self) -> set[int]:
        """A character can go if each of its bytes has a token, which Gemma 2's tab has not.

        `▁` would then decode as itself.
        """
        fallback = self.fallback_ids()
        names = {self.name_of(self.tokens[i]) for i in fallback}
        covered = {byte for byte, name in enumerate(BYTE_NAMES) if name in names}
        characters = (item for item in self.ordinary_ids().items() if len(item[0].decode()) == 1)
        needed = (i for token, i in characters if not covered.issuperset(token))
        return {*fallback, *needed, *self._ids_of([SPACE, *whole_pieces(self.frame)])}

    def bundle(self) -> Bundle:
        return super().bundle().with_model(self.sentencepiece)

    def without_context(self) -> Spec:
        """Return a spec that encodes a word as it is encoded inside a text."""
        spec = replace(self, ignore_merges=False).to_spec()
        earlier = [step for step in steps(spec["normalizer"]) if not _acts_on_ends(step)]
        normalizer = metaspace.normalizer([s for s in earlier if s.get("content") != SPACE], False)
        return new_spec(added_tokens=[], normalizer=normalizer, model=spec["model"])

    def _ids_of(self, names: Sequence[str]) -> list[int]:
        wanted = set(map(self.token_of, filter(None, names)))
        return [i for i, token in enumerate(self.tokens) if token in wanted]

    def _spec(self, added_tokens: list[dict[str, Any]], model: dict[str, Any]) -> Spec:
        parts = {"added_tokens": added_tokens, "post_processor": self.post_processor}
        return self.frame | parts | {"model": self.frame["model"] | model}


def editable(bundle: Bundle) -> Bpe:
    """Return a BPE of either style. Raises NotByteBpe for a tokenizer of another kind."""
    if any(step["type"] == "ByteLevel" for step in steps(bundle.spec["pre_tokenizer"])):
        return ByteBpe.of_spec(bundle.spec, bundle.config)
    return CharacterBpe.of_bundle(bundle)


def _normal_form(spec: Spec) -> str | None:
    """SentencePiece's own rules are variants of NFKC, which is close enough for counting."""
    forms = {form: form.lower() for form in NORMAL_FORMS} | {"Precompiled": "nfkc"}
    return next((forms[s["type"]] for s in steps(spec["normalizer"]) if s["type"] in forms), None)


def _acts_on_ends(step: dict[str, Any]) -> bool:
    return step["type"] in ("Prepend", "Strip") or r"\A" in step.get("pattern", {}).get("Regex", "")
