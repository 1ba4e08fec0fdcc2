"""The `load_tokenizer` stage."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job, Probe, SettingError, Source, Stage
from corpus_pipeline.stages.fields import Count, Integer, Location, Text, TextList, Unkeyed
from corpus_pipeline.stages.outputs import TokenizerOutput
from corpus_pipeline.stages.tokenizer.pattern_setting import PatternSetting, to_pattern
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.files import (
    SENTENCEPIECE_COPY,
    TIKTOKEN_SETTINGS,
    detect_format,
    is_hub_name,
    local_companions,
    local_files,
)
from corpus_pipeline.tokenizer.formats.hub import hub_files
from corpus_pipeline.tokenizer.spec import MAX_VOCABULARY


def _checked_id(value: int) -> int:
    if not 0 <= value < MAX_VOCABULARY:
        raise ValueError(f"{value} is not an id. Ids run from 0 to {MAX_VOCABULARY - 1:,}.")
    return value


_TokenId = Annotated[Integer, AfterValidator(_checked_id)]
_SpecialTokens = Annotated[
    Annotated[TextList, Tag("names")] | Annotated[dict[Text, _TokenId], Tag("ids")],
    Discriminator(lambda value: "ids" if isinstance(value, dict) else "names"),
]


class LoadTokenizer(Stage):
    """Bring in an existing tokenizer, from a file, a folder or the Hugging Face Hub.

    Reads tokenizer.json, vocab.json with merges.txt, tiktoken rank files, tekken.json, pairs files
    and SentencePiece models. Writes a folder that transformers opens, with the same roles and chat
    template, and without stored truncation or padding. It never runs a model repository's code.
    """

    output_type = TokenizerOutput
    random = False
    output_revision = 3
    metric_globs = "vocab_size special_tokens"
    headline = ("vocab_size",)

    kind: Literal["load_tokenizer"]
    path: Annotated[Text | None, Location()] = Field(
        None, description="A tokenizer's file, or the folder that holds it."
    )
    hub: Annotated[Text | None, Unkeyed()] = Field(
        None, description="A repository on the Hub, such as `openai-community/gpt2`."
    )
    revision: Annotated[Text | None, Unkeyed()] = Field(
        None,
        description="A branch, tag or commit of `hub`. The manifest records the commit.",
    )
    pattern: PatternSetting | None = Field(
        None,
        description="The pre-tokenizer pattern, for a file that holds none. A rank file needs "
        "it. Unless it is set, vocab.json takes that of its `pattern.json` or its class, or "
        "else `gpt2`, and a pairs file `none`.",
    )
    special_tokens: _SpecialTokens = Field(
        [],
        description="For a file that lists none: names, which take the lowest free ids in order, "
        "or a mapping from name to id.",
    )
    vocab_size: Count | None = Field(
        None,
        description="For a rank file: the model's number of ids. Those with no token become "
        "reserved special tokens. Extending a rank file needs it.",
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.path and self.hub:
            raise SettingError("hub", "path and hub each name a tokenizer. Keep one of them.")
        if not self.path and not self.hub:
            raise SettingError("path", "set path (a file or folder) or hub (a repository).")
        if self.revision and not self.hub:
            raise SettingError("revision", "a revision belongs to hub. Remove it, or use hub.")
        if self.hub and not is_hub_name(self.hub):
            raise SettingError(
                "hub", f"{self.hub!r} is not like 'owner/name'. For a file or folder, use path."
            )
        is_ranks = (path := Path(self.path or "")).suffix == ".tiktoken"
        if is_ranks and not self.pattern and TIKTOKEN_SETTINGS not in local_companions(path):
            raise SettingError("path", "a rank file holds no pattern. Set one: pattern: cl100k.")
        return self

    def identify(self, probe: Probe) -> Identity:
        path = Path(self.path or "")
        if not path.parent.exists():
            raise InputError(f"{path}: no such file or folder. For a name on the Hub, set hub.")
        files = hub_files(self.hub, self.revision) if self.hub else local_files(path)
        paths = files.paths()
        digests = probe.digest_files([(str(path), None) for path in paths])
        folder = f"hf://{self.hub}@{files.commit}" if self.hub else files.main.parent
        sources = [
            Source(path.name, digest, f"{folder}/{path.name}")
            for path, digest in zip(paths, digests, strict=True)
        ]
        pins = {"revision": files.commit} if files.commit else {}
        size = sum(path.stat().st_size for path in paths)
        # Later stages encode such a model with sentencepiece, and their keys include this one.
        converted = SENTENCEPIECE_COPY in files.companions
        is_model = converted or detect_format(files.main) == "sentencepiece"
        libraries = ["sentencepiece"] if is_model else []
        return Identity(sources, size, pins=pins, libraries=libraries, found=files)

    def origin(self) -> str | None:
        return self.hub

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        return Estimate(disk=found.bytes)

    def run(self, job: Job) -> TokenizerOutput:
        from corpus_pipeline.tokenizer.formats.importing import read_tokenizer

        pattern = to_pattern(self.pattern) if self.pattern else None
        bundle = read_tokenizer(job.found, job.warn, pattern, self.special_tokens, self.vocab_size)
        return written(bundle, job.folder, str(job.found.main))


def written(bundle: Bundle, folder: Path, name: str = "the tokenizer") -> TokenizerOutput:
    """Write a stage's tokenizer, and check that it loads. Later stages find it loaded."""
    from corpus_pipeline.tokenizer.encoders.encoder import Encoder, keep_open
    from corpus_pipeline.tokenizer.spec import checked_spec

    encoder = Encoder(checked_spec(bundle.spec, Path(name)), name, bundle.sentencepiece)
    bundle.write(folder)
    _ = encoder.reference
    keep_open(encoder, folder / "tokenizer.json")
    vocabulary = encoder.vocabulary
    size, special = vocabulary.size, len(vocabulary.special_ids)
    return TokenizerOutput({"vocab_size": size, "special_tokens": special}, folder)
