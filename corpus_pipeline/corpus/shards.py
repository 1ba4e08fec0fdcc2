"""A stored corpus: memory-mapped shards of text, and a selection from each.

A shard is stored as files with one stem: `.utf8` holds the documents end to end, `.npy` a row for
each (where it ends, and the file and line that it came from), `.json` the files' names, and
`.arrow` the kept fields, if there are any. A shard with a `TextStore` has no `.utf8`.
A selection is a `.npy` of (document, bytes kept) rows, so sampling or splitting copies no text.
Fields that a stage adds lie in files of their own (`Added`), so that copies no text either.
A shard's `digest` covers all that can be read from it, and not where that lies.
"""

from __future__ import annotations

import mmap
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128, xxh3_128_hexdigest

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.files import load_array, read_json, write_json

if TYPE_CHECKING:
    import pyarrow as pa

_DOCUMENT = np.dtype([("end", "<i8"), ("line", "<i8"), ("file", "<i4")])


@dataclass(frozen=True)
class Origins:
    """Document `i` began on line (or row) `lines[i]` of the file called `names[files[i]]`."""

    names: Sequence[str]
    files: NDArray[np.integer]
    lines: NDArray[np.integer]

    def take(self, which: NDArray[np.integer] | NDArray[np.bool_]) -> Origins:
        return Origins(self.names, self.files[which], self.lines[which])

    def place(self, document: int) -> str:
        return f"{self.names[self.files[document]]}:{self.lines[document]}"


class TextStore(Protocol):
    """Where a shard's text comes from if it is not stored. It must pickle."""

    def read(self, which: NDArray[np.int64]) -> Texts:
        """These documents, of those that `write_shard` was given."""

    def to_json(self) -> Any:
        """What the corpus index keeps in order to restore this store."""


class Added(NamedTuple):
    """Fields that a stage added, with a row for each stored document. A later one's name wins.

    The file is an Arrow table. With `reasons`, it is a `.npy` of indices into them, and stands for
    the field `drop_reason`: stages that drop documents then need not import pyarrow, which is slow.
    """

    file: Path
    digest: str
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shard:
    """A light, picklable handle: text is read only by whoever calls `texts`."""

    stem: Path
    documents: int
    bytes: int
    stored_digest: str = ""  # of the text, origins and fields that `write_shard` was given
    selection: Path | None = None
    selection_digest: str | None = None
    # A reader that starts in the middle of a file learns its line numbers only afterwards.
    lines_before: int = 0
    store: TextStore | None = None
    # The name of its corpus in each mix that it went through, the last mix first: "indic/hindi".
    mixed_from: str | None = None
    repeated: bool = False  # whether it is part of a further pass of `when_short: repeat`
    cut: tuple[int, ...] = ()  # the stored documents that a byte budget cut short
    added: tuple[Added, ...] = ()

    @property
    def text_digest(self) -> str:
        """For the key of a task that reads nothing but `texts`."""
        return xxh3_128_hexdigest(repr((self.stored_digest, self.selection_digest)).encode())

    @property
    def digest(self) -> str:
        held = self.text_digest, self.lines_before, self.mixed_from, self.repeated, self.cut
        added = [(fields.digest, fields.reasons) for fields in self.added]
        return xxh3_128_hexdigest(repr((*held, *added)).encode())

    @property
    def source(self) -> str | None:
        """Its corpus's name in the last mix."""
        return self.mixed_from and self.mixed_from.partition("/")[0]

    @property
    def fields_file(self) -> Path:
        return self.stem.with_suffix(".arrow")

    @property
    def has_fields(self) -> bool:
        return bool(self.added) or self.fields_file.exists()

    def _rows(self) -> NDArray[np.void]:
        return load_array(self.stem.with_suffix(".npy"), mapped=True)

    def _selected(self) -> NDArray[np.int64]:
        """Two rows: the stored documents that are in this shard, and the bytes kept of each."""
        if self.selection is None:
            return np.stack([np.arange(self.documents), np.diff(self._rows()["end"], prepend=0)])
        return np.asarray(load_array(self.selection), np.int64)

    def sizes(self) -> NDArray[np.int64]:
        return np.asarray(self._selected()[1])

    def cut_documents(self) -> NDArray[np.int64]:
        """Which of its documents a byte budget cut short."""
        return np.flatnonzero(np.isin(self._selected()[0], self.cut) if self.cut else [])

    def noting_cut(self, which: NDArray[np.int64]) -> Shard:
        return replace(self, cut=(*self.cut, *self._selected()[0][which].tolist()))

    def texts(self) -> Texts:
        if self.store and self.selection is None:
            return self.store.read(np.arange(self.documents))
        documents, kept = self._selected()
        if self.store:
            whole = self.store.read(documents)
            return Texts(whole.data, whole.starts, whole.starts + kept)
        offsets = np.r_[0, self._rows()["end"]]
        with self.stem.with_suffix(".utf8").open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if offsets[-1] else b""
        starts = offsets[documents]
        return Texts(np.frombuffer(data, np.uint8), starts, starts + kept)

    def origins(self, which: NDArray[np.integer] | None = None) -> Origins:
        """The origins of all documents, or of some without reading the others' rows."""
        rows, documents = self._rows(), np.arange(self.documents) if which is None else which
        if self.selection is not None:
            documents = load_array(self.selection, mapped=True)[0][documents]
        names = read_json(self.stem.with_suffix(".json"))
        return Origins(names, rows["file"][documents], rows["line"][documents] + self.lines_before)

    def fields(self, schema: pa.Schema | None = None) -> pa.Table:
        """A row for each document. With `Corpus.field_schema`, all shards' tables are alike."""
        from corpus_pipeline.corpus.fields import read_fields

        return read_fields(self, self._selected()[0], schema)

    def stored_places(self) -> NDArray[np.int64]:
        """Each stored document's position in this shard, or -1 if it is not selected."""
        places = np.full(len(self._rows()), -1)
        places[self._selected()[0]] = np.arange(self.documents)
        return places

    def select(self, path: Path, which: NDArray[np.integer], kept: NDArray[np.int64]) -> Shard:
        """Keep the first `kept[i]` bytes of document `which[i]`, and save that choice as `path`."""
        selected = self._selected()
        selection = np.stack([selected[0][which], kept])
        if np.array_equal(selection, selected):
            return self
        np.save(path, rows := selection.astype("<u4"))
        return replace(
            self,
            documents=len(kept),
            bytes=int(kept.sum()),
            selection=path,
            selection_digest=xxh3_128_hexdigest(rows.tobytes()),
        )


