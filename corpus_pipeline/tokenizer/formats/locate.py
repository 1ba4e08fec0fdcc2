"""Find and read the tokenizer that a user names in a command or in `Tokenizer.load`."""

import atexit
import logging
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.pretokenize.parsing import parse_pattern
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.common import Warn
from corpus_pipeline.tokenizer.encoders.huggingface import HuggingFaceEncoder
from corpus_pipeline.tokenizer.files import (
    TokenizerFiles,
    detect_format,
    is_hub_name,
    local_files,
)
from corpus_pipeline.tokenizer.formats.hub import hub_files
from corpus_pipeline.tokenizer.formats.importing import read_tokenizer
from corpus_pipeline.tokenizer.spec import read_object

log = logging.getLogger(__name__)

_FILE_ENDINGS = (".json", ".txt", ".model", ".tiktoken", ".bpe", ".gguf")

PatternArgument = str | dict[str, str] | None  # a name, or {"regex": ...}


def find_files(name: str) -> TokenizerFiles:
    """`name` is a file, a folder, or a Hub repository with an optional `@revision`."""
    path = Path(name).expanduser()
    repository, _, revision = name.partition("@")
    if path.exists() or name.endswith(_FILE_ENDINGS) or not is_hub_name(repository):
        return local_files(path)
    try:
        return hub_files(repository, revision or None)
    except InputError as error:
        raise InputError(f"no file or folder is called {name}. As for {error}") from None


def read_files(
    files: TokenizerFiles,
    pattern: PatternArgument,
    warn: Warn,
    special_tokens: Sequence[str] | Mapping[str, int] = (),
    vocab_size: int | None = None,
) -> Bundle:
    try:
        parsed = None if pattern is None else parse_pattern(pattern)
    except ValueError as error:
        raise ConfigError(f"pattern: {error}") from None
    return read_tokenizer(files, warn, parsed, special_tokens, vocab_size)


def locate_tokenizer(name: str, pattern: str | None = None) -> Path:
    """Return a tokenizer.json for a command's argument and its `--pattern`, a name or a regex.

    If it needs converting, the result lies in a folder that lasts as long as the process.
    """
    files = find_files(name)
    is_regex = pattern and not pattern.replace("-", "_").isidentifier()
    setting = {"regex": pattern} if pattern and is_regex else pattern
    bundle = read_files(files, setting, partial(log.warning, "%s: %s", name))
    if files.main.name == "tokenizer.json" and _holds(files.main, bundle):
        return files.main
    HuggingFaceEncoder(bundle.spec, str(files.main))  # so that an error names the user's file
    folder = Path(tempfile.mkdtemp(prefix="corpus-pipeline-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    bundle.write(folder)
    return folder / "tokenizer.json"


def _holds(file: Path, bundle: Bundle) -> bool:
    """Whether the file alone is this tokenizer, with nothing changed by the files beside it."""
    content = read_object(file) if detect_format(file) == "json" else {}
    parts = ("added_tokens", "normalizer", "pre_tokenizer", "post_processor")
    return all(content.get(part) == bundle.spec[part] for part in parts)
