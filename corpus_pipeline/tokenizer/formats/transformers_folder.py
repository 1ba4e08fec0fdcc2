"""The files that transformers reads beside a vocabulary.

The configs may add tokens and give them roles. For vocab.json and merges.txt, the class decides the
pre-tokenizer and the post-processor. It may change those of any other file.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.common import Warn
from corpus_pipeline.tokenizer.config import (
    LEGACY,
    config_of,
    read_stated,
    special_tokens,
    usual_roles,
)
from corpus_pipeline.tokenizer.files import CONFIG_FILE, VIA_TRANSFORMERS
from corpus_pipeline.tokenizer.formats import transformers_classes as classes
from corpus_pipeline.tokenizer.formats.transformers_classes import CLASSES, GENERIC, TokenizerClass
from corpus_pipeline.tokenizer.metaspace import prefix_of
from corpus_pipeline.tokenizer.post_processor import template
from corpus_pipeline.tokenizer.spec import (
    FLAGS,
    Spec,
    all_ids,
    read_object,
    steps,
    with_added_tokens,
)

# Other classes may renumber a SentencePiece model's tokens, as XLM-R's does.
_KEEP_SENTENCEPIECE_IDS = ("Llama", "CodeLlama", "T5", "Gemma", *GENERIC)


class Folder:
    """What a tokenizer's companion files say."""

    def __init__(self, companions: Mapping[str, Path]) -> None:
        self._companions, self.stated = companions, read_stated(companions)
        model = read_object(companions["config.json"]) if "config.json" in companions else {}
        named, model_type = self.stated.get("tokenizer_class"), model.get("model_type")
        implied = (name for name, c in CLASSES.items() if model_type in c.model_types.split())
        # The class's name, or failing that the model's type. It is empty if nothing is stated.
        self.name = str(named or model.get("tokenizer_class") or next(implied, model_type) or "")
        self.family = self.name.removesuffix("Fast").removesuffix("Tokenizer")
        self.known = CLASSES.get(self.family, TokenizerClass("", {}))
        self._five_ignores_class = model_type in classes.CLASS_IGNORED

    def special_ids(self) -> dict[str, int]:
        """Return the ids that the folder lists for tokens, which a rank file leaves free."""
        return {token["content"]: i for i, token in self._numbered_tokens().items()}

    def apply(self, bundle: Bundle, warn: Warn) -> Bundle:
        """Add the folder's tokens, roles, chat templates and settings to a tokenizer."""
        spec = self._with_numbered_tokens(bundle.spec, warn)
        ids, added = all_ids(spec), {entry["content"] for entry in spec["added_tokens"]}
        defaults = self.known.defaults | dict(bundle.config.roles)
        stated = {k: v for k, v in defaults.items() if not k.endswith("_token") or v in ids}
        stated |= {**bundle.config.settings, **self.stated}
        stated.pop(LEGACY, None)  # `apply_overrides` knows where it matters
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

    def apply_overrides(self, bundle: Bundle, from_model: bool, warn: Warn) -> Bundle:
        """Make the class's changes to a tokenizer.json, or to a converted SentencePiece model."""
        spec, stated = bundle.spec, self.known.defaults | self.stated
        by_default = False if self.known.pattern else None
        spec = classes.with_byte_level_prefix(spec, stated.get("add_prefix_space", by_default))
        if self.family not in GENERIC:
            spec = classes.with_bert_options(spec, stated)
        if from_model and self.family == "T5":
            spec = classes.with_flagged_tokens(spec, {"add_eos_token": True}, bundle.config.roles)
        elif "add_bos_token" in self.known.defaults:
            flags, before = stated if from_model else self.stated, spec
            spec = classes.with_flagged_tokens(spec, flags, bundle.config.roles)
            if spec is not before and not from_model:
                warn(
                    "tokenizer_config.json and tokenizer.json put different tokens around a text. "
                    "The config's add_bos_token and add_eos_token apply here, as in transformers "
                    "4; version 5 follows tokenizer.json."
                )
        bundle = bundle._replace(spec=spec)
        if self.family != "Llama" or not classes.is_llama_style(spec):
            return bundle
        in_four, in_five = classes.llama_prefixes(spec, self.stated, from_model)
        if in_four != prefix_of(spec):  # then sentencepiece's own ids are not the folder's
            bundle = Bundle(classes.with_prefix(spec, in_four), bundle.config)
        if in_four == in_five or self._five_ignores_class:
            return bundle
        # No one file suits both versions, so the class stays, and each goes on doing as it did.
        settings = {**bundle.config.settings, LEGACY: in_five == "always"}
        config = replace(bundle.config, settings=settings).suited_to(bundle.spec, warn)
        return bundle._replace(config=config)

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
