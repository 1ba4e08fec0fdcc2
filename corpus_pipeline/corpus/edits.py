"""What a stage does to the documents of one shard, and how that is stored."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import isroutine
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from corpus_pipeline.corpus.shards import Origins, Shard, write_shard
from corpus_pipeline.corpus.texts import Texts

DROPPED_FILE = "dropped.jsonl"
_ROWS_PER_WRITE = 1 << 14


@dataclass(frozen=True)
class Edit:
    """Each array has one item for each of the shard's documents. The default changes nothing."""

    drop: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)  # the first reason counts
    texts: Texts | None = None  # the new text
    sizes: NDArray[np.int64] | None = None  # the bytes to keep of each document
    parts: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)  # named outputs
    counts: Mapping[str, int] = field(default_factory=dict)  # metrics, summed over the shards


Editor = Callable[[Shard], Edit]


def store_edit(task: tuple[Editor, Shard], folder: Path) -> dict[str, Any]:
    """Edit a shard, and write the result into `folder`. `open_edited` reads the value returned."""
    make_edit, shard = task
    edit, source = make_edit(shard), shard.mixed_from
    if edit.texts is not None:
        fields = shard.fields() if shard.fields_file.exists() else None
        shard = write_shard(folder / "text", edit.texts, shard.origins(), fields)
    sizes = shard.sizes() if edit.sizes is None else edit.sizes
    kept, reasons, counts = np.ones(len(sizes), bool), np.zeros(len(sizes), np.intp), {"dropped": 0}
    for number, (reason, mask) in enumerate(edit.drop.items()):
        counts[f"dropped.{reason}"] = int(np.count_nonzero(mask & kept))
        reasons[mask & kept] = number
        kept &= ~mask
    counts["dropped"] = sum(counts.values())
    with (folder / DROPPED_FILE).open("wb") as file:
        if counts["dropped"]:
            # A mix's sources often have files of the same name.
            extra = {"mix_source": source} if source else {}
            endings = [{"reason": reason} | extra for reason in edit.drop]
            file.writelines(_json_lines(shard.origins().take(~kept), reasons[~kept], endings))
    parts = {}
    for name, mask in (edit.parts or {"": kept}).items():
        which = np.flatnonzero(mask & kept)
        part = shard.select(folder / f"kept-{name}.npy", which, sizes[which])
        parts[name] = None if part is shard else (part.documents, part.bytes, part.selection_digest)
    text = None if edit.texts is None else (shard.documents, shard.bytes, shard.stored_digest)
    return {"text": text, "parts": parts, "counts": {**counts, **edit.counts}}


def open_edited(shard: Shard, stored: Any, folder: Path) -> Iterator[tuple[str, Shard]]:
    """Each part's name and shard. A task's folder is renamed, so paths are made only now."""
    if stored["text"]:
        documents, size, digest = stored["text"]
        shard = Shard(folder / "text", documents, size, digest, mixed_from=shard.mixed_from)
    for name, selected in stored["parts"].items():
        part = shard
        if selected:
            documents, size, digest = selected
            part = replace(shard, selection=folder / f"kept-{name}.npy", selection_digest=digest)
            part = replace(part, documents=documents, bytes=size)
        yield name, part


def edit_key(value: Any) -> Any:
    """Describe an editor for a task's key: its function, and the arguments that are bound to it.

    A method's stage is left out, since the engine adds its settings. An argument of another type
    is refused, so that nothing can be missing from a key.
    """
    if isinstance(value, partial):
        return edit_key([value.func, value.args, value.keywords])
    if isroutine(value):
        return value.__qualname__
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, xxh3_128_hexdigest(value.tobytes())]
    if isinstance(value, dict):
        return edit_key(list(value.items()))
    if isinstance(value, list | tuple):
        return [edit_key(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value).__name__ == "Schema":  # pyarrow is slow to import
        return xxh3_128_hexdigest(value.serialize())
    raise TypeError(f"a task's key cannot describe a {type(value).__name__}")


def _json_lines(
    origins: Origins, reasons: NDArray[np.intp], endings: list[dict[str, str]]
) -> Iterator[bytes]:
    """The rows of dropped.jsonl, with no Python call for each.

    A row is laid out in fixed-width columns (up to the line number, its digits, the rest) that are
    padded with zero bytes. JSON holds no zero byte, so deleting them all leaves the text.
    """
    heads = _padded([f'{{"file": {_json(name)}, "line": ' for name in origins.names])
    tails = _padded([f", {_json(ending).removeprefix('{')}\n" for ending in endings])
    powers = 10 ** np.arange(len(str(origins.lines.max())))[::-1]
    for first in range(0, len(reasons), _ROWS_PER_WRITE):
        rows = slice(first, first + _ROWS_PER_WRITE)
        leading = origins.lines[rows, None] // powers
        digits = ((leading % 10 + ord("0")) * (leading > 0)).astype(np.uint8)  # lines count from 1
        table = np.hstack([heads[origins.files[rows]], digits, tails[reasons[rows]]])
        yield table.tobytes().replace(b"\0", b"")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _padded(rows: Sequence[str]) -> NDArray[np.uint8]:
    return np.array([row.encode(errors="backslashreplace") for row in rows])[:, None].view(np.uint8)
