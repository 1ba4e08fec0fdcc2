"""From what a user types on the command line to a tokenizer.json."""

import atexit
import shutil
import tempfile
from pathlib import Path

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.formats.files import TokenizerFiles, is_hub_name, local_files
from corpus_pipeline.tokenizer.formats.hub import hub_files
from corpus_pipeline.tokenizer.formats.importing import (
    TokenizerFormat,
    detect_format,
    import_tokenizer,
)
from corpus_pipeline.tokenizer.spec import read_object

_FILE_ENDINGS = (".json", ".txt", ".model", ".tiktoken", ".bpe")


def locate_tokenizer(name: str) -> Path:
    """`name` is a file, a folder, or a Hub repository with an optional `@revision`.

    A tokenizer in another format is converted, into a folder that lasts as long as the process.
    """
    files = _files(name)
    if detect_format(files.main) is TokenizerFormat.JSON and _is_tokenizer_json(files.main):
        return files.main
    folder = Path(tempfile.mkdtemp(prefix="corpus-pipeline-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    import_tokenizer(files, folder)
    return folder / "tokenizer.json"


def _is_tokenizer_json(file: Path) -> bool:
    return file.name == "tokenizer.json" or isinstance(read_object(file).get("model"), dict)


def _files(name: str) -> TokenizerFiles:
    path = Path(name).expanduser()
    repository, _, revision = name.partition("@")
    if path.exists() or name.endswith(_FILE_ENDINGS) or not is_hub_name(repository):
        return local_files(path)
    try:
        return hub_files(repository, revision or None)
    except InputError as error:
        raise InputError(f"no file or folder is called {name}. As for {error}") from None
