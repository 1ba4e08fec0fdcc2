"""The reader of huge Parquet pages against what pyarrow wrote."""

import random
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.formats.columnar import parquet_pages
from tests.reading.saving import read, stream_of


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(parquet_pages, "LARGE_PAGE_BYTES", 20_000)
    monkeypatch.setattr(parquet_pages, "CHUNK_BYTES", 50_000)


def table(nullable):
    rng = random.Random(0)
    words = [rng.randbytes(rng.choice([1, 3, 200])).hex() + "क " for _ in range(500)]
    long = ["".join(rng.choices(words, k=300)) for _ in range(6)]
    texts = ["a"] * 40 + rng.choices([*words, ""] + [None] * 50 * nullable, k=1100) + long * 2
    schema = pa.schema([("id", pa.int64()), pa.field("text", pa.string(), nullable)])
    return pa.table([range(len(texts)), texts], schema=schema)


@pytest.mark.parametrize("nullable", [False, True])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("dictionary_bytes", [None, 1000, 1 << 20])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "brotli"])
def test_the_values_are_those_that_were_written(
    tmp_path, codec, dictionary_bytes, version, nullable
):
    written, path = table(nullable), tmp_path / "a.parquet"
    pq.write_table(
        written,
        path,
        compression=codec,
        compression_level={"gzip": 1, "brotli": 1}.get(codec),
        use_dictionary=bool(dictionary_bytes),
        dictionary_pagesize_limit=dictionary_bytes,
        data_page_size=1000,
        data_page_version=version,
    )
    with path.open("rb", buffering=0) as stream:
        values = list(parquet_pages.large_column(stream, pq.read_metadata(path), 0, "text"))
    assert values == written["text"].cast(pa.binary()).to_pylist()


@pytest.mark.parametrize("kept", [(), ("id",)])
def test_rows_line_up_with_the_columns_that_pyarrow_reads(tmp_path, kept):
    pq.write_table(written := table(True), tmp_path / "a.parquet")
    stream = stream_of(tmp_path / "a.parquet", keep_fields=kept, skip_bad_records=True)
    [batch] = stream.map("test", lambda _, batch: batch)
    assert batch.texts.strings() == written.drop_null()["text"].to_pylist()
    assert not kept or batch.fields["id"] == written.drop_null()["id"]


def test_a_damaged_page_never_gives_a_traceback(tmp_path):
    pq.write_table(table(True).select(["text"]), path := tmp_path / "a.parquet")
    data, rng, read_to_the_end = path.read_bytes(), random.Random(0), 0
    second = pq.read_metadata(path).row_group(0).column(0).data_page_offset
    for at in [*range(4, 30), *range(second, second + 30)]:
        path.write_bytes(data[:at] + rng.randbytes(1) + data[at + 1 :])
        with suppress(InputError):
            read_to_the_end += bool(read(path, skip_bad_records=True))
    assert read_to_the_end < 30
