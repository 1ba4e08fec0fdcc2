"""What a stage does to the documents of one shard, and how that is stored."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import isroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from corpus_pipeline.corpus.excerpts import Excerpts, Ranges, joined
from corpus_pipeline.corpus.shards import Added, Origins, Shard, write_shard
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.files import load_array, read_json, write_json

if TYPE_CHECKING:
    import pyarrow as pa

_ADDED_FILE, _DROPPED_FILE, _REASONS_FILE = "added.arrow", "dropped.npy", "reasons.npy"
_DROPS_FILE, _MATCHES_FILE, _LABELS_FILE = "drops.npy", "matches.npy", "labels.json"
_ROWS_PER_WRITE = 1 << 14


class Matches(NamedTuple):
    """Other documents: number `i` is on line `lines[i]` of the file `labels[files[i]]`."""

    labels: Sequence[dict[str, str]]
    files: NDArray[np.int64]
    lines: NDArray[np.int64]


@dataclass(frozen=True)
class Edit:
    """Each array has one item for each of the shard's documents. The default changes nothing."""

    drop: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)  # the first reason counts
    texts: Texts | None = None  # the new text
    ranges: Ranges | None = None  # or, if it is only cut, what remains of the old
    sizes: NDArray[np.int64] | None = None  # the bytes to keep of each document
    parts: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)  # named outputs
    counts: Mapping[str, int] = field(default_factory=dict)  # metrics, summed over the shards
    matches: Matches | None = None  # only for the dropped documents: what each one matched
    fields: pa.Table | None = None  # to add


Editor = Callable[[Shard], Edit]


def edit_task(
    editor: Editor, shard: Shard, text_only: bool = False
) -> tuple[Callable[[Shard, Path], Any], Any]:
    """Return the function and the key of the task that edits a shard.

    With `text_only`, the editor reads no fields and writes no text, so added fields cannot matter.
    """
    read = shard.text_digest if text_only else replace(shard, lines_before=0).digest
    return partial(store_edit, editor), [edit_key(editor), read]


def store_edit(editor: Editor, shard: Shard, folder: Path) -> dict[str, Any]:
    """Edit a shard, and write the result into `folder`. `open_edited` reads the value returned."""
    edit, text, added, dropped, given = editor(shard), None, None, None, shard
    if edit.fields is not None:
        from corpus_pipeline.corpus.fields import write_added

        write_added(folder / _ADDED_FILE, edit.fields, shard.stored_places())
        added = xxh3_128_hexdigest((folder / _ADDED_FILE).read_bytes())
    texts = edit.texts
    if edit.ranges is not None:
        np.save(Excerpts(folder / "text", shard).file, edit.ranges)
        texts = joined(shard.texts(), edit.ranges, np.arange(shard.documents))  # for its digest
    if texts is not None:
        fields = shard.fields() if shard.has_fields else None
        cut = shard.cut_documents().tolist()
        origins, is_copy = replace(shard, lines_before=0).origins(), edit.ranges is None
        shard = write_shard(folder / "text", texts, origins, fields, with_text=is_copy)
        text = shard.documents, shard.bytes, shard.stored_digest, cut
    sizes = shard.sizes() if edit.sizes is None else edit.sizes
    kept, reasons, counts = np.ones(len(sizes), bool), np.zeros(len(sizes), np.intp), {"dropped": 0}
    for number, (reason, mask) in enumerate(edit.drop.items()):
        counts[f"dropped.{reason}"] = int(np.count_nonzero(mask & kept))
        reasons[mask & kept] = number
        kept &= ~mask
    counts["dropped"] = sum(counts.values())
    if counts["dropped"]:
        np.save(
            folder / _DROPS_FILE, np.stack([np.flatnonzero(~kept), reasons[~kept]]).astype("<u4")
        )
        dropped = _store_dropped(given, ~kept, reasons, folder)
        if edit.matches:
            np.save(folder / _MATCHES_FILE, np.stack([edit.matches.files, edit.matches.lines]))
            write_json(folder / _LABELS_FILE, edit.matches.labels)
    parts = {}
    for name, mask in (edit.parts or {"": kept}).items():
        which = np.flatnonzero(mask & kept)
        parts[name] = _store_selection(shard, folder / f"kept-{name}.npy", which, sizes[which])
    return {
        "text": text,
        "added": added,
        "parts": parts,
        "dropped": dropped,
        "reasons": [*edit.drop],
        "counts": {**counts, **edit.counts},
    }


def _store_selection(
    shard: Shard, path: Path, which: NDArray[np.intp], sizes: NDArray[np.int64]
) -> tuple[int, int, str | None] | None:
    """Return None if that is the whole shard. `_open_selection` reads the value."""
    part = shard.select(path, which, sizes)
    return None if part is shard else (part.documents, part.bytes, part.selection_digest)


