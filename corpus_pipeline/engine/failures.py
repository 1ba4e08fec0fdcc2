"""The machine's own failures, as messages."""

import errno
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir

from corpus_pipeline.errors import PipelineError

_NEARLY_FULL_BYTES = 256 << 20  # a failed task has removed its files by the time that we look


@contextmanager
def explained(*folders: Path) -> Iterator[None]:
    """`folders` are those that the work writes to. Without any, it writes only its output."""
    try:
        yield
    except MemoryError as error:
        raise PipelineError("out of memory. Use fewer --workers, or a smaller sample.") from error
    except OSError as error:
        # NumPy reports a short write in these words, and with no errno.
        if error.errno in (errno.ENOSPC, errno.EDQUOT) or "requested and" in str(error):
            raise PipelineError(_full_disk(error, folders)) from error
        place = f"{error.filename}: " if error.filename else ""
        raise PipelineError(f"{place}{error.strerror or error}.") from error


def _full_disk(error: OSError, folders: tuple[Path, ...]) -> str:
    """A failed write does not name its file, so the folders' free space has to tell."""
    full = [f for f in (*folders, Path(gettempdir())) if _free_bytes(f) < _NEARLY_FULL_BYTES]
    places: Sequence[object] = (
        [error.filename] if error.filename else full or folders or ["standard output"]
    )
    cause = "the disk quota is used up" if error.errno == errno.EDQUOT else "the disk is full"
    remedy = " (corpus-pipeline gc trims the cache) and run again: finished work is kept"
    return f"{cause} at {' or '.join(map(str, places))}. Free some space{remedy * bool(folders)}."


def _free_bytes(folder: Path) -> int:
    folder = folder.absolute()
    return shutil.disk_usage(next(filter(Path.exists, (folder, *folder.parents)))).free
