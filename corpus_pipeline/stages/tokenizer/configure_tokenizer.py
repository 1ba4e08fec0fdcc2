"""The `configure_tokenizer` stage."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from corpus_pipeline.errors import ConfigError, InputError, did_you_mean
from corpus_pipeline.stages.base import Identity, Job, Probe, SettingError, Source, Stage
from corpus_pipeline.stages.fields import Count, Location, Ref, Text, TextList
from corpus_pipeline.stages.outputs import TokenizerOutput
from corpus_pipeline.stages.tokenizer.load_tokenizer import written
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_alphabet import decoding_problem
from corpus_pipeline.tokenizer.common import Warn, read_text
from corpus_pipeline.tokenizer.config import TokenizerConfig
from corpus_pipeline.tokenizer.metaspace import (
    BYTE_NAMES,
    other_steps,
    prefix_of,
    with_whole_pieces,
)
from corpus_pipeline.tokenizer.post_processor import with_bos_and_eos
from corpus_pipeline.tokenizer.spec import Spec, all_ids, with_added_tokens
from corpus_pipeline.tokenizer.special_tokens import MAX_RESERVED, reserved_names
from corpus_pipeline.tokenizer.vocabulary import Vocabulary


class ConfigureTokenizer(Stage):
    """Make a tokenizer ready for a model: add tokens, and set roles and a chat template.

    Old ids stay. New ones follow the highest: special tokens, then added tokens, then reserved
    ones. Whatever is not set stays as in the input.
    """

    output_type = TokenizerOutput
    random = False
    output_revision = 3
    metric_globs = "vocab_size special_tokens"
    headline = ("vocab_size", "special_tokens")
    main_files = ("tokenizer.json",)

    kind: Literal["configure_tokenizer"]
    input: Annotated[str, Ref(TokenizerOutput)] = Field(description="The tokenizer to start from.")
    special_tokens: TextList = Field([], description="Control tokens to add, such as `<|im_end|>`.")
    added_tokens: TextList = Field(
        [], description="Ordinary tokens to add, which are matched in any text and never split."
    )
    reserved_tokens: Annotated[Count, Field(le=MAX_RESERVED)] | None = Field(
        None, description="Add so many special tokens called `<|reserved_N|>`, from N = 0."
    )
    pad_to_multiple_of: Annotated[Count, Field(le=MAX_RESERVED)] | None = Field(
        None, description="Add more reserved tokens until the size is a multiple of this."
    )
    roles: dict[Literal["bos", "eos", "pad", "unk"], Text] = Field(
        {}, description="The special token for each of `bos`, `eos`, `pad` and `unk`."
    )
    add_bos: bool | None = Field(
        None,
        description="Whether the BOS token goes before a text when special tokens are added, as "
        "transformers does by default.",
    )
    chat_template: Annotated[Text | None, Location()] = Field(
        None, description="The path of a Jinja file. It is copied, and never rendered here."
    )
    model_max_length: Count | None = Field(
        None, description="The length in tokens to which transformers truncates on request."
    )

    @model_validator(mode="after")
    def _tokens_are_distinct(self) -> Self:
        for name, times in Counter(self.special_tokens + self.added_tokens).items():
            if times > 1:
                setting = "added_tokens" if name in self.added_tokens else "special_tokens"
                raise SettingError(setting, f"{name!r} is listed twice. Remove one.")
        return self

    def identify(self, probe: Probe) -> Identity:
        if not self.chat_template:
            return Identity()
        if not (file := Path(self.chat_template)).is_file():
            raise InputError(
                f"chat_template: no file is at {self.chat_template[:200]!r}. Save the template in "
                "a file, and set this to its path."
            )
        (digest,) = probe.digest_files([(str(file), None)])
        return Identity([Source(file.name, digest, str(file))], file.stat().st_size)

    def run(self, job: Job) -> TokenizerOutput:
        bundle = Bundle.read(job.open(self.input, TokenizerOutput).file)
        spec = self._with_reserved(self._with_tokens(bundle, job.warn))
        config = self._config(bundle.config, spec).suited_to(spec, job.warn)
        spec = self._with_roles(spec, bundle.config.roles, config.roles)
        if (unk := self.roles.get("unk")) and (used := _unknown_token(spec)) not in (None, unk):
            job.warn(
                f"roles.unk names {unk!r}, but the model still encodes unknown text as {used!r}."
            )
        result = Bundle(spec, config, bundle.sentencepiece)
        if self.added_tokens:  # sentencepiece must know them, or it puts a space after each
            result = result.with_model(bundle.sentencepiece)
        return written(result, job.folder)

    def _with_tokens(self, bundle: Bundle, warn: Warn) -> Spec:
        spec = bundle.spec
        vocabulary, ids = Vocabulary(spec), all_ids(spec)
        for setting in ("special_tokens", "added_tokens") if vocabulary.byte_level else ():
            for problem in filter(None, map(decoding_problem, getattr(self, setting))):
                raise ConfigError(f"{setting}: {problem}")
        for name in self.added_tokens if spec["model"].get("byte_fallback") else ():
            if name in BYTE_NAMES:
                raise ConfigError(
                    f"added_tokens: {name!r} names a byte in this tokenizer, so it would decode "
                    "as other text. Remove it."
                )
        for name in self.special_tokens:
            if name in ids and ids[name] not in vocabulary.added_ids:
                warn(
                    f"special_tokens: {name!r} is an ordinary token already and keeps id "
                    f"{ids[name]}, so plain text can produce it. Prefer a name like '<|name|>'."
                )
        special = [{"content": name, "special": True} for name in self.special_tokens]
        return self._with_ordinary(with_added_tokens(spec, special), bool(bundle.sentencepiece))

    def _with_ordinary(self, spec: Spec, has_model: bool) -> Spec:
        """Add whole pieces where added tokens would not do.

        A SentencePiece model has nothing else, and `Prepend` would put a space after each.
        """
        needs_pieces = has_model or prefix_of(spec) == "prepend"
        if self.added_tokens and needs_pieces and not other_steps(spec):
            return with_whole_pieces(spec, self.added_tokens)
        # As in transformers' `add_tokens`, an uncased tokenizer finds them in any case.
        flags = {"special": False, "normalized": bool(spec["normalizer"])}
        return with_added_tokens(spec, [{"content": name, **flags} for name in self.added_tokens])

    def _with_reserved(self, spec: Spec) -> Spec:
        ids, wanted = all_ids(spec), self.reserved_tokens or 0
        wanted += -(max(ids.values()) + 1 + wanted) % (self.pad_to_multiple_of or 1)
        names = islice(reserved_names(ids), wanted)
        return with_added_tokens(spec, [{"content": name} for name in names])

    def _config(self, config: TokenizerConfig, spec: Spec) -> TokenizerConfig:
        special = [entry["content"] for entry in spec["added_tokens"] if entry["special"]]
        for role, name in self.roles.items():
            if name not in special:
                raise ConfigError(
                    f"roles.{role}: the tokenizer has no special token {name!r}."
                    f"{did_you_mean(name, special)} To add it, list it under special_tokens."
                )
        roles = {f"{role}_token": name for role, name in self.roles.items()}
        limit = {"model_max_length": self.model_max_length} if self.model_max_length else {}
        config = replace(
            config, roles={**config.roles, **roles}, settings={**config.settings, **limit}
        )
        if not self.chat_template:
            return config
        if not (text := read_text(Path(self.chat_template))).strip():
            raise InputError(f"chat_template: {self.chat_template} is empty. Write the template.")
        return replace(config, chat_templates={"default": text})

    def _with_roles(self, spec: Spec, old: Mapping[str, str], new: Mapping[str, str]) -> Spec:
        """A post-processor that added the old BOS or EOS token adds the new one."""
        if self.add_bos and "bos_token" not in new:
            raise ConfigError("add_bos: no token has the role bos. Name one under roles.")
        post_processor = with_bos_and_eos(
            spec["post_processor"],
            (old.get("bos_token"), new.get("bos_token")),
            (old.get("eos_token"), new.get("eos_token")),
            self.add_bos,
            all_ids(spec),
        )
        return spec | {"post_processor": post_processor}


def _unknown_token(spec: Spec) -> str | None:
    model = spec["model"]
    unigram = model.get("unk_id") is not None
    name: str | None = model["vocab"][model["unk_id"]][0] if unigram else model.get("unk_token")
    return name
