"""Turn the tokenizer that a user names on the command line into a tokenizer.json."""

import atexit
import shutil
import tempfile
from pathlib import Path

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.formats.files import detect_format, is_hub_name, local_files
from corpus_pipeline.tokenizer.formats.hub import hub_files
from corpus_pipeline.tokenizer.formats.importing import import_tokenizer

_FILE_ENDINGS = (".json", ".txt", ".model", ".tiktoken", ".bpe")


def locate_tokenizer(name: str) -> Path:
    """`name` is a file, a folder, or a Hub repository with an optional `@revision`.

    Any file but a tokenizer.json is converted, into a folder that lasts as long as the process.
    """
    path = Path(name).expanduser()
    repository, _, revision = name.partition("@")
    if path.exists() or name.endswith(_FILE_ENDINGS) or not is_hub_name(repository):
        files = local_files(path)
    else:
        try:
            files = hub_files(repository, revision or None)
        except InputError as error:
            raise InputError(f"no file or folder is called {name}. As for {error}") from None
    if files.main.name == "tokenizer.json" and detect_format(files.main) == "json":
        return files.main
    folder = Path(tempfile.mkdtemp(prefix="corpus-pipeline-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    import_tokenizer(files, folder)
    return folder / "tokenizer.json"
