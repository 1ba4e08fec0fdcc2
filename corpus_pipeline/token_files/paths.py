"""Finding the token files that a path names."""

import glob
from pathlib import Path

from corpus_pipeline.errors import InputError, did_you_mean

PARQUET = ".parquet"
SUFFIXES = (".bin", ".idx", PARQUET)
INDEX_FILE = "documents.parquet"  # the document index, which lies beside the token files


def index_of(ids_file: Path) -> Path:
    return ids_file.with_suffix(".idx")


def find_datasets(path: Path) -> list[Path]:
    """Return the `.bin` or `.parquet` of each dataset that a prefix, file, folder or glob names."""
    # A prefix may hold dots (`wiki.hi_text_document`), so suffixes are appended to it.
    files = [file for suffix in SUFFIXES if (file := Path(f"{path}{suffix}")).is_file()]
    if path.is_file() and path.suffix in SUFFIXES:
        files = [path]
    elif not files and path.is_dir():
        files = list(path.iterdir())
    elif not files:
        ends = ("", ".bin", PARQUET)
        files = [Path(name) for end in ends for name in glob.glob(f"{path}{end}")]
    files = [file for file in files if not file.name.startswith("._")]  # macOS's side files
    found = {file.with_suffix(".bin") for file in files if file.suffix in (".bin", ".idx")}
    # Parquet files beside binary ones are the text that those were made from, or their index.
    found = found or {f for f in files if f.suffix == PARQUET and f.name != INDEX_FILE}
    if not found:
        raise InputError(f"{path}: {_why_none(path)}")
    if lost := sorted(file for file in found if not file.is_file()):
        raise InputError(f"{index_of(lost[0])}: its ids, {lost[0].name}, are not beside it.")
    return sorted(found)


def _why_none(path: Path) -> str:
    if path.is_dir():
        inner = sorted({str(file.parent) for file in path.glob("*/*.bin")})
        return "this folder holds no .bin or .parquet file of tokens." + (
            f" Try {inner[0]}." if inner else ""
        )
    if path.exists():
        return "this is not a token dataset. Name a .bin, .idx or tokens-*.parquet file."
    prefixes = {file.stem for file in path.parent.glob("*.bin")}
    return f"there is no such file, folder or dataset prefix.{did_you_mean(path.stem, prefixes)}"
