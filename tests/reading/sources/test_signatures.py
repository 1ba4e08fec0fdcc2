"""A file that is not what its name says is named for what it is."""

import gzip
import io
import tarfile
import zipfile

import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.formats import blocks
from tests.reading.saving import COMPRESSORS, WRITERS, parquet, read

LINES = b'{"text": "a note"}\n' * 3


def tar(format):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=format) as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return out.getvalue()


def zipped():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("a.txt", LINES)
    return out.getvalue()


IMPOSTORS = {
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "git-annex": b"/annex/objects/SHA256E-s9--00.txt\n",
    "tar archive.*Unpack": tar(tarfile.PAX_FORMAT),
    "tar archive": tar(tarfile.GNU_FORMAT),
    "zip archive": zipped(),
    "WARC or WET": b"WARC/1.0\r\nWARC-Type: warcinfo\r\n\r\n",
    "gzip": COMPRESSORS["gz"](LINES),
    "zstd": COMPRESSORS["zst"](LINES),
    "bzip2": COMPRESSORS["bz2"](LINES),
    "xz": COMPRESSORS["xz"](LINES),
}


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.json", "a.csv", "a.parquet", "a.arrow"])
@pytest.mark.parametrize("words", IMPOSTORS)
def test_another_kind_of_file_is_named_even_when_skipping(save, name, words):
    with pytest.raises(InputError, match=f"^{name}: the file is .*{words}"):
        read(save(name, IMPOSTORS[words]), skip_bad_records=True)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.jsonl.gz", IMPOSTORS["Git LFS"], "Git LFS"),
        ("a.parquet.gz", IMPOSTORS["Git LFS"], "Git LFS"),
        ("a.txt.gz", gzip.compress(IMPOSTORS["tar archive"]), "tar archive"),
        ("a.jsonl.gz", IMPOSTORS["zstd"], "zstd data, not gzip"),
        ("a.jsonl", WRITERS["parquet"](["a"]), "Set format: parquet"),
        ("a.parquet", WRITERS["arrow"](["a"]), "Set format: arrow"),
        ("a.txt", WRITERS["feather"](["a"]), "Set format: arrow"),
        ("a.jsonl", b"<!DOCTYPE html>\n<title>Sign in</title>", "a web page"),
        ("a.txt", "A line of text\n".encode("utf-16-le"), "Set encoding: utf-16-le"),
        ("a.txt", ("यह एक छोटी पंक्ति है\n" * 9).encode("utf-16-be"), "Set encoding: utf-16-be"),
    ],
    ids=range(10),
)
def test_the_message_names_what_the_file_is(save, name, data, words):
    with pytest.raises(InputError, match=words):
        read(save(name, data), skip_bad_records=True)


def test_small_files_and_windows_of_large_ones_are_checked_too(save, monkeypatch):
    save("data/a.txt")
    save("data/b.txt", IMPOSTORS["Git LFS"])
    with pytest.raises(InputError, match=r"b\.txt: the file is a Git LFS pointer"):
        read("data")
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)
    with pytest.raises(InputError, match="tar archive"):
        read(save("c.txt", IMPOSTORS["tar archive"]))


def test_a_byte_order_mark_overrules_no_setting_in_silence(save):
    with pytest.raises(InputError, match="Set encoding: utf-8"):
        read(save("a.txt", "é".encode("utf-8-sig")), encoding="cp1252")


@pytest.mark.parametrize("text", ["PAR1 is a gene", "BZh9", "WARC/1.0 is a format", "<html>a\0"])
def test_text_that_only_resembles_a_signature_is_read(save, text):
    assert read(save("a.txt", text)) == [text]


def test_a_parquet_file_named_for_its_inner_codec_is_read(save):
    assert read(save("a.parquet.gz", parquet({"text": ["a"]}))) == ["a"]
