"""Which files of a folder or glob are read, for layouts that people really have."""

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.listing import find_files
from tests.reading.saving import read

# A layout lists file names. Those that must be skipped start with a minus sign.
CLEAR = {
    "Hub repository": "-.gitattributes -README.md -LICENSE -name.py data/train-00000.parquet",
    "save_to_disk": "data-00000-of-00001.arrow -state.json -dataset_info.json -tmp3k_x9abc "
    "-cache-0a1b2c3d4e5f6a7b.arrow -cache-0a1b2c3d4e5f6a7b_00001_of_00002.arrow",
    "Spark": "part-00000.json -_SUCCESS -.part-00000.json.crc -_temporary/0/part-00001.json",
    "Dask": "part.0.parquet part.1.parquet -_metadata -_common_metadata",
    "download": "a.jsonl.gz -b.jsonl.gz.part -c.jsonl.tmp -SHA256SUMS -checksums.txt -a.md5",
    "table": "train.csv -requirements.txt -README.txt -config.json",
    "data named like metadata": "city.json state.json -metadata.json",
    "records and images": "metadata.jsonl -1.png -2.JPG",
    "captions": "metadata.json -README.md -1.png",
    "text": "a.txt b.txt -README.md -md5sums.txt -metadata.json",
    "titles": "train-journey.txt test-cricket.txt monsoon.txt ferry.txt",
    "manual": "README.md guide.md -logo.svg",
    "README alone": "README.md",
    "scripts": "README.md checksum.py license.py -config.json",
    "project": "README.md Makefile main.rs -package.json -Cargo.lock",
    "package": "a/__init__.py a/train.py a/test/test_b.py -a/x.so -LICENSE",
    "two languages": "hi/train.jsonl en/train.jsonl",
    "two languages in two forms": "hi/train.jsonl.gz en/train.jsonl",
}
# Each with words of the one warning that it must raise.
DOUBTFUL = [
    ("a.txt -readme_stories.txt", "may be data: 'readme_stories.txt'"),
    ("a-long-name.jsonl -b.jsonl.lz4", "may be data: 'b.jsonl.lz4'"),
    ("train.jsonl test.jsonl", "joined into one corpus: test ('test.jsonl') and train"),
    ("train/0.arrow validation/0.arrow -dataset_dict.json", "splits are joined"),
    ("wiki.train.txt wiki.valid.txt", "splits are joined"),
]
# Each with the format that reads the files without a minus sign.
AMBIGUOUS = [
    ("reviews.csv -Makefile", "csv"),
    ("reviews.csv -scrape.py", "csv"),
    ("train.jsonl -urls.txt", "jsonl"),
    ("a.parquet -a.py -b.py -c.py", "parquet"),
    ("setup.py a.py -tests/cases.jsonl", "text"),
    ("a.py b.py c.py -reviews.csv", "text"),
    ("a.txt fetch.sh", "text"),
    ("city.json stats.json", "json"),
    ("-run.py AA/wiki_00", "jsonl"),
]
COPIES = [
    ("hi/csv/a.csv hi/parquet/a.parquet", "differ only in format"),
    ("part-0.parquet -_delta_log/0.json", "Delta table"),
    ("a.jsonl a.jsonl.gz", "'a.jsonl' and 'a.jsonl.gz' differ only in format or compression"),
    ("train.csv data/train-00000-of-00001.parquet", "differ only in format"),
    ("data-00000-of-00001.arrow data-00000-of-00002.arrow", "two different exports"),
]


@pytest.fixture
def warnings_of(save):
    """Write a layout, check which files are read and that all are accounted for."""

    def check(layout, path="data", format=None, size=lambda name: 1, allow_duplicates=False):
        names = layout.split()
        for name in names:
            save(f"data/{name.lstrip('-')}", name * size(name))
        listing = find_files([path], (), format, allow_duplicates)
        skipped = [f"-{row.file}" for row in listing.skipped]
        assert sorted([file.name for file in listing.files] + skipped) == sorted(names)
        return listing.warnings

    return check


@pytest.mark.parametrize("layout", CLEAR.values(), ids=CLEAR)
def test_a_clear_layout_is_read_without_a_warning(warnings_of, layout):
    assert warnings_of(layout) == []


@pytest.mark.parametrize("layout", CLEAR.values())
@pytest.mark.parametrize("skipped_are_larger", [True, False])
def test_sizes_never_decide_what_is_read(warnings_of, layout, skipped_are_larger):
    warnings_of(layout, size=lambda name: 100 if name.startswith("-") == skipped_are_larger else 1)


@pytest.mark.parametrize(("layout", "words"), DOUBTFUL)
def test_a_doubtful_layout_gets_a_warning(warnings_of, layout, words):
    [warning] = warnings_of(layout)
    assert words in warning


