"""Save a tokenizer into a user's folder, which may hold the files of another one."""

from pathlib import Path

from corpus_pipeline.errors import InputError, PipelineError
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.config import read_stated
from corpus_pipeline.tokenizer.files import (
    CONFIG_FILE,
    NAMES,
    SENTENCEPIECE_COPY,
    TEMPLATE_FILE,
    local_companions,
    local_files,
)
from corpus_pipeline.tokenizer.formats.importing import read_tokenizer


def save(bundle: Bundle, folder: Path) -> None:
    """Create the folder and write the files. Nothing is deleted, and no mixture is left behind."""
    if (others := _other_files(bundle, folder)) and not _holds(folder, bundle):
        raise InputError(
            f"{folder} holds {', '.join(others)}, which this tokenizer does not replace. Tools "
            "would take the old and the new files for one tokenizer. Move the old ones away, or "
            "save into another folder."
        )
    companions = local_companions(folder / "tokenizer.json")
    if not bundle.config.chat_templates and read_stated(companions).get("chat_template"):
        raise InputError(
            f"{folder / CONFIG_FILE} holds a chat template, and this tokenizer has none, so saving "
            "would lose it. Move that file away, or save into another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    bundle.write(folder)


def _other_files(bundle: Bundle, folder: Path) -> list[str]:
    """Return the tokenizer files in the folder that `bundle.write` would leave as they are."""
    found = {*local_companions(folder / "tokenizer.json")}
    found |= {name for name in (*NAMES, "merges.txt") if (folder / name).is_file()}
    found -= {"tokenizer.json", CONFIG_FILE, "config.json"}  # the last is the model's
    if bundle.config.has_template_file:
        found.discard(TEMPLATE_FILE)
    if bundle.sentencepiece:
        found.discard(SENTENCEPIECE_COPY)
    return sorted(found)


def _holds(folder: Path, bundle: Bundle) -> bool:
    """Whether the folder's files are those of this very tokenizer."""
    try:
        return read_tokenizer(local_files(folder), lambda _: None) == bundle
    except PipelineError:
        return False