def write_shard(
    stem: Path,
    texts: Texts,
    origins: Origins,
    fields: pa.Table | None = None,
    *,
    with_text: bool = True,
) -> Shard:
    """Store documents. Without their text, the caller must give the shard a `store`."""
    shard = Shard(stem, len(texts), int(texts.sizes.sum()))
    rows = np.empty(len(texts), _DOCUMENT)
    rows["end"], rows["line"], rows["file"] = np.cumsum(texts.sizes), origins.lines, origins.files
    np.save(stem.with_suffix(".npy"), rows)
    write_json(stem.with_suffix(".json"), list(origins.names))
    digest = xxh3_128(b"%d:%b%b" % (len(rows), rows.tobytes(), ascii([*origins.names]).encode()))
    with stem.with_suffix(".utf8").open("wb") if with_text else nullcontext() as file:
        for run in texts.runs():
            digest.update(run)
            if file:
                file.write(run)
    if fields is not None:
        from corpus_pipeline.corpus.fields import write_fields

        write_fields(shard.fields_file, fields)
        digest.update(shard.fields_file.read_bytes())
    return replace(shard, stored_digest=digest.hexdigest())


@dataclass(frozen=True)
class Corpus:
    """Documents in order. A shard may appear more than once."""

    shards: Sequence[Shard]

    @property
    def documents(self) -> int:
        return sum(shard.documents for shard in self.shards)

    @property
    def bytes(self) -> int:
        return sum(shard.bytes for shard in self.shards)

    @property
    def digest(self) -> str:
        digests = (shard.digest for shard in self.shards if shard.documents)
        return xxh3_128_hexdigest("".join(digests).encode())

    @property
    def shard_bytes(self) -> list[int]:
        return [shard.bytes for shard in self.shards]

    @property
    def first_positions(self) -> list[int]:
        """The number of documents before each shard."""
        return list(accumulate((shard.documents for shard in self.shards), initial=0))[:-1]

    @property
    def sources(self) -> dict[str, Corpus]:
        """What is left of each source of a mix, in order. Empty if the corpus was never mixed."""
        shards: dict[str, list[Shard]] = {}
        for shard in self.shards:
            if shard.source is not None:
                shards.setdefault(shard.source, []).append(shard)
        return {name: Corpus(own) for name, own in shards.items()}

    @property
    def has_fields(self) -> bool:
        return any(shard.has_fields for shard in self.shards)

    @property
    def field_names(self) -> list[str]:
        shards = [shard for shard in self.shards if shard.has_fields]
        names = (name for shard in shards for name in Corpus([shard]).field_schema().names)
        return list(dict.fromkeys(names))

    def field_schema(self, names: Collection[str] | None = None) -> pa.Schema:
        """The fields that any shard has, or only those in `names`. Clashing types are an error."""
        from corpus_pipeline.corpus.fields import common_schema

        return common_schema(self.shards, names)