@pytest.mark.parametrize(("layout", "format"), AMBIGUOUS)
def test_a_layout_with_two_readings_needs_a_format(warnings_of, layout, format):
    for path in ("data", "data/*"):
        with pytest.raises(InputError, match=r"^data(?=.*[Ss]et format to ).* under exclude"):
            warnings_of(layout, path)
    assert warnings_of(layout, format=format) == []


@pytest.mark.parametrize(("layout", "words"), COPIES)
def test_the_same_data_twice_needs_a_setting(warnings_of, layout, words):
    with pytest.raises(InputError, match=f"{words}.* allow_duplicate_files: true"):
        warnings_of(layout)
    assert warnings_of(layout, allow_duplicates=True) == []


def test_a_large_file_with_the_name_of_metadata_gets_a_warning(warnings_of):
    [warning] = warnings_of("a.json -metadata.json", size=lambda name: 10**5)
    assert "may be data: 'metadata.json'" in warning


@pytest.mark.parametrize(
    ("layout", "format"),
    [
        ("AA/wiki_00 AB/wiki_01.bz2 -README.md -extract.sh -stats.json", "jsonl"),
        ("AA/wiki_00 -README.md", "text"),
        ("0.part 1.part -_SUCCESS", "jsonl"),
        ("a.json b.jsonl -c.txt -metadata.json", "jsonl"),
        ("a.txt -README.md", "jsonl"),
        ("config.json -README.md", "json"),
        ("scrape.py README.md -reviews.csv", "text"),
        ("reviews.csv -a.py -b.py -c.py", "csv"),
        ("a.csv -a.tsv.gz", "csv"),
        ("a.tsv", "csv"),
    ],
)
def test_format_settles_what_a_folder_holds(warnings_of, layout, format):
    assert warnings_of(layout, format=format) == []


@pytest.mark.parametrize(
    ("layout", "glob", "format"),
    [
        ("data-0.arrow -cache-0123456789abcdef.arrow", "*.arrow", None),
        ("0.parquet -_temporary/1.parquet", "**/*.parquet", None),
        ("a.jsonl -README.md -metadata.json", "*", None),
        ("wiki_00 -README.md", "*", "jsonl"),
        ("config.json -_SUCCESS", "*", None),
        ("a.json package.json", "*.json", "text"),
        ("a/metadata.json b/metadata.json", "*/*.json", None),
    ],
)
def test_a_glob_skips_side_files_that_it_catches(warnings_of, layout, glob, format):
    assert warnings_of(layout, f"data/{glob}", format) == []


@pytest.mark.parametrize(
    ("layout", "path", "words"),
    [
        ("README.md AA/wiki_00", "data", "'AA/wiki_00' does not tell the format. Set format"),
        ("README.md AA/wiki_00", "data/*", "'AA/wiki_00' does not tell the format"),
        ("LICENSE.txt tokens.bin", "data", "'tokens.bin' does not tell the format"),
        ("README.md _temporary/part-0.json", "data", "only side files"),
    ],
)
def test_side_files_never_take_the_place_of_the_data(warnings_of, layout, path, words):
    with pytest.raises(InputError, match=words):
        warnings_of(layout, path)


@pytest.mark.parametrize(("format", "other"), [("csv", "b.tsv"), ("tsv", "a.csv")])
def test_the_format_of_one_table_does_not_hide_another(warnings_of, format, other):
    with pytest.raises(InputError, match=f"would leave out '{other}'. Remove format"):
        warnings_of("a.csv b.tsv", format=format)
    assert warnings_of("a.csv b.tsv") == []


def test_identical_files_are_an_error_unless_they_are_in_a_source_tree(save):
    for name in ("data/a.jsonl", "code/a/__init__.py", "code/b/__init__.py"):
        save(name, "x" * 10_001)
    save("data/b.jsonl", "x" * 5000 + "y" + "x" * 5000)
    assert len(find_files(["data"]).files) == 2
    save("data/a (1).jsonl", "x" * 10_001)
    with pytest.raises(InputError, match=r"'a \(1\)\.jsonl' and 'a\.jsonl' are identical"):
        find_files(["data"])
    assert find_files(["code"]).warnings == []


def test_splits_that_are_named_one_by_one_get_no_warning(save):
    save("train.jsonl", "a"), save("test.jsonl", "b")
    assert find_files(["train.jsonl", "test.jsonl"]).warnings == []


def test_a_partitioned_dataset_gives_the_rows_that_pyarrow_finds(tmp_path):
    table = pa.table({"text": ["एक", "two", "तीन"], "lang": ["hi", "en", "hi"]})
    pq.write_to_dataset(table, tmp_path, ["lang"])
    pq.write_metadata(table.schema, tmp_path / "_common_metadata")
    pq.write_to_dataset(table, tmp_path / "_temporary")
    expected = pyarrow.dataset.dataset(tmp_path).to_table()["text"].to_pylist()
    assert read(tmp_path) == expected == ["two", "एक", "तीन"]
