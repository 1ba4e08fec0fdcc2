"""Compiled kernels on disk, in place of numba's own cache.

An entry is one file: a checksum, then the object code. Its name digests all that the code depends
on, and neither file times nor paths, so a fresh install of the same sources can use it.
"""

import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from corpus_pipeline.compiled.machine_code import ObjectCode
from corpus_pipeline.compiled.sources import sources_digest

log = logging.getLogger(__name__)

_CHECKSUM_BYTES = 32
_COMPILER_SOURCES = sources_digest(f"{__package__}.compiler")


def cached_code(
    function: Callable[..., Any], key: object, compile_it: Callable[[], ObjectCode]
) -> ObjectCode:
    """A damaged entry is a miss, and an entry that cannot be written is skipped."""
    digest = hashlib.sha256(repr((function.__module__, key, _tools())).encode()).hexdigest()
    files = [folder / f"{function.__qualname__}-{digest[:32]}.kernel" for folder in _folders()]
    for file in files:
        with suppress(OSError):
            stored = file.read_bytes()
            checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(content).digest() == checksum:
                return ObjectCode(*pickle.loads(content))
    _log_once("Compiling kernels for this machine, which takes some seconds.")
    code = compile_it()
    content = pickle.dumps(tuple(code))
    for file in files:
        try:
            _write_atomically(file, hashlib.sha256(content).digest() + content)
            return code
        except OSError as error:
            problem = error.strerror
    _log_once(
        f"The kernels cannot be saved ({problem}), so the next run compiles them "
        "again. Set NUMBA_CACHE_DIR to a writable folder with free space."
    )
    return code


@cache
def _tools() -> object:
    """Describe the compiler, its settings and the processor, without importing numba."""
    numba = find_spec("numba")
    version = Path(str(numba and numba.origin)).with_name("_version.py").read_bytes()
    settings = "BOUNDSCHECK", "CPU_FEATURES", "CPU_NAME", "ENABLE_AVX", "OPT"
    return (
        (sys.implementation.cache_tag, version, llvm.llvm_version_info, _COMPILER_SOURCES),
        [os.environ.get(f"NUMBA_{name}") for name in settings],
        (llvm.get_process_triple(), llvm.get_host_cpu_name(), _processor_features()),
    )


def _processor_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot list them on every platform
        return ""


def _folders() -> list[Path]:
    """The chosen folder, or else one beside the source and one in the user's cache."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "corpus_pipeline")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(__file__).with_name("__pycache__"), Path(home, "corpus-pipeline", "kernels")]


def _write_atomically(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary = file.with_suffix(f".{os.urandom(16).hex()}")
    try:
        temporary.write_bytes(content)
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)


@cache
def _log_once(message: str) -> None:
    log.info(message)
