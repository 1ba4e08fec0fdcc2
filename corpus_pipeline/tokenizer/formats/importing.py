"""Convert a tokenizer in any supported format to tokenizer.json."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.encoders.huggingface import HuggingFaceEncoder
from corpus_pipeline.tokenizer.formats import gpt2, pairs, tiktoken_ranks
from corpus_pipeline.tokenizer.formats.files import TokenizerFiles, detect_format
from corpus_pipeline.tokenizer.spec import Spec, checked_spec, read_object, write_spec
from corpus_pipeline.tokenizer.special_tokens import with_special_tokens
from corpus_pipeline.units import listed

_ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]


def import_tokenizer(
    files: TokenizerFiles,
    folder: Path,
    pattern: Pattern | None = None,
    special_tokens: Sequence[str] | Mapping[str, int] = (),
) -> Spec:
    """Write the tokenizer into `folder`, after checking that `tokenizers` can load it."""
    file, kind = files.main, detect_format(files.main)
    content = read_object(file) if kind == "json" else None
    is_spec = content is not None and isinstance(content.get("model"), dict)
    if (is_spec or kind == "sentencepiece") and (pattern or special_tokens):
        raise ConfigError(
            f"{file} has its own pattern and special tokens. "
            f"Remove `{'pattern' if pattern else 'special_tokens'}`."
        )
    if kind == "sentencepiece":
        from corpus_pipeline.tokenizer.formats.sentencepiece_model import import_sentencepiece

        return import_sentencepiece(file, folder)
    if content and is_spec:
        spec = checked_spec(content, file)
        roles = _roles(files.companions.get("tokenizer_config.json"), spec)
    else:
        bpe = with_special_tokens(_read_bpe(files, content, pattern), special_tokens)
        spec, roles = bpe.to_spec(), bpe.roles()
    HuggingFaceEncoder(spec, str(file))
    write_spec(spec, folder, roles)
    return spec


def _read_bpe(
    files: TokenizerFiles, content: dict[str, Any] | None, pattern: Pattern | None
) -> ByteBpe:
    """`content` is the main file's JSON object, or None for a rank file."""
    file = files.main
    if content is None:
        if pattern is None:
            raise ConfigError(
                f"{file} is a tiktoken rank file, which holds no pattern. Set `pattern` in a "
                "load_tokenizer stage: cl100k for Llama 3 and cl100k_base, o200k for Llama 4 "
                "and o200k_base."
            )
        return tiktoken_ranks.read(file, pattern)
    if "merges.txt" in files.companions:
        return gpt2.read(content, files, pattern)
    if not content or pairs.KEY.fullmatch(next(iter(content))):
        return pairs.read(content, file, pattern or Pattern.named("none"))
    if all(isinstance(value, int) for value in content.values()):
        raise InputError(
            f"{file} is a vocabulary without its merges. Put the two in one folder, "
            "as vocab.json and merges.txt."
        )
    raise InputError(
        f"{file} is not a tokenizer: it has no 'model' (it has {listed(map(repr, content))}). "
        "Use the tokenizer.json, or its folder."
    )


def _roles(config: Path | None, spec: Spec) -> dict[str, str]:
    """Only names of tokens carry over from a config, which may also point at code to run."""
    stated = read_object(config) if config else {}
    # `AutoTokenizer` would assign a new id to a name that the tokenizer lacks.
    known = [entry["content"] for entry in spec["added_tokens"]]
    names = {role: stated.get(role) for role in _ROLES}
    names = {role: n.get("content") if isinstance(n, dict) else n for role, n in names.items()}
    return {role: str(name) for role, name in names.items() if name in known}
