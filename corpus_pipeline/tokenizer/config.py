"""What transformers keeps beside tokenizer.json: roles, chat templates and a few settings."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from corpus_pipeline.errors import InputError
from corpus_pipeline.files import write_json, write_text
from corpus_pipeline.tokenizer.common import Warn, read_text
from corpus_pipeline.tokenizer.files import CONFIG_FILE, TEMPLATE_FILE, local_companions
from corpus_pipeline.tokenizer.metaspace import whole_pieces
from corpus_pipeline.tokenizer.post_processor import tokens_around
from corpus_pipeline.tokenizer.spec import Spec, read_object

_STANDARD_ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
_USUAL_NAMES = {
    "bos_token": ("<|begin_of_text|>", "<|startoftext|>", "<|bos|>", "<bos>", "<s>"),
    "eos_token": ("<|endoftext|>", "<|end_of_text|>", "<|eos|>", "<eos>", "</s>"),
    "pad_token": ("<|pad|>", "<pad>"),
}
SIZE_UNKNOWN = "vocab_size_unknown"  # our own key, for a rank file that came without its size
LEGACY = "legacy"  # a config with this setting names Llama's class, which reads it
# Only these carry over, since a config may also point at code to run.
_SETTINGS = (
    *("model_input_names", "padding_side", "truncation_side", "split_special_tokens"),
    *("clean_up_tokenization_spaces", SIZE_UNKNOWN),
)
_LISTED = "additional_special_tokens"
_NO_LIMIT = 1e18  # transformers saves "no limit" as 1e30


@dataclass(frozen=True)
class TokenizerConfig:
    """It names tokens by their text, so it stays valid when ids change."""

    roles: Mapping[str, str] = field(default_factory=dict)  # such as {"eos_token": "<|im_end|>"}
    chat_templates: Mapping[str, str] = field(default_factory=dict)  # the usual name is "default"
    settings: Mapping[str, Any] = field(default_factory=dict)  # such as model_max_length

    @property
    def has_template_file(self) -> bool:
        """A single template gets a file of its own. Several go into tokenizer_config.json."""
        return set(self.chat_templates) == {"default"}

    def naming_only(self, tokens: Container[str]) -> "TokenizerConfig":
        """Leave out other names, to which transformers would assign new ids."""
        settings = dict(self.settings)
        if names := [name for name in settings.pop(_LISTED, ()) if name in tokens]:
            settings[_LISTED] = names
        roles = {role: name for role, name in self.roles.items() if name in tokens}
        return TokenizerConfig(roles, self.chat_templates, settings)

    def suited_to(self, spec: Spec, warn: Warn) -> "TokenizerConfig":
        """Give up Llama's class for a spec with whole pieces, which it drops in transformers 5."""
        if LEGACY not in self.settings or not whole_pieces(spec):
            return self
        warn(
            "transformers 4 and 5 give the original different ids for a text that begins with a "
            "space, and for text after a special token. This tokenizer has version 4's ids under "
            "both, since Llama's class in version 5 would not find its added or user-defined "
            "tokens. If the model was tuned under version 5, add tokens as special_tokens."
        )
        settings = {name: value for name, value in self.settings.items() if name != LEGACY}
        return TokenizerConfig(self.roles, self.chat_templates, settings)

    def write(self, spec: Spec, folder: Path) -> None:
        """Write the files with which transformers 4 and 5 open a folder that holds `spec`."""
        content: dict[str, Any] = {
            # A model's own class, such as GPT2TokenizerFast, would replace the file's pattern.
            "tokenizer_class": "PreTrainedTokenizerFast",
            "clean_up_tokenization_spaces": False,
            # Without this, transformers 4 returns token_type_ids, which `generate` refuses.
            "model_input_names": ["input_ids", "attention_mask"],
            **self.settings,
            **{role: self.roles[role] for role in _STANDARD_ROLES if role in self.roles},
        }
        if content.pop(LEGACY, None) is not None:
            before, after = tokens_around(spec["post_processor"])
            content |= {"add_bos_token": bool(before), "add_eos_token": bool(after)}
            content |= {"tokenizer_class": "LlamaTokenizerFast", LEGACY: self.settings[LEGACY]}
        if others := {r: name for r, name in self.roles.items() if r not in _STANDARD_ROLES}:
            content["extra_special_tokens"] = others
        if (spec.get("pre_tokenizer") or {}).get("add_prefix_space"):
            content["add_prefix_space"] = True  # transformers 4 would switch it off
        if self.has_template_file:
            write_text(folder / TEMPLATE_FILE, self.chat_templates["default"])
        elif templates := self.chat_templates.items():
            content["chat_template"] = [{"name": n, "template": text} for n, text in templates]
        write_json(folder / CONFIG_FILE, content)


