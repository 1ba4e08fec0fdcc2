"""The distribution of each field of a corpus, in two passes and in bounded memory.

The first pass chooses up to `BINS` bins for each field. The second counts the documents in each bin
and group. For text, a bin is one of the commonest values. For numbers, it holds the values that are
equal once their last bits are cut off, and stands for the smallest of them. As few bits are cut as
possible, so a field with few distinct values is exact, and shard boundaries change nothing.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpus_pipeline.corpus.shards import Shard

BINS = 4096
MAX_GROUPS = 500
VALUE_CHARACTERS = 200  # by which text is compared
_CANDIDATES = 8 * BINS  # values of a text field that are remembered between shards
_LISTED_VALUES = 20
_QUANTILES = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999)

Counts = NDArray[np.int64]


class NumberBins(NamedTuple):
    lows: NDArray[Any]  # the smallest value of each bin, ascending
    highest: NDArray[Any]  # of all values, if there is one
    cut_bits: int = 0

    @classmethod
    def of(cls, values: NDArray[Any], cut_bits: int = 0) -> "NumberBins":
        ordered = np.sort(values)
        bits = (ordered.astype(np.float64) + 0.0).view(np.int64)  # -0.0 + 0.0 is 0.0
        steps = (bits[1:] ^ bits[:-1]).view(np.uint64)  # its top bit says which cuts keep it
        if len(steps) >= BINS:
            cut_bits = max(cut_bits, int(np.partition(steps, -BINS)[-BINS]).bit_length())
        starts = np.r_[True, steps >> np.uint64(cut_bits) > 0][: len(ordered)]
        return cls(ordered[starts], ordered[-1:].copy(), cut_bits)

    def merged(self, other: "NumberBins") -> "NumberBins":
        values = np.concatenate([self.lows, self.highest, other.lows, other.highest])
        return self.of(values, max(self.cut_bits, other.cut_bits))


Bins: TypeAlias = "NumberBins | pa.Array"  # the latter holds the commonest values


class Survey(NamedTuple):
    """What the first pass found: each field's bins, and the values of `by` that get a group."""

    schema: pa.Schema
    bins: Mapping[str, Bins]
    by: str | None
    groups: pa.Array | None


def _is_number(column_type: pa.DataType) -> bool:
    return column_type in (pa.int64(), pa.float64())


def _numbers(column: pa.ChunkedArray) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return the finite values, and which rows have one."""
    finite = pc.is_finite(column).fill_null(False)
    return column.filter(finite).to_numpy(), finite.to_numpy()


def _comparable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type == pa.string():
        return pc.utf8_slice_codeunits(column, 0, VALUE_CHARACTERS)
    if column.type == pa.float64():
        return pc.if_else(pc.is_finite(column), pc.add(column, 0.0), None)
    return column.cast(pa.string()) if column.type == pa.null() else column


def _commonest(column: pa.ChunkedArray) -> dict[Any, int]:
    values, counts = pc.value_counts(_comparable(column).drop_null()).flatten()
    top = np.argsort(-counts.to_numpy(), kind="stable")[:BINS]
    return dict(zip(values.take(top).to_pylist(), counts.take(top).to_pylist(), strict=True))


ShardSurvey = tuple[dict[str, NumberBins], dict[str, dict[Any, int]]]


def survey_shard(schema: pa.Schema, by: str | None, shard: Shard) -> ShardSurvey:
    numbers, values = {}, {}
    for column_field in schema:
        name, column = column_field.name, shard.fields(pa.schema([column_field]))[0]
        if _is_number(column.type):
            numbers[name] = NumberBins.of(_numbers(column)[0])
        if name == by or not _is_number(column.type):
            values[name] = _commonest(column)
    return numbers, values


def merge_surveys(schema: pa.Schema, by: str | None, surveys: Iterable[ShardSurvey]) -> Survey:
    bins: dict[str, Bins] = {}
    counters: dict[str, Counter[Any]] = {name: Counter() for name in schema.names}
    for numbers, values in surveys:
        for name, own in numbers.items():
            bins[name] = bins[name].merged(own) if name in bins else own
        for name, counts in values.items():
            counters[name].update(counts)
            if len(counters[name]) > 2 * _CANDIDATES:
                counters[name] = Counter(dict(counters[name].most_common(_CANDIDATES)))

    def commonest(name: str, limit: int) -> pa.Array:
        wanted = schema.field(name).type
        values = [value for value, _ in counters[name].most_common(limit)]
        return pa.array(values, pa.string() if wanted == pa.null() else wanted)

    bins = {name: bins[name] if name in bins else commonest(name, BINS) for name in schema.names}
    return Survey(schema, bins, by, commonest(by, MAX_GROUPS) if by else None)


def _index_in(column: pa.ChunkedArray, values: pa.Array) -> Counts:
    """Return each value's place among `values`, which are followed by others and by null."""
    column = _comparable(column)
    places = pc.index_in(column, values).fill_null(len(values)).to_numpy().astype(np.int64)
    return np.asarray(places + column.is_null().to_numpy())


