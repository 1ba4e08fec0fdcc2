"""From what a user types on the command line to a tokenizer.json."""

import atexit
import shutil
import tempfile
from pathlib import Path

from corpus_pipeline.tokenizer.hub import hub_files
from corpus_pipeline.tokenizer.importing import Format, detect_format, import_tokenizer
from corpus_pipeline.tokenizer.sources import is_hub_name, local_files

_FILE_ENDINGS = (".json", ".txt", ".model", ".tiktoken", ".bpe")


def locate_tokenizer(name: str) -> Path:
    """`name` is a file, a folder, or a Hub repository with an optional `@revision`.

    A tokenizer in another format is converted, into a folder that lasts as long as the process.
    """
    path = Path(name).expanduser()
    repository, _, revision = name.partition("@")
    if path.exists() or name.endswith(_FILE_ENDINGS) or not is_hub_name(repository):
        files = local_files(path)
    else:
        files = hub_files(repository, revision or None)
    if files.main.name == "tokenizer.json" and detect_format(files.main) is Format.JSON:
        return files.main
    folder = Path(tempfile.mkdtemp(prefix="corpus-pipeline-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    import_tokenizer(files, folder)
    return folder / "tokenizer.json"
