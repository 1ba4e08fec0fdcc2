"""Digests of files and values, and the signatures that identify an unchanged file."""

import hashlib
import json
import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from corpus_pipeline.batching import batched
from corpus_pipeline.engine.executors import Executor
from corpus_pipeline.hashes import ALGORITHMS, algorithm_for
from corpus_pipeline.hashes import DIGEST_BLOCK_BYTES as BLOCK_BYTES
from corpus_pipeline.progress import advance
from corpus_pipeline.reading.sources.files import changed

_FILES_PER_TASK = 1000


class Block(NamedTuple):
    path: str
    offset: int
    size: int
    algorithm: str
    signature: list[int] | None = None  # that the file must have once the block is read


def digest_value(value: Any) -> str:
    """The order of a mapping counts, since that of a user's rules may change what they do."""
    text = json.dumps(value, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def signature(path: str | Path | int) -> list[int]:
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
    files: Sequence[tuple[str, int]], executor: Executor | None = None, algorithm: str | None = None
) -> list[str]:
    """The digest of the first so many bytes of each file. By default its size picks the algorithm.

    A file of several blocks gets the digest of their digests, so that every core can work on it.
    """
    blocks = [blocks_of(path, size, algorithm) for path, size in files]
    found = iter(list(hash_blocks(list(chain(*blocks)), executor)))
    return [join_digests([next(found) for _ in file], algorithm) for file in blocks]


def hash_blocks(blocks: Sequence[Block], executor: Executor | None) -> Generator[bytes]:
    """Yield each block's digest. An executor works only a few tasks ahead."""
    tasks = list(batched(blocks, attrgetter("size"), BLOCK_BYTES // 4, _FILES_PER_TASK))
    spread = executor is not None and sum(block.size for block in blocks) > 1 << 20
    results = executor.map(_hash, tasks) if executor and spread else (_hash(task) for task in tasks)
    with closing(results):
        for task, result in zip(tasks, results, strict=True):
            if executor:
                advance(sum(block.size for block in task))
            yield from result


def digest_named(
    folder: Path,
    names: Sequence[str],
    executor: Executor | None = None,
    algorithm: str | None = None,
) -> dict[str, str]:
    paths = [os.path.join(folder, name) for name in names]
    digests = digest_files([(path, os.path.getsize(path)) for path in paths], executor, algorithm)
    return dict(zip(names, digests, strict=True))


def algorithm_of(digest: str) -> str | None:
    """Return the algorithm that made a digest of a file, or None for any other string."""
    name = digest.partition(":")[0].removesuffix("-blocks")
    return name if name in ALGORITHMS else None


def matching(folder: Path, recorded: Mapping[str, str], executor: Executor | None) -> set[str]:
    """Return the names of the files that have their recorded digests, by whichever algorithm."""
    found: dict[str, str] = {}
    for algorithm in set(map(algorithm_of, recorded.values())) - {None}:
        names = [name for name in recorded if algorithm_of(recorded[name]) == algorithm]
        found |= digest_named(folder, names, executor, algorithm)
    return {name for name, _ in found.items() & recorded.items()}


def join_digests(hashes: Sequence[bytes], algorithm: str | None = None) -> str:
    algorithm = algorithm or algorithm_for(len(hashes))
    if len(hashes) == 1:
        return f"{algorithm}:{hashes[0].hex()}"
    return f"{algorithm}-blocks:{ALGORITHMS[algorithm](b''.join(hashes)).hexdigest()}"


def block_starts(size: int) -> range:
    return range(0, size or 1, BLOCK_BYTES)


def blocks_of(
    path: str, size: int, algorithm: str | None = None, signature: list[int] | None = None
) -> list[Block]:
    starts = block_starts(size)
    algorithm = algorithm or algorithm_for(len(starts))
    return [Block(path, at, min(BLOCK_BYTES, size - at), algorithm, signature) for at in starts]


def _hash(blocks: list[Block]) -> list[bytes]:
    buffer = memoryview(bytearray(1 << 19))  # small enough to stay in the processor's cache
    hashes = []
    for path, offset, length, algorithm, expected in blocks:
        state = ALGORITHMS[algorithm]()
        with open(path, "rb", buffering=0) as file:
            if offset:  # for a small file, each system call counts
                file.seek(offset)
            while length and (read := file.readinto(buffer[:length])):
                state.update(buffer[:read])
                length -= read
            # A worker on another machine may see another inode.
            if expected and signature(file.fileno())[1:] != expected[1:]:
                raise changed(path)
        hashes.append(state.digest())
    return hashes
