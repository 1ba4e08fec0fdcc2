"""A byte-level BPE tokenizer as plain data, to and from tokenizer.json."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.patterns import NAMED, Pattern
from corpus_pipeline.tokenizer.byte_alphabet import from_byte_level, to_byte_level
from corpus_pipeline.tokenizer.common import token_list
from corpus_pipeline.tokenizer.config import TokenizerConfig
from corpus_pipeline.tokenizer.editable_bpe import Bpe
from corpus_pipeline.tokenizer.json_v2 import BYTE_LEVEL, split_step
from corpus_pipeline.tokenizer.spec import Spec, merge_pairs, new_spec, steps

NORMAL_FORMS = ("NFC", "NFD", "NFKC", "NFKD")


class NotByteBpe(InputError):
    """The tokenizer has a feature that `ByteBpe` lacks. The argument is a clause that names it."""

    @property
    def reason(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return f"the tokenizer is not a plain byte-level BPE: {self.reason}."


@dataclass(frozen=True)
class ByteBpe(Bpe):
    """A BPE whose symbols are bytes, and whose pre-tokenizer is `pattern`."""

    name_of = staticmethod(to_byte_level)
    token_of = staticmethod(from_byte_level)

    @staticmethod
    def symbol_starts(token: bytes) -> Sequence[int]:
        return range(len(token))

    def essential_ids(self) -> set[int]:
        return {i for token, i in self.ordinary_ids().items() if len(token) == 1}

    def _spec(self, added_tokens: list[dict[str, Any]], model: dict[str, Any]) -> Spec:
        options = {
            "type": "BPE",
            "dropout": None,
            "unk_token": None,
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            "fuse_unk": False,
            "byte_fallback": False,
        }
        return new_spec(
            added_tokens=added_tokens,
            normalizer={"type": self.normalize.upper()} if self.normalize else None,
            pre_tokenizer=_pre_tokenizer(self.pattern),
            post_processor=self.post_processor,
            decoder=BYTE_LEVEL | {"use_regex": False},
            model=options | model,
        )

    @classmethod
    def of_spec(cls, spec: Spec, config: TokenizerConfig | None = None) -> "ByteBpe":
        """Raises NotByteBpe for another kind of tokenizer."""
        model, added = spec["model"], spec.get("added_tokens") or []
        check_model(model)
        pattern, vocab = pattern_of(spec), model["vocab"]
        by_id = {i: from_byte_level(name) for name, i in vocab.items()}
        by_id |= {entry["id"]: entry["content"].encode() for entry in added}
        if foreign := [name for name, i in vocab.items() if by_id[i] is None]:
            raise NotByteBpe(f"its token {foreign[0]!r} is not in the byte-level alphabet")
        post_processor = spec.get("post_processor")
        adds_tokens = any(step["type"] != "ByteLevel" for step in steps(post_processor))
        return cls(
            tokens=token_list(by_id),
            merges=[(vocab[left], vocab[right]) for left, right in merge_pairs(model)],
            special_tokens={entry["content"]: entry["id"] for entry in added if entry["special"]},
            pattern=pattern,
            normalize=normal_form(spec),
            ignore_merges=bool(model.get("ignore_merges")),
            added_tokens=added,
            post_processor=post_processor if adds_tokens else None,
            config=config or TokenizerConfig(),
        )


def _pre_tokenizer(pattern: Pattern) -> dict[str, Any]:
    splits = list(map(json.loads, pattern.earlier_steps))
    to_bytes = BYTE_LEVEL | {"use_regex": pattern.regex == NAMED["gpt2"]}
    if pattern.regex and not to_bytes["use_regex"]:
        splits.append(split_step({"Regex": pattern.regex}, "Isolated"))
    return {"type": "Sequence", "pretokenizers": [*splits, to_bytes]} if splits else to_bytes


def pattern_of(spec: Spec) -> Pattern:
    """Return the pre-tokenizer of a byte-level tokenizer, or raise NotByteBpe."""
    *splits, last = steps(spec.get("pre_tokenizer")) or [{"type": None}]
    if "ByteLevel" not in (kinds := [step["type"] for step in [*splits, last]]):
        raise NotByteBpe("it works on characters, not on bytes")
    if kinds[-1] != "ByteLevel":
        later = ", ".join(kinds[kinds.index("ByteLevel") + 1 :])
        raise NotByteBpe(
            f"its pre-tokenizer has steps after ByteLevel ({later}), which see bytes and so can "
            "split inside a character"
        )
    if not set(kinds[:-1]) <= {"Digits", "Punctuation", "Split"}:
        raise NotByteBpe(
            f"its pre-tokenizer does more than split (its steps are {', '.join(kinds)})"
        )
    if last.get("add_prefix_space"):
        raise NotByteBpe("it adds a space before each document")
    if last.get("use_regex", True):
        return Pattern.named("gpt2").after(splits)
    if splits and (regex := splits[-1].get("pattern", {}).get("Regex")):
        pattern = Pattern.of_regex(regex)
        mode = splits[-1]["behavior"], bool(splits[-1].get("invert"))
        # Keeping only the matches is the same under a named pattern, which matches everything.
        if mode == ("Isolated", False) or (mode == ("Removed", True) and pattern.scannable):
            return pattern.after(splits[:-1])
    return Pattern.named("none").after(splits)


def check_model(model: dict[str, Any]) -> None:
    if model["type"] != "BPE":
        raise NotByteBpe(f"its model is {model['type']}")
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise NotByteBpe(f"it sets {option}")


def normal_form(spec: Spec) -> str | None:
    kinds: list[str] = [step["type"] for step in steps(spec.get("normalizer"))]
    if len(kinds) > 1 or not set(kinds) <= set(NORMAL_FORMS):
        raise NotByteBpe(f"it rewrites text with {', '.join(kinds)}")
    return kinds[0].lower() if kinds else None
