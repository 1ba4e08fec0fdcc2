"""What a stage uses to identify its files, and the check that they then stay as they were."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from corpus_pipeline import hashes
from corpus_pipeline.engine.cache.digests import signature
from corpus_pipeline.engine.cache.input_digests import InputDigests
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.display import progress_bar
from corpus_pipeline.engine.executors import Executor
from corpus_pipeline.progress import listening
from corpus_pipeline.reading.sources.files import changed
from corpus_pipeline.stages.base import UNREAD, Source

# A stage whose digests are left for later lists its files once more. That takes as long as
# reading so many bytes of each.
_LISTING_BYTES = 100_000


class InputProbe:
    def __init__(self, name: str, cache: Cache, executor: Executor) -> None:
        self._name, self._cache, self._executor = name, cache, executor
        self.signatures: dict[str, list[int]] = {}
        self._digests: InputDigests  # of the latest files
        self.has_unread = False

    def recall(self, topic: Any) -> Any:
        return self._cache.recall(["stage", topic])

    def digest_files(
        self, files: Sequence[tuple[str, int | None]], may_wait: bool = False
    ) -> list[str]:
        if not files:
            return []
        files = [(os.fspath(path), limit) for path, limit in files]
        self._digests = InputDigests(files, self._cache, self._executor)
        self.signatures |= self._digests.signatures
        unread, much = self._digests.unread(), hashes.DIGEST_BLOCK_BYTES
        is_much = sum(unread.values()) > much + _LISTING_BYTES * len(files)
        if may_wait and is_much and self._executor.in_process:  # a cluster has no memory in common
            for path in unread:
                open(path, "rb").close()  # one that may not be read stops the run now
            self.has_unread = True
        else:
            self._read_rest()
        return [self._digests.of_file(*file) for file in files]

    def block_digests(self, path: str, which: slice) -> list[str]:
        return self._digests.of_blocks(path, which)

    def completed(self, sources: Sequence[Source]) -> list[Source]:
        """Return the sources with a digest in the place of each UNREAD."""
        self._read_rest()
        return [
            each._replace(digest=self._digests.of_file(each.location))
            if each.digest == UNREAD
            else each
            for each in sources
        ]

    def stop_reading(self) -> None:
        if self.has_unread:
            self._digests.stop()

    def _read_rest(self) -> None:
        if unread := self._digests.unread():
            label, total = f"{self._name} (digest)", sum(unread.values())
            with progress_bar(label, total) as bar, listening(bar):
                self._digests.finish()
        self.has_unread = False

    def check_unchanged(self) -> None:
        """Raise if a file is no longer the one that was digested, since its key would then lie."""
        for path, before in self.signatures.items():
            with suppress(FileNotFoundError):
                if signature(path) == before:
                    continue
            raise changed(path)
