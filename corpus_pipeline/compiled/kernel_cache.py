"""Compiled kernels on disk, in place of numba's own cache.

An entry is one file: a checksum, then the machine code. Its name digests all that the code depends
on, and neither file times nor paths, so a fresh install of the same sources can use it.
"""

import hashlib
import logging
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from corpus_pipeline.compiled.sources import sources_digest

log = logging.getLogger(__name__)

_CHECKSUM_BYTES = 32


class KernelCache(NullCache):  # type: ignore[misc]
    """A damaged entry is a miss, and an entry that cannot be written is skipped."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # Read at import, because the files may have changed by the time of the first call.
        self._sources = sources_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import its whole compiler, which takes longer than loading every
        # kernel. Machine code needs only the runtime.
        rtsys.initialize(context)
        with suppress(OSError):
            file, serializer = self._entry(signature, context.codegen())
            stored = file.read_bytes()
            checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(code).digest() == checksum:
                return serializer.rebuild(context, pickle.loads(code))
        _log_once("Compiling kernels for this machine, which takes some seconds.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            file, serializer = self._entry(signature, compiled.codegen)
            if serializer.check_cachable(compiled):
                code = dumps(serializer.reduce(compiled))
                _write_atomically(file, hashlib.sha256(code).digest() + code)
        except OSError as error:
            _log_once(
                f"The kernels cannot be saved ({error.strerror}), so the next run compiles them "
                "again. Set NUMBA_CACHE_DIR to a writable folder with free space."
            )

    def _entry(self, signature: Any, codegen: Any) -> tuple[Path, Any]:
        """Return the entry's path, and numba's object that converts its content."""
        try:
            serializer = CompileResultCacheImpl(self._function)
        except RuntimeError:
            raise OSError(0, "no cache folder is writable") from None
        folder = Path(serializer.locator.get_cache_path())
        if numba.config.CACHE_DIR:
            folder = folder.with_name("corpus_pipeline")  # numba names it after the source's path
        tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        key = self._sources, signature, tools, codegen.magic_tuple(), bool(numba.config.BOUNDSCHECK)
        digest = hashlib.sha256(repr((self._function.__module__, key)).encode()).hexdigest()
        return folder / f"{self._function.__qualname__}-{digest[:32]}.kernel", serializer


def _write_atomically(file: Path, content: bytes) -> None:
    file.parent.mkdir(exist_ok=True)
    temporary = file.with_suffix(f".{uuid.uuid4().hex}")
    try:
        temporary.write_bytes(content)
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)


@cache
def _log_once(message: str) -> None:
    log.info(message)
