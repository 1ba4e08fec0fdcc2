"""JSON Lines."""

from collections.abc import Iterator

from corpus_pipeline.corpus.readers.batches import Batch, collect
from corpus_pipeline.corpus.readers.json_records import parse_line
from corpus_pipeline.corpus.readers.sources import ReadOptions


def read_lines(data: bytes, options: ReadOptions) -> Iterator[Batch]:
    lines = data.split(b"\n")
    parsed = enumerate((parse_line(line, options) for line in lines), 1)
    records = ((number, record) for number, record in parsed if record is not None)
    *most, last = collect(records, options.skip_bad_records)
    yield from most
    yield last._replace(line_ends=len(lines) - 1)