def usual_roles(names: Container[str]) -> dict[str, str]:
    """Return roles for the special tokens whose names leave no doubt."""
    return {
        role: name
        for role, usual in _USUAL_NAMES.items()
        for name in reversed(usual)
        if name in names
    }


def read_config(file: Path) -> TokenizerConfig:
    """Read the config beside a tokenizer.json that this package wrote."""
    companions = local_companions(file)
    return config_of(read_stated(companions), companions)


def read_stated(companions: Mapping[str, Path]) -> dict[str, Any]:
    """Return tokenizer_config.json, with the older special_tokens_map.json where that applies."""
    stated = read_object(companions[CONFIG_FILE]) if CONFIG_FILE in companions else {}
    if "added_tokens_decoder" not in stated and "special_tokens_map.json" in companions:
        stated |= read_object(companions["special_tokens_map.json"])
    return stated


def config_of(stated: Mapping[str, Any], companions: Mapping[str, Path]) -> TokenizerConfig:
    roles = {role: token["content"] for role, token in _role_tokens(stated).items()}
    settings = {name: stated[name] for name in _SETTINGS if stated.get(name)}
    if isinstance(stated.get(LEGACY), bool):
        settings[LEGACY] = stated[LEGACY]
    limit = stated.get("model_max_length", stated.get("max_len"))
    if isinstance(limit, int | float) and 0 < limit < _NO_LIMIT:
        settings["model_max_length"] = int(limit)
    if listed := _listed_tokens(stated):
        settings[_LISTED] = [token["content"] for token in listed]
    return TokenizerConfig(roles, _chat_templates(stated, companions), settings)


def special_tokens(stated: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the tokens that a config makes special, in the order that transformers adds them."""
    return [*_role_tokens(stated).values(), *_listed_tokens(stated)]


def _role_tokens(stated: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the token for each role, including a model's own roles, such as `image_token`."""
    extra = stated.get("extra_special_tokens")
    values = {role: value for role, value in stated.items() if role.endswith("_token")}
    values |= extra if isinstance(extra, dict) else {}
    order = sorted(values, key=[*_STANDARD_ROLES, *values].index)
    return {role: token for role in order if (token := _token(values[role]))}


def _listed_tokens(stated: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the special tokens with no role. transformers 4 and 5 name the list differently."""
    lists = (stated.get(f"{prefix}_special_tokens") for prefix in ("additional", "extra"))
    values = [value for items in lists if isinstance(items, list) for value in items]
    return list(filter(None, map(_token, values)))


def _token(value: Any) -> dict[str, Any] | None:
    """A config writes a token as its text, or as an object with `content` and flags."""
    token = value if isinstance(value, dict) else {"content": value}
    return token if token.get("content") and isinstance(token["content"], str) else None


def _chat_templates(stated: Mapping[str, Any], companions: Mapping[str, Path]) -> dict[str, str]:
    """Jinja files come first, then tokenizer_config.json, then a processor's chat_template.json."""
    if files := {name: path for name, path in companions.items() if name.endswith(".jinja")}:
        return {
            "default" if name == TEMPLATE_FILE else Path(name).stem: read_text(path)
            for name, path in files.items()
        }
    file, value = companions.get(CONFIG_FILE), stated.get("chat_template")
    if not value and (file := companions.get("chat_template.json")):
        value = read_object(file).get("chat_template")
    if isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
        value = {entry.get("name"): entry.get("template") for entry in value}
    templates = value if isinstance(value, dict) else {"default": value} if value else {}
    if not all(isinstance(text, str) for pair in templates.items() for text in pair):
        raise InputError(
            f"{file}: chat_template is neither text nor a list of names and templates. "
            "Fix it, or remove it."
        )
    return templates
