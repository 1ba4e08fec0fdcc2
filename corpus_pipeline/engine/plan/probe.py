"""Digests of input files, remembered for as long as the files stay unchanged."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from corpus_pipeline.engine.cache.digests import digest_blocks, join_digests, signature
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.display import progress_bar
from corpus_pipeline.engine.executors import Executor
from corpus_pipeline.errors import InputError
from corpus_pipeline.progress import listening

# File times tick coarsely. A file younger than this could change again and keep its signature.
_SETTLED_NS = 2_000_000_000


class InputProbe:
    def __init__(self, name: str, cache: Cache, executor: Executor) -> None:
        self._name, self._cache, self._executor = name, cache, executor
        self._signatures: dict[str, list[int]] = {}
        self._blocks: dict[str, list[str]] = {}

    def recall(self, topic: Any) -> Any:
        return self._cache.recall(["stage", topic])

    def digest_files(self, files: Sequence[tuple[str, int | None]]) -> list[str]:
        if not files:
            return []
        paths = [os.fspath(path) for path, _ in files]
        topic = ["file blocks", os.path.commonpath([min(paths), max(paths)])]
        known: dict[str, list[Any]] = self._cache.recall(topic) or {}
        settled = time.time_ns() - _SETTLED_NS
        signatures = [signature(path) for path in paths]
        self._signatures.update(zip(paths, signatures, strict=True))
        sizes = [
            status[1] if limit is None else min(limit, status[1])
            for (_, limit), status in zip(files, signatures, strict=True)
        ]
        labels = [f"{size}:{path}" for size, path in zip(sizes, paths, strict=True)]
        new = [i for i, label in enumerate(labels) if known.get(label, [None])[0] != signatures[i]]
        if new:
            total = sum(sizes[i] for i in new)
            with progress_bar(f"{self._name} (digest)", total) as bar, listening(bar):
                digests = digest_blocks([(paths[i], sizes[i]) for i in new], self._executor)
            self.check_unchanged()
            for i, blocks in zip(new, digests, strict=True):
                known[labels[i]] = [signatures[i], [block.hex() for block in blocks]]
            if any(signatures[i][3] < settled for i in new):
                self._cache.remember(topic, {k: v for k, v in known.items() if v[0][3] < settled})
        found = [known[label][1] for label in labels]
        self._blocks.update(zip(paths, found, strict=True))
        return [join_digests(list(map(bytes.fromhex, blocks))) for blocks in found]

    def block_digests(self, path: str) -> list[str]:
        return self._blocks[path]

    def check_unchanged(self) -> None:
        """Raise if a file is no longer the one that was digested, since its key would then lie."""
        for path, before in self._signatures.items():
            with suppress(FileNotFoundError):
                if signature(path) == before:
                    continue
            raise InputError(
                f"{path}: the file changed while it was read. "
                "Run again when nothing is writing to it."
            )
