"""Documents saved in every format and compression, and read back."""

import bz2
import csv
import gzip
import io
import json
import lzma

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_pipeline.cli.counting import map_batches
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.loading.driver import Driver
from corpus_pipeline.reading.sources.listing import find_files
from corpus_pipeline.reading.sources.streams import zstd

COMPRESSORS = {"gz": gzip.compress, "zst": zstd.compress, "bz2": bz2.compress, "xz": lzma.compress}


def jsonl(documents, ascii=False):
    rows = ({"id": i, "text": text} for i, text in enumerate(documents))
    return "".join(json.dumps(row, ensure_ascii=ascii) + "\n" for row in rows).encode()


def json_array(documents):
    rows = [{"id": i, "text": text} for i, text in enumerate(documents)]
    return (json.dumps(rows, ensure_ascii=False, indent=1) + "\n").encode()


def delimited(documents, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([("id", "text"), *enumerate(documents)])
    return out.getvalue().encode()


def parquet(columns, rows=3):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out, row_group_size=rows)
    return out.getvalue()


def arrow(columns, writer=pa.ipc.new_stream):
    out, table = io.BytesIO(), pa.table(columns)
    with writer(out, table.schema) as file:
        file.write_table(table, 3)
    return out.getvalue()


def _columns(documents):
    return {"id": range(len(documents)), "text": pa.array(documents, pa.string())}


WRITERS = {
    "jsonl": jsonl,
    "ndjson": lambda documents: jsonl(documents, ascii=True),
    "json": json_array,
    "csv": delimited,
    "tsv": lambda documents: delimited(documents, "\t"),
    "parquet": lambda documents: parquet(_columns(documents)),
    "arrow": lambda documents: arrow(_columns(documents)),
    "feather": lambda documents: arrow(_columns(documents), pa.ipc.new_file),
}


def stream_of(path, format=None, text_field="text", **options):
    fields = (text_field,) if isinstance(text_field, str) else tuple(text_field)
    files = find_files([str(path)], (), format, allow_duplicates=True).files
    return Driver(files, ReadOptions(fields, **options), "skip it")


def texts_of(stream):
    return [text for batch in batches_of(stream) for text in batch.texts.strings()]


def batches_of(stream):
    return map_batches(stream, "test", lambda task, number, batch: batch)


def read(path, **options):
    return texts_of(stream_of(path, **options))
