"""What the tokenizer classes of transformers hold in code, and change in a tokenizer.json.

A class may put a setting of tokenizer_config.json, or its own default, in place of what the file
says. Our folders name no such class, so these changes are made in the file. Where transformers 4
and 5 disagree, this follows version 4, with which most tokenizers were published.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from corpus_pipeline.tokenizer import metaspace
from corpus_pipeline.tokenizer.metaspace import SPACE, Prefix, prefix_of, whole_pieces
from corpus_pipeline.tokenizer.post_processor import template, tokens_around
from corpus_pipeline.tokenizer.spec import Spec, all_ids, steps, with_added_tokens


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
_NEOX = _GPT2 | _roles(pad="<|padding|>") | {"add_bos_token": False}
_USUAL = _roles(bos="<s>", eos="</s>", unk="<unk>")
_ROBERTA = _USUAL | _roles(sep="</s>", pad="<pad>", cls="<s>", mask="<mask>")
_BERT_ROLES = _roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_UNCASED = {"do_lower_case": True, "strip_accents": None, "tokenize_chinese_chars": True}
_TYPE_IDS = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_DEBERTA = _BERT_ROLES | _TYPE_IDS | _roles(bos="[CLS]", eos="[SEP]")
_CAUSAL = {"padding_side": "left", "add_bos_token": True}
_GEMMA = _roles(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>")
_COHERE = _roles(bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>", unk="<UNK>", pad="<PAD>")
_T5 = _roles(eos="</s>", unk="<unk>", pad="<pad>")
CLASSES = {
    "GPT2": TokenizerClass("gpt2 gpt_neo gptj gpt_bigcode opt phi starcoder2", _GPT2, "gpt2"),
    "CodeGen": TokenizerClass("codegen", _GPT2, "gpt2"),
    "GPTNeoX": TokenizerClass("gpt_neox", _NEOX, "gpt2", "nfc"),
    "Qwen2": TokenizerClass("qwen2 qwen2_moe qwen2_vl qwen3 qwen3_moe", _QWEN, "qwen2", "nfc"),
    "Qwen3_5": TokenizerClass("qwen3_5 qwen3_5_moe", _QWEN, "qwen35", "nfc"),
    "Roberta": TokenizerClass("roberta", _ROBERTA, "gpt2", None, True),
    "Bart": TokenizerClass("bart", _ROBERTA, "gpt2", None, True),
    "Longformer": TokenizerClass("longformer", _ROBERTA, "gpt2", None, True),
    "Deberta": TokenizerClass("deberta", _DEBERTA, "gpt2", None, True),
    "Bert": TokenizerClass("bert", _BERT_ROLES | _UNCASED | _TYPE_IDS),
    "DistilBert": TokenizerClass("distilbert", _BERT_ROLES | _UNCASED),
    "XLMRoberta": TokenizerClass("xlm-roberta", _ROBERTA),
    "XLNet": TokenizerClass("xlnet", {"padding_side": "left"}),
    "Llama": TokenizerClass("llama mistral mixtral", _USUAL | _CAUSAL),
    "CodeLlama": TokenizerClass("code_llama", _USUAL | _CAUSAL),
    "Gemma": TokenizerClass("gemma gemma2 gemma3 gemma3_text", _GEMMA | _CAUSAL),
    "Cohere": TokenizerClass("cohere cohere2", _COHERE | _CAUSAL),
    "T5": TokenizerClass("t5", _T5),
}
GENERIC = ("PreTrained", "TokenizersBackend", "")  # these take a tokenizer.json as it is
# For these model types, transformers 5 ignores Llama's class and takes the files as they are.
CLASS_IGNORED = (
    *("mistral", "mistral3", "ministral", "mixtral", "phi3", "phi3_v", "phimoe"),
    *("llava", "llava_next", "vipllava", "jamba", "arctic", "ernie4_5", "ernie4_5_moe"),
    *("minicpm3", "persimmon", "aria"),
)
_BERT_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


def with_bert_options(spec: Spec, stated: Mapping[str, Any]) -> Spec:
    normalizer = spec["normalizer"] or {}
    if normalizer.get("type") != "BertNormalizer":
        return spec
    options = {option: stated[name] for name, option in _BERT_OPTIONS.items() if name in stated}
    return spec | {"normalizer": normalizer | options}


def with_byte_level_prefix(spec: Spec, add_prefix_space: Any) -> Spec:
    step = spec["pre_tokenizer"] or {}
    if step.get("type") != "ByteLevel" or not isinstance(add_prefix_space, bool):
        return spec
    return spec | {"pre_tokenizer": step | {"add_prefix_space": add_prefix_space}}


def with_flagged_tokens(spec: Spec, flags: Mapping[str, Any], roles: Mapping[str, str]) -> Spec:
    """Put BOS and EOS around a text as `add_bos_token` and `add_eos_token` say, where they do."""
    old = tokens_around(spec["post_processor"])
    sides = list(old)
    for side, role in enumerate(("bos_token", "eos_token")):
        if isinstance(flag := flags.get(f"add_{role}"), bool):
            sides[side] = [roles[role]] if flag and role in roles else []
    if sides == list(old):
        return spec
    return spec | {"post_processor": template(sides[0], sides[1], all_ids(spec))}


def llama_prefixes(
    spec: Spec, stated: Mapping[str, Any], from_model: bool
) -> tuple[Prefix, Prefix]:
    """Return how Llama's class adds the prefix space in transformers 4, and how in 5."""
    legacy, wanted = stated.get("legacy"), stated.get("add_prefix_space")
    if wanted is False:
        return "never", "never"
    in_five: Prefix = "always" if legacy else "first"
    if not from_model and wanted is None:
        return prefix_of(spec) or "never", in_five
    return "first" if legacy is False else "prepend", in_five


def with_prefix(spec: Spec, prefix: Prefix) -> Spec:
    """Return a SentencePiece-style spec as Llama's class builds it, with this prefix space."""
    if prefix == prefix_of(spec):
        return spec
    whole = [{"content": piece, "special": False} for piece in whole_pieces(spec)]
    step = {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": prefix, "split": False}
    is_normalizer = prefix in ("prepend", "never")
    return with_added_tokens(spec, whole) | {
        "normalizer": metaspace.normalizer([], prefix == "prepend") if is_normalizer else None,
        "pre_tokenizer": None if is_normalizer else step,
        "decoder": metaspace.decoder(prefix != "never"),
        "model": spec["model"] | {"ignore_merges": False},
    }


def is_llama_style(spec: Spec) -> bool:
    """Many byte-level tokenizers name Llama's class too."""
    byte_level = any(step["type"] == "ByteLevel" for step in steps(spec["pre_tokenizer"]))
    return spec["model"]["type"] == "BPE" and not byte_level and prefix_of(spec) is not None