def _open_selection(shard: Shard, path: Path, selected: Any) -> Shard:
    if not selected:
        return shard
    documents, size, digest = selected
    return replace(shard, documents=documents, bytes=size, selection=path, selection_digest=digest)


def _store_dropped(
    shard: Shard, dropped: NDArray[np.bool_], reasons: NDArray[np.intp], folder: Path
) -> Any:
    which, places = np.flatnonzero(dropped), shard.stored_places()
    np.save(folder / _REASONS_FILE, stored := reasons[places].astype("<u2"))
    selected = _store_selection(shard, folder / _DROPPED_FILE, which, shard.sizes()[which])
    return selected, xxh3_128_hexdigest(stored.tobytes())


def open_dropped(shard: Shard, stored: Any, folder: Path) -> Shard:
    """The dropped documents with their reasons, and with the text that the editor was given."""
    selected, digest = stored["dropped"]
    reasons = Added(folder / _REASONS_FILE, digest, tuple(stored["reasons"]))
    shard = replace(shard, added=(*shard.added, reasons))
    return _open_selection(shard, folder / _DROPPED_FILE, selected)


def dropped_rows(task: tuple[Shard, Any, Path]) -> bytes:
    """Return a shard's rows of dropped.jsonl, from the value and folder of `store_edit`."""
    shard, stored, folder = task
    (which, reasons), matches = load_array(folder / _DROPS_FILE).astype(np.intp), None
    if (folder / _MATCHES_FILE).exists():
        matches = Matches(read_json(folder / _LABELS_FILE), *load_array(folder / _MATCHES_FILE))
    # A mix's sources often have files of the same name.
    extra = {"mix_source": shard.mixed_from} if shard.mixed_from else {}
    endings = [{"reason": reason} | extra for reason in stored["reasons"]]
    return b"".join(_json_lines(shard.origins(which), reasons, endings, matches))


def open_edited(shard: Shard, stored: Any, folder: Path) -> Iterator[tuple[str, Shard]]:
    """Each part's name and shard. A task's folder is renamed, so paths are made only now."""
    if stored["added"]:
        shard = replace(shard, added=(*shard.added, Added(folder / _ADDED_FILE, stored["added"])))
    if stored["text"]:
        documents, size, digest, cut = stored["text"]
        new = Shard(folder / "text", documents, size, digest, lines_before=shard.lines_before)
        if (excerpts := Excerpts(new.stem, shard)).file.exists():
            new = replace(new, store=excerpts)
        shard = replace(new, mixed_from=shard.mixed_from, repeated=shard.repeated, cut=tuple(cut))
    for name, selected in stored["parts"].items():
        yield name, _open_selection(shard, folder / f"kept-{name}.npy", selected)


def edit_key(value: Any) -> Any:
    """Describe an editor for a task's key: its function, and the arguments that are bound to it.

    A method's stage is left out, since the engine adds its settings. An argument with a `digest`
    is that digest. One of an unknown type is refused, so that nothing can be missing from a key.
    """
    if isinstance(digest := getattr(value, "digest", None), str):
        return digest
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
    origins: Origins,
    reasons: NDArray[np.intp],
    endings: list[dict[str, str]],
    matches: Matches | None,
) -> Iterator[bytes]:
    """The rows of dropped.jsonl, with no Python call for each.

    A row is laid out in fixed-width columns (up to a line number, its digits, what follows) that
    are padded with zero bytes. JSON holds no zero byte, so deleting them all leaves the text.
    """
    heads = _padded([f'{{"file": {_json(name)}, "line": ' for name in origins.names])
    middles = _padded([f", {_json(ending)[1:-1]}" for ending in endings])
    if matches:
        labels = _padded([f', "match": {_json(label)[:-1]}, "line": ' for label in matches.labels])
    tail = _padded(["}}\n" if matches else "}\n"])
    for first in range(0, len(reasons), _ROWS_PER_WRITE):
        rows = slice(first, first + _ROWS_PER_WRITE)
        columns = [heads[origins.files[rows]], _digits(origins.lines[rows]), middles[reasons[rows]]]
        if matches:
            columns += [labels[matches.files[rows]], _digits(matches.lines[rows])]
        columns.append(tail.repeat(len(columns[0]), axis=0))
        yield np.hstack(columns).tobytes().replace(b"\0", b"")


def _digits(lines: NDArray[np.integer]) -> NDArray[np.uint8]:
    leading = lines[:, None] // 10 ** np.arange(len(str(lines.max())))[::-1]
    return np.asarray((leading % 10 + ord("0")) * (leading > 0), np.uint8)  # lines count from 1


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _padded(rows: Sequence[str]) -> NDArray[np.uint8]:
    return np.array([row.encode(errors="backslashreplace") for row in rows])[:, None].view(np.uint8)
