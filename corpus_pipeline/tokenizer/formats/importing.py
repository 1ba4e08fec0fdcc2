"""Read a tokenizer in any supported format. A file's content decides its format."""

from collections.abc import Mapping, Sequence
from typing import Any

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_alphabet import decoding_problem
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.common import Warn
from corpus_pipeline.tokenizer.config import TokenizerConfig
from corpus_pipeline.tokenizer.files import (
    SENTENCEPIECE_COPY,
    TIKTOKEN_SETTINGS,
    VIA_TRANSFORMERS,
    TokenizerFiles,
    detect_format,
)
from corpus_pipeline.tokenizer.formats import gpt2, pairs, tekken, tiktoken_ranks
from corpus_pipeline.tokenizer.formats.transformers_folder import Folder
from corpus_pipeline.tokenizer.spec import checked_spec, read_object
from corpus_pipeline.tokenizer.special_tokens import filled_to, with_size_known, with_special_tokens
from corpus_pipeline.units import listed


def read_tokenizer(
    files: TokenizerFiles,
    warn: Warn,
    pattern: Pattern | None = None,
    special_tokens: Sequence[str] | Mapping[str, int] = (),
    vocab_size: int | None = None,
) -> Bundle:
    """`pattern`, `special_tokens` and `vocab_size` are for the formats that hold none."""
    for problem in filter(None, map(decoding_problem, special_tokens)):
        raise ConfigError(f"special_tokens: {problem}")
    file, kind, folder = files.main, detect_format(files.main), Folder(files.companions)
    if vocab_size and kind != "ranks":
        raise ConfigError(f"vocab_size is for a rank file, and {file} is not one. Remove it.")
    content = read_object(file) if kind == "json" else {}
    is_spec = isinstance(content.get("model"), dict)
    if kind == "sentencepiece" or is_spec or tekken.is_tekken(content):
        if pattern or special_tokens:
            raise ConfigError(
                f"{file} has its own pattern and special tokens. "
                + ("Remove `pattern`." if pattern else "To add some, use configure_tokenizer.")
            )
        bundle = folder.apply(_read_complete(files, content, is_spec, warn), warn)
        return folder.apply_overrides(bundle, kind == "sentencepiece", warn)
    if kind == "json" and "merges.txt" in files.companions:
        bundle = Bundle(gpt2.read(content, files, pattern, folder, warn), TokenizerConfig())
        bundle = folder.apply(bundle, warn)
        if special_tokens:
            bpe = ByteBpe.of_spec(bundle.spec, bundle.config)
            bundle = with_special_tokens(bpe, special_tokens).bundle()
        return folder.apply_class(bundle)
    if kind == "ranks":
        bpe, stored = tiktoken_ranks.read(files, pattern, warn)
        bpe = with_special_tokens(bpe, special_tokens or stored or folder.special_ids())
        is_export = TIKTOKEN_SETTINGS in files.companions and not special_tokens
        bpe = with_size_known(bpe, bool(vocab_size or is_export or folder.special_ids()))
        if vocab_size:  # the folder's tokens take their ids first
            bundle = folder.apply(bpe.bundle(), warn)
            return filled_to(ByteBpe.of_spec(bundle.spec, bundle.config), vocab_size).bundle()
    else:
        bpe = with_special_tokens(_read_pairs(files, content, pattern), special_tokens)
    return folder.apply(bpe.bundle(), warn)


def _read_complete(
    files: TokenizerFiles, content: dict[str, Any], is_spec: bool, warn: Warn
) -> Bundle:
    """Read one of the formats that hold their own pattern and special tokens."""
    if is_spec:
        model = files.companions.get(SENTENCEPIECE_COPY)
        spec = checked_spec(content, files.main)
        return Bundle(spec, TokenizerConfig(), model.read_bytes() if model else None)
    if content:
        return tekken.read(content, files.main, warn).bundle()
    from corpus_pipeline.tokenizer.formats.sentencepiece_model import read_sentencepiece

    return read_sentencepiece(files.main)


def _read_pairs(files: TokenizerFiles, content: dict[str, Any], pattern: Pattern | None) -> ByteBpe:
    """Pairs are the last JSON format left, so explain any other content."""
    file = files.main
    if not content or pairs.KEY.fullmatch(next(iter(content))):
        return pairs.read(content, file, pattern or Pattern.named("none"))
    if all(isinstance(value, int) for value in content.values()):
        raise InputError(
            f"{file} is a vocabulary without its merges. For a BPE tokenizer, put the two in one "
            f"folder, as vocab.json and merges.txt. {VIA_TRANSFORMERS}"
        )
    if isinstance(content.get("config"), dict) and "word_index" in content["config"]:
        raise InputError(
            f"{file} is the word index of a Keras Tokenizer, which only Keras reads. Use a subword "
            "tokenizer's file, or make one with train_bpe."
        )
    remedy = (
        "Another tool may have written it under this name."
        if file.name == "tokenizer.json"
        else "Use the tokenizer.json, or its folder."
    )
    raise InputError(
        f"{file} is not a tokenizer: it has no 'model' (it has {listed(map(repr, content))}). "
        + remedy
    )
