"""Digests of input files, remembered for as long as the files stay unchanged."""

import os
import time
from collections.abc import Sequence
from typing import Any

from corpus_pipeline.engine.cache.digests import digest_files, signature
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.display import progress_bar
from corpus_pipeline.engine.executors.local import Executor
from corpus_pipeline.errors import InputError
from corpus_pipeline.progress import listening

# File times tick coarsely. A file younger than this could change again and keep its signature.
_SETTLED_NS = 2_000_000_000


class InputProbe:
    def __init__(self, name: str, cache: Cache, executor: Executor) -> None:
        self._name, self._cache, self._executor = name, cache, executor

    def recall(self, topic: Any) -> Any:
        return self._cache.recall(["stage", topic])

    def digest_files(self, files: Sequence[tuple[str, int | None]]) -> list[str]:
        if not files:
            return []
        paths = [os.fspath(path) for path, _ in files]
        topic = ["files", os.path.commonpath([min(paths), max(paths)])]
        known: dict[str, list[Any]] = self._cache.recall(topic) or {}
        settled = time.time_ns() - _SETTLED_NS
        signatures = [signature(path) for path in paths]
        sizes = [
            status[1] if limit is None else min(limit, status[1])
            for (_, limit), status in zip(files, signatures, strict=True)
        ]
        labels = [f"{size}:{path}" for size, path in zip(sizes, paths, strict=True)]
        new = [i for i, label in enumerate(labels) if known.get(label, [None])[0] != signatures[i]]
        if new:
            total = sum(sizes[i] for i in new)
            with progress_bar(f"{self._name} (digest)", total) as bar, listening(bar):
                digests = digest_files([(paths[i], sizes[i]) for i in new], self._executor)
            for i, digest in zip(new, digests, strict=True):
                if signature(paths[i]) != signatures[i]:
                    raise InputError(
                        f"{paths[i]}: the file changed while it was read. "
                        "Run again when nothing is writing to it."
                    )
                known[labels[i]] = [signatures[i], digest]
            if any(signatures[i][3] < settled for i in new):
                self._cache.remember(topic, {k: v for k, v in known.items() if v[0][3] < settled})
        return [known[label][1] for label in labels]
