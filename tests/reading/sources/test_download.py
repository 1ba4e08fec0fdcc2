"""Downloads from web servers and the Hub that fail, redirect, compress or have mirrors."""

import gzip
import itertools
import random

import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources import download
from tests.reading.saving import jsonl, parquet, read

DOCUMENTS = [f"दस्तावेज़ {random.Random(i).random()}" for i in range(5000)]
DATE = "Mon, 01 Jan 2024 00:00:00 GMT"


@pytest.fixture
def root(server, web_or_hub):
    server.files["a.jsonl"] = jsonl(DOCUMENTS)
    return web_or_hub


@pytest.mark.parametrize("ranges", [True, False])
def test_a_download_resumes_after_failures(server, root, ranges):
    server.ranges, server.failures = ranges, [503, "break", 429]
    assert read(f"{root}/a.jsonl") == DOCUMENTS
    assert len(server.downloads) == 4


@pytest.mark.parametrize("ranges", [True, False])
def test_a_file_too_large_for_one_response_comes_in_ranges(server, root, monkeypatch, ranges):
    monkeypatch.setattr(download, "MAX_RANGE_BYTES", 100_000)
    server.ranges, server.max_response_bytes = ranges, ranges and 100_000
    assert read(f"{root}/a.jsonl") == DOCUMENTS
    assert len(server.downloads) == (4 if ranges else 1)
    assert server.pauses == []


def test_a_redirect_to_a_signed_url_is_followed_as_it_is_written(server, root):
    server.signature = "Credential=a%2Fb%3Ac&Signature=x%7Ey%3D&name=a%2Ejsonl"
    server.files["blob"], server.failures = jsonl(DOCUMENTS), ["break"]
    server.redirects["/a.jsonl"] = itertools.repeat(f"{server.url}/blob?{server.signature}")
    assert read(f"{root}/a.jsonl") == DOCUMENTS


def test_a_redirect_may_hold_spaces_and_other_scripts(server):
    server.files["मेरा a.txt"] = b"one"
    server.redirects["/a.txt"] = itertools.repeat("/मेरा a.txt".encode().decode("latin-1"))
    assert read(f"{server.url}/a.txt") == ["one"]


@pytest.mark.parametrize("when", ["downloads", "always"])
def test_a_file_that_is_compressed_in_transit_resumes(server, root, when):
    server.files["a.parquet"] = parquet({"text": DOCUMENTS}, 2000)
    server.gzip = when
    for name in ("a.jsonl", "a.parquet"):
        server.failures = ["break"] * 3
        assert read(f"{root}/{name}") == DOCUMENTS


def test_a_gz_file_that_is_labelled_as_gzip_is_decompressed_once(server):
    server.files["a.jsonl.gz"], server.failures = gzip.compress(jsonl(DOCUMENTS)), [None, "break"]
    server.headers = lambda name: {"Content-Encoding": "gzip"}
    assert read(f"{server.url}/a.jsonl.gz") == DOCUMENTS


@pytest.fixture
def mirrored(server):
    """A URL whose requests go to three mirrors in turn. Each has its own ETag."""
    server.files = dict.fromkeys(["one", "two", "three"], jsonl(DOCUMENTS))
    server.redirects["/a.jsonl"] = itertools.cycle(f"/{name}" for name in server.files)
    server.headers = lambda name: {"ETag": f'"{name}"', "Last-Modified": DATE}
    return f"{server.url}/a.jsonl"


def test_a_download_resumes_on_another_mirror(server, mirrored):
    server.failures = ["break", "break"]
    assert read(mirrored) == DOCUMENTS


def test_a_mirrored_file_stays_cached(mirrored, run_stages):
    stages = {"corpus": {"kind": "load", "path": mirrored, "max_bytes": 1000}}
    run_stages(stages)
    assert run_stages(stages).manifest["stages"]["corpus"]["cached"]


@pytest.mark.parametrize("edit", [lambda data: data + b"\n", lambda data: data.replace(b"7", b"8")])
def test_a_mirror_with_another_file_is_never_spliced_in(server, mirrored, edit):
    server.files["three"] = edit(server.files["three"])
    server.failures = ["break"]
    with pytest.raises(InputError, match="changed while it was being read"):
        read(mirrored)


def test_servers_behind_one_address_may_have_their_own_etags(server):
    server.files["a.txt"], etags = b"one", itertools.count()
    server.headers = lambda name: {"ETag": f'"{next(etags)}"', "Last-Modified": DATE}
    assert read(f"{server.url}/a.txt") == ["one"]
