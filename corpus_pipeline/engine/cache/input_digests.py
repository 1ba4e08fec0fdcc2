"""Digests of input files, remembered for as long as the files stay unchanged."""

import os
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from corpus_pipeline.engine.cache.digests import (
    Block,
    block_starts,
    blocks_of,
    hash_blocks,
    join_digests,
    signature,
)
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.executors import Executor
from corpus_pipeline.reading.sources.files import changed
from corpus_pipeline.stages.base import UNREAD

# File times tick coarsely. A file younger than this could change again and keep its signature.
_SETTLED_NS = 2_000_000_000
_SAVE_SECONDS = 30  # how much of the work a killed run loses


class _File(NamedTuple):
    path: str
    size: int  # of the part that counts
    signature: list[int]
    blocks: int
    digests: list[str]  # of the first so many blocks

    @property
    def is_digested(self) -> bool:
        return len(self.digests) == self.blocks

    def unread(self) -> list[Block]:
        return blocks_of(self.path, self.size, signature=self.signature)[len(self.digests) :]


class InputDigests:
    """Digests the blocks that no run has digested yet, in order, when they are first asked for.

    A file is a path, and a limit on the bytes that count. The workers stay a few blocks ahead.
    """

    def __init__(
        self, files: Sequence[tuple[str, int | None]], cache: Cache, executor: Executor
    ) -> None:
        self._cache, self._executor = cache, executor
        self._settled = time.time_ns() - _SETTLED_NS
        self.signatures = {path: signature(path) for path, _ in files}
        outermost = min(self.signatures), max(self.signatures)
        self._topic = ["block digests", os.path.commonpath(list(map(os.path.dirname, outermost)))]
        self._labelled: dict[str, _File] = {}  # by size and path, as in the cache's memo
        known = cache.recall(self._topic) or {}
        self._files = {(path, limit): self._file(path, limit, known) for path, limit in files}
        self._due = [file for file in self._labelled.values() if not file.is_digested]
        self._taking: Generator[bool] | None = None

    def _file(self, path: str, limit: int | None, known: dict[str, Any]) -> _File:
        status = self.signatures[path]
        size = status[1] if limit is None else min(limit, status[1])
        earlier, digests = known.get(label := f"{size}:{path}", (None, None))
        digests = digests if earlier == status else []
        file = _File(path, size, status, len(block_starts(size)), digests)
        return self._labelled.setdefault(label, file)

    def unread(self) -> dict[str, int]:
        """Return how many bytes are left of each file that has any blocks left."""
        left = (file for file in self._due if not file.is_digested)
        return {file.path: file.size - block_starts(file.size)[len(file.digests)] for file in left}

    def of_file(self, path: str, limit: int | None = None) -> str:
        """Return a file's digest, or UNREAD. This reads nothing."""
        file = self._files[path, limit]
        if not file.is_digested:
            return UNREAD
        return join_digests(list(map(bytes.fromhex, file.digests)))

    def of_blocks(self, path: str, which: slice) -> list[str]:
        file = self._files[path, None]
        while len(file.digests) < which.indices(file.blocks)[1]:
            self._take_one()
        return file.digests[which]

    def finish(self) -> None:
        while self._take_one():
            pass

    def stop(self) -> None:
        """End the work that is ahead. It begins again if more is asked for."""
        if self._taking:
            self._taking.close()
        self._taking = None

    def _take_one(self) -> bool:
        self._taking = self._taking or self._take()
        return next(self._taking, False)

    def _take(self) -> Generator[bool]:
        blocks = [block for file in self._due for block in file.unread()]
        owners = [file for file in self._due for _ in range(len(file.digests), file.blocks)]
        saved = time.monotonic()
        try:
            with closing(hash_blocks(blocks, self._executor)) as digests:
                for file, digest in zip(owners, digests, strict=True):
                    file.digests.append(digest.hex())
                    if time.monotonic() - saved > _SAVE_SECONDS:
                        self._save()
                        saved = time.monotonic()
                    yield True
        except FileNotFoundError as error:
            if error.filename not in self.signatures:
                raise
            raise changed(error.filename) from None
        finally:
            if owners:
                self._save()

    def _save(self) -> None:
        settled = {
            label: [file.signature, file.digests]
            for label, file in self._labelled.items()
            if file.signature[3] < self._settled
        }
        if settled:
            self._cache.remember(self._topic, (self._cache.recall(self._topic) or {}) | settled)
