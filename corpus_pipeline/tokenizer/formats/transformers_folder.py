"""The files that transformers reads beside a vocabulary, and the defaults that its classes hold.

A tokenizer.json states its own pre-tokenizer and post-processor. For vocab.json and merges.txt,
the class decides them. In both cases the configs may add tokens and give them roles.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.config import config_of, read_stated, special_tokens, usual_roles
from corpus_pipeline.tokenizer.formats.common import Warn
from corpus_pipeline.tokenizer.formats.files import CONFIG_FILE, VIA_TRANSFORMERS
from corpus_pipeline.tokenizer.post_processor import template
from corpus_pipeline.tokenizer.spec import (
    FLAGS,
    Spec,
    all_ids,
    read_object,
    steps,
    with_added_tokens,
)


class TokenizerClass(NamedTuple):
    """The defaults of one class. With no `pattern`, it does not read vocab.json and merges.txt."""

    model_types: str  # those that imply it, for a folder that names no class
    defaults: dict[str, Any]  # in the terms of tokenizer_config.json
    pattern: str | None = None
    normalize: str | None = None
    adds_cls_and_sep: bool = False


def _roles(**names: str) -> dict[str, Any]:
    return {f"{role}_token": name for role, name in names.items()}


_END = "<|endoftext|>"
_GPT2, _QWEN = _roles(bos=_END, eos=_END, unk=_END), _roles(eos=_END, unk=_END, pad=_END)
_LLAMA = _roles(bos="<s>", eos="</s>", unk="<unk>")
_ROBERTA = _LLAMA | _roles(sep="</s>", pad="<pad>", cls="<s>", mask="<mask>")
_DISTILBERT = _roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_BERT = _DISTILBERT | {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_CLASSES = {
    "GPT2": TokenizerClass("gpt2 gpt_neo gptj gpt_bigcode opt phi starcoder2", _GPT2, "gpt2"),
    "CodeGen": TokenizerClass("codegen", _GPT2, "gpt2"),
    "GPTNeoX": TokenizerClass("gpt_neox", _GPT2 | _roles(pad="<|padding|>"), "gpt2", "nfc"),
    "Qwen2": TokenizerClass("qwen2 qwen2_moe qwen2_vl qwen3 qwen3_moe", _QWEN, "qwen2", "nfc"),
    "Qwen3_5": TokenizerClass("qwen3_5 qwen3_5_moe", _QWEN, "qwen35", "nfc"),
    "Roberta": TokenizerClass("roberta", _ROBERTA, "gpt2", None, True),
    "Bart": TokenizerClass("bart", _ROBERTA, "gpt2", None, True),
    "Longformer": TokenizerClass("longformer", _ROBERTA, "gpt2", None, True),
    "Deberta": TokenizerClass(
        "deberta", _BERT | _roles(bos="[CLS]", eos="[SEP]"), "gpt2", None, True
    ),
    "Bert": TokenizerClass("bert", _BERT),
    "DistilBert": TokenizerClass("distilbert", _DISTILBERT),
    "XLMRoberta": TokenizerClass("xlm-roberta", _ROBERTA),
    "Llama": TokenizerClass("llama mistral", _LLAMA),
    "T5": TokenizerClass("t5", _roles(eos="</s>", unk="<unk>", pad="<pad>")),
}
# Other classes may renumber a SentencePiece model's tokens, as XLM-R's does.
_KEEP_SENTENCEPIECE_IDS = ("Llama", "T5", "Gemma", "PreTrained", "")


class Folder:
    """What a tokenizer's companion files say."""

    def __init__(self, companions: Mapping[str, Path]) -> None:
        self._companions, self.stated = companions, read_stated(companions)
        model = read_object(companions["config.json"]) if "config.json" in companions else {}
        named, model_type = self.stated.get("tokenizer_class"), model.get("model_type")
        implied = (name for name, c in _CLASSES.items() if model_type in c.model_types.split())
        # The class's name, or failing that the model's type. It is empty if nothing is stated.
        self.name = str(named or model.get("tokenizer_class") or next(implied, model_type) or "")
        self.family = self.name.removesuffix("Fast").removesuffix("Tokenizer")
        self.known = _CLASSES.get(self.family, TokenizerClass("", {}))

    def special_ids(self) -> dict[str, int]:
        """Return the ids that the folder lists for tokens, which a rank file leaves free."""
        return {token["content"]: i for i, token in self._numbered_tokens().items()}

    def apply(self, bundle: Bundle, warn: Warn) -> Bundle:
        """Add the folder's tokens, roles, chat templates and settings to a tokenizer."""
        spec = self._with_numbered_tokens(bundle.spec, warn)
        ids, added = all_ids(spec), {entry["content"] for entry in spec["added_tokens"]}
        defaults = self.known.defaults | dict(bundle.config.roles)
        stated = {k: v for k, v in defaults.items() if not k.endswith("_token") or v in ids}
        stated |= self.stated
        tokens = special_tokens(stated)
        if bundle.sentencepiece:
            # Classes number further tokens in their own ways: T5's run backwards.
            known = [token for token in tokens if token["content"] in ids]
            if known != tokens or self.family not in _KEEP_SENTENCEPIECE_IDS:
                warn(
                    "these are the SentencePiece model's own tokens and ids, which transformers "
                    f"may extend or renumber. {VIA_TRANSFORMERS}"
                )
            tokens = known
        new = [_entry(token, True) for token in tokens if token["content"] not in added]
        spec = with_added_tokens(spec, new)
        config = config_of(stated, self._companions).naming_only(all_ids(spec))
        if not config.roles and not self.stated:
            names = [entry["content"] for entry in spec["added_tokens"] if entry["special"]]
            config = replace(config, roles=usual_roles(names))
        return Bundle(spec, config, bundle.sentencepiece)

    def _with_numbered_tokens(self, spec: Spec, warn: Warn) -> Spec:
        numbered = self._numbered_tokens()
        spec = with_added_tokens(spec, list(numbered.values()))
        ids = all_ids(spec)
        if moved := [(i, t["content"]) for i, t in numbered.items() if ids[t["content"]] != i]:
            stated_id, name = moved[0]
            warn(
                f"the added token {name!r} is listed with id {stated_id} but gets id {ids[name]}, "
                "as it does in transformers. Check that these files belong together."
            )
        return spec

    def apply_class(self, bundle: Bundle) -> Bundle:
        """Add the prefix space and the post-processor, which vocab.json cannot state."""
        spec, roles = dict(bundle.spec), bundle.config.roles
        if self.stated.get("add_prefix_space"):
            *splits, last = steps(spec["pre_tokenizer"])
            last = last | {"add_prefix_space": True}
            sequence = {"type": "Sequence", "pretokenizers": [*splits, last]}
            spec["pre_tokenizer"] = sequence if splits else last
        sides = [role if self.stated.get(f"add_{role}_token") else None for role in ("bos", "eos")]
        if self.known.adds_cls_and_sep and not any(sides):
            sides = ["cls", "sep"]
        before, after = ([roles[key]] if (key := f"{r}_token") in roles else [] for r in sides)
        spec["post_processor"] = template(before, after, all_ids(spec))
        return bundle._replace(spec=spec)

    def _numbered_tokens(self) -> dict[int, dict[str, Any]]:
        """Return the added tokens that the folder lists with ids, in the order of those ids."""
        file = self._companions.get("added_tokens.json")
        try:
            if "added_tokens_decoder" in self.stated or not file:
                file = self._companions.get(CONFIG_FILE)
                listed = self.stated.get("added_tokens_decoder") or {}
                tokens = {int(i): _entry(t, bool(t.get("special"))) for i, t in listed.items()}
            else:
                names = {token["content"] for token in special_tokens(self.stated)}
                listed = read_object(file)
                tokens = {int(i): _entry({"content": n}, n in names) for n, i in listed.items()}
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InputError(
                f"{file}: an added token lacks its text or its id. Fix the file, or get it again."
            ) from None
        return dict(sorted(tokens.items()))


def _entry(token: Mapping[str, Any], special: bool) -> dict[str, Any]:
    """Return a token's text and flags, with the defaults of transformers' `AddedToken`."""
    flags = {"normalized": not special} | {flag: token[flag] for flag in FLAGS if flag in token}
    return {"content": token["content"], **flags, "special": special}
