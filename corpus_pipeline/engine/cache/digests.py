"""Digests of files and values, and the signatures that identify an unchanged file."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import xxhash

from corpus_pipeline.batching import batched
from corpus_pipeline.engine.executors.local import Executor
from corpus_pipeline.files import DIGEST_BLOCK_BYTES as BLOCK_BYTES
from corpus_pipeline.progress import advance

_FILES_PER_TASK = 1000

# SHA-256 identifies inputs and artifacts. What only the cache holds only needs to be checked for
# damage, and XXH3 does that about thirty times as fast.
_ALGORITHMS: dict[str, Callable[..., Any]] = {"sha256": hashlib.sha256, "xxh3": xxhash.xxh3_128}

Block = tuple[str, int, int]  # a file, an offset and a length


def digest_value(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def signature(path: str | Path) -> list[int]:
    """No edit leaves all of these as they were, since a user cannot set the ctime."""
    status = os.stat(path)
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def files_under(folder: Path) -> list[str]:
    """Sorted names, relative to the folder and with forward slashes."""
    names = []
    for parent, _, files in os.walk(folder):
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        names += [prefix + name for name in files]
    return sorted(names)


def digest_files(
    files: Sequence[tuple[str, int]], executor: Executor | None = None, algorithm: str = "sha256"
) -> list[str]:
    """The digest of the first so many bytes of each file.

    Up to one block it is `sha256:` and what sha256sum prints. A larger file gets the SHA-256 of
    its blocks' SHA-256s, so that every core can work on it.
    """
    blocks = [
        [(path, at, min(BLOCK_BYTES, size - at)) for at in range(0, size or 1, BLOCK_BYTES)]
        for path, size in files
    ]
    tasks = list(batched(chain(*blocks), lambda block: block[2], BLOCK_BYTES // 4, _FILES_PER_TASK))
    spread = executor is not None and sum(size for _, size in files) > 1 << 20
    work = partial(_hash, algorithm)
    results = executor.map(work, tasks) if executor and spread else (work(task) for task in tasks)
    hashes: list[bytes] = []
    with closing(results):
        for task, result in zip(tasks, results, strict=True):
            hashes += result
            if executor:
                advance(sum(length for _, _, length in task))
    found = iter(hashes)
    return [join_digests(algorithm, [next(found) for _ in file]) for file in blocks]


def digest_named(
    folder: Path, names: Sequence[str], executor: Executor | None = None, algorithm: str = "sha256"
) -> dict[str, str]:
    paths = [os.path.join(folder, name) for name in names]
    digests = digest_files([(path, os.path.getsize(path)) for path in paths], executor, algorithm)
    return dict(zip(names, digests, strict=True))


def join_digests(algorithm: str, hashes: list[bytes]) -> str:
    if len(hashes) == 1:
        return f"{algorithm}:{hashes[0].hex()}"
    return f"{algorithm}-blocks:{_ALGORITHMS[algorithm](b''.join(hashes)).hexdigest()}"


def _hash(algorithm: str, blocks: list[Block]) -> list[bytes]:
    buffer = memoryview(bytearray(1 << 19))  # small enough to stay in the processor's cache
    hashes = []
    for path, offset, length in blocks:
        state = _ALGORITHMS[algorithm]()
        with open(path, "rb", buffering=0) as file:
            file.seek(offset)
            while length and (read := file.readinto(buffer[:length])):
                state.update(buffer[:read])
                length -= read
        hashes.append(state.digest())
    return hashes
