"""Finding the token files that a path names."""

import glob
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from corpus_pipeline.errors import InputError, did_you_mean

PARQUET, NPY = ".parquet", ".npy"
SUFFIXES = (".bin", ".idx", NPY, PARQUET)
INDEX_FILE = "documents.parquet"  # the document index, which lies beside the token files
COUNTS_FILE = "token_counts.npy"  # what a `count` stage writes
_SAMPLE_BYTES = 4096
_MAX_MERGED = 8  # only the largest files are compared with all the others


def index_of(ids_file: Path) -> Path:
    return ids_file.with_suffix(".idx")


def find_datasets(path: Path) -> list[Path]:
    """Return the file of ids of each dataset that a prefix, file, folder or glob names."""
    # A prefix may hold dots (`wiki.hi_text_document`), so suffixes are appended to it.
    files = [file for suffix in SUFFIXES if (file := Path(f"{path}{suffix}")).is_file()]
    if path.is_file() and path.suffix in SUFFIXES:
        files = [path]
    elif not files and path.is_dir():
        files = list(path.iterdir())
    elif not files:
        ends = ("", ".bin", NPY, PARQUET)
        files = [Path(name) for end in ends for name in glob.glob(f"{path}{end}")]
    files = [file for file in files if not file.name.startswith("._")]  # macOS's side files
    found = {file.with_suffix(".bin") for file in files if file.suffix in (".bin", ".idx")}
    # NumPy files beside a .bin are the sample indexes that Megatron caches.
    found = found or {f for f in files if f.suffix == NPY and f.name != COUNTS_FILE}
    # Parquet files beside binary ones are the text that those were made from, or their index.
    found = found or {f for f in files if f.suffix == PARQUET and f.name != INDEX_FILE}
    if not found:
        raise InputError(f"{path}: {_why_none(path)}")
    if lost := sorted(file for file in found if not file.is_file()):
        raise InputError(f"{index_of(lost[0])}: its ids, {lost[0].name}, are not beside it.")
    return sorted(found)


def refuse_merged_copies(files: Sequence[Path]) -> None:
    """Raise if one Megatron dataset begins with a second one and ends with a third."""
    sizes = {file: file.stat().st_size for file in files if index_of(file).exists()}
    by_size = sorted((file for file in sizes if sizes[file]), key=sizes.__getitem__)
    for merged in by_size[2:][-_MAX_MERGED:]:
        parts = [part for part in by_size if sizes[part] < sizes[merged]]
        firsts = [part for part in parts if _holds(merged, part, 0)]
        lasts = (part for part in parts if _holds(merged, part, sizes[merged] - sizes[part]))
        for first, last in product(firsts, lasts if firsts else ()):
            if first != last and sizes[first] + sizes[last] <= sizes[merged]:
                raise InputError(
                    f"{merged}: this dataset was merged from others beside it, from {first.name} "
                    f"to {last.name}, so their tokens would count twice. Name it alone in the "
                    "path, or only its parts."
                )


def _holds(whole: Path, part: Path, offset: int) -> bool:
    """Whether the first and last 4 kB of `part` are in `whole`, if it starts at `offset` there."""
    with whole.open("rb") as outer, part.open("rb") as inner:
        for start in (0, max(part.stat().st_size - _SAMPLE_BYTES, 0)):
            inner.seek(start)
            outer.seek(offset + start)
            if (sample := inner.read(_SAMPLE_BYTES)) != outer.read(len(sample)):
                return False
    return True


def _why_none(path: Path) -> str:
    if path.is_dir():
        inner = sorted({str(file.parent) for file in path.glob("*/*.bin")})
        return "this folder holds no .bin, .npy or .parquet file of tokens." + (
            f" Try {inner[0]}." if inner else ""
        )
    if path.exists():
        return "this is not a token dataset. Name a .bin, .idx, .npy or tokens-*.parquet file."
    prefixes = {file.stem for file in path.parent.glob("*.bin")}
    return f"there is no such file, folder or dataset prefix.{did_you_mean(path.stem, prefixes)}"