def _width(bins: Bins) -> int:
    """A field's bins are followed by one for other values and one for null."""
    return len(bins.lows if isinstance(bins, NumberBins) else bins) + 2


class ShardCounts(NamedTuple):
    documents: Counts  # of each group
    bytes: Counts
    cells: dict[str, tuple[Counts, Counts]]  # for each field: group × width + bin, and its count


def count_shard(survey: Survey, shard: Shard) -> ShardCounts:
    def column_of(name: str) -> pa.ChunkedArray:
        return shard.fields(pa.schema([survey.schema.field(name)]))[0]

    groups, cells = np.zeros(shard.documents, np.int64), {}
    if survey.by:
        groups = _index_in(column_of(survey.by), survey.groups)
    for name, bins in survey.bins.items():
        if isinstance(bins, NumberBins):
            values, finite = _numbers(column_of(name))
            places = np.full(shard.documents, _width(bins) - 1)
            places[finite] = np.searchsorted(bins.lows, values, "right") - 1
        else:
            places = _index_in(column_of(name), bins)
        found, counts = np.unique(groups * _width(bins) + places, return_counts=True)
        cells[name] = found, counts
    count = _group_count(survey)
    sizes = np.bincount(groups, shard.sizes(), count).astype(np.int64)
    return ShardCounts(np.bincount(groups, minlength=count), sizes, cells)


def _group_count(survey: Survey) -> int:
    return 1 if survey.groups is None else _width(survey.groups)


@dataclass
class Profile:
    """The second pass's counts, added up."""

    survey: Survey
    _sizes: Counts = field(init=False)  # documents and bytes, for each group
    _counts: dict[str, Counts] = field(init=False)  # for each field, a row for each group

    def __post_init__(self) -> None:
        groups, bins = _group_count(self.survey), self.survey.bins
        self._sizes = np.zeros((groups, 2), np.int64)
        self._counts = {name: np.zeros((groups, _width(bins[name])), np.int64) for name in bins}

    def add(self, counts: ShardCounts) -> None:
        self._sizes += np.column_stack([counts.documents, counts.bytes])
        for name, (cells, documents) in counts.cells.items():
            self._counts[name].reshape(-1)[cells] += documents

    def to_json(self) -> dict[str, Any]:
        whole = self._described(slice(None))
        for name, bins in self.survey.bins.items():
            if isinstance(bins, NumberBins) and len(bins.lows):
                whole["fields"][name] |= {"min": bins.lows[0].item(), "max": bins.highest.item()}
        if self.survey.groups is None:
            return whole
        named = [{"value": value} for value in self.survey.groups.to_pylist()]
        groups = [
            label | self._described(slice(group, group + 1))
            for group, label in enumerate([*named, {"other_values": True}, {"value": None}])
            if self._sizes[group, 0]
        ]
        groups.sort(key=lambda group: -group["documents"])
        return whole | {"by": self.survey.by, "groups": groups}

    def histograms(self) -> dict[str, Any]:
        """Return each numeric field's bins, by their smallest values."""
        return {
            name: {
                "values": bins.lows.tolist(),
                "documents": self._counts[name].sum(0)[:-2].tolist(),
            }
            for name, bins in self.survey.bins.items()
            if isinstance(bins, NumberBins) and len(bins.lows)
        }

    def _described(self, groups: slice) -> dict[str, Any]:
        documents, size = self._sizes[groups].sum(0).tolist()
        fields = {
            name: _distribution(bins, self._counts[name][groups].sum(0))
            for name, bins in self.survey.bins.items()
        }
        return {"documents": documents, "bytes": size, "fields": fields}


def _distribution(bins: Bins, counts: Counts) -> dict[str, Any]:
    """A quantile is the smallest value that at least this share of the values do not exceed."""
    found: dict[str, Any] = {"nulls": int(counts[-1])}
    if not isinstance(bins, NumberBins):
        top = [n for n in np.argsort(-counts[:-2], kind="stable")[:_LISTED_VALUES] if counts[n]]
        commonest = [{"value": bins[n].as_py(), "documents": int(counts[n])} for n in top]
        return found | {
            "commonest": commonest,
            "others": int(counts[:-1].sum() - counts[top].sum()),
        }
    if not (total := counts[:-1].sum()):
        return found
    ranks = -(-np.rint(np.multiply(_QUANTILES, 1000)).astype(np.int64) * total // 1000)
    values = bins.lows[np.searchsorted(counts.cumsum(), ranks)].tolist()
    return found | {"quantiles": dict(zip(map(str, _QUANTILES), values, strict=True))}
