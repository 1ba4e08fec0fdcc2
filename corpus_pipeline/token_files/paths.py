"""Finding the token files that a path names."""

import glob
from pathlib import Path

from corpus_pipeline.errors import InputError, did_you_mean

SUFFIXES = (".bin", ".idx")


def index_of(ids_file: Path) -> Path:
    return ids_file.with_suffix(".idx")


def find_datasets(path: Path) -> list[Path]:
    """Return the `.bin` of each dataset that a prefix, a file, a folder or a glob names, sorted."""
    # A prefix may hold dots (`wiki.hi_text_document`), so suffixes are appended to it.
    files = [file for suffix in SUFFIXES if (file := Path(f"{path}{suffix}")).is_file()]
    if path.is_file() and path.suffix in SUFFIXES:
        files = [path]
    elif not files and path.is_dir():
        files = list(path.iterdir())
    elif not files:
        files = [Path(name) for end in ("", ".bin") for name in glob.glob(f"{path}{end}")]
    found = {
        file.with_suffix(".bin")
        for file in files
        if file.suffix in SUFFIXES and not file.name.startswith("._")  # macOS's side files
    }
    if not found:
        raise InputError(f"{path}: {_why_none(path)}")
    if lost := sorted(file for file in found if not file.is_file()):
        raise InputError(f"{index_of(lost[0])}: its ids, {lost[0].name}, are not beside it.")
    return sorted(found)


def _why_none(path: Path) -> str:
    if path.is_dir():
        inner = sorted({str(file.parent) for file in path.glob("*/*.bin")})
        return "this folder holds no .bin file." + (f" Try {inner[0]}." if inner else "")
    if path.exists():
        return "this is not a token dataset. Name a .bin or .idx file, or their prefix."
    prefixes = {file.stem for file in path.parent.glob("*.bin")}
    return f"there is no such file, folder or dataset prefix.{did_you_mean(path.stem, prefixes)}"
