"""The machine's own failures, as messages."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from corpus_pipeline.errors import PipelineError


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise PipelineError("out of memory. Use fewer --workers, or a smaller sample.") from error
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        # NumPy reports a short write in these words, and with no errno.
        if error.errno in (errno.ENOSPC, errno.EDQUOT) or "requested and" in str(error):
            raise PipelineError(
                f"{place}the disk is full. Free some space (corpus-pipeline gc trims the cache) "
                "and run again: finished work is kept."
            ) from error
        raise PipelineError(f"{place}{error.strerror or error}.") from error
