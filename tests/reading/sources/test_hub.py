import fsspec
import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.listing import find_files
from tests.reading.saving import jsonl, read, stream_of, texts_of
from tests.reading.sources.servers import REPOSITORY

ROOT = f"hf://{REPOSITORY}"


def test_a_folder_of_1100_files_is_read_within_the_rate_limit(server):
    documents = [f"दस्तावेज़ {i}" for i in range(1100)]
    server.files = {f"data/{i:04}.jsonl": jsonl([text]) for i, text in enumerate(documents)}
    assert read(f"{ROOT}/data") == documents
    assert len(server.api_calls) < 10
    assert len(server.downloads) == 1100


def test_a_list_of_urls_resolves_the_commit_once(server):
    server.files = {f"data/{i}.txt": b"%d" % i for i in range(50)}
    assert len(find_files([f"{ROOT}/{name}" for name in server.files]).files) == 50
    assert len(server.api_calls) < 10


@pytest.mark.parametrize("revision", ["", "@main", "@refs/convert/parquet", "@a%2Fb"])
@pytest.mark.parametrize("path", ["", "/hi/", "/hi/a@#1.txt", "/*/*.txt"])
def test_files_are_read_at_the_commit_that_was_listed(server, revision, path):
    server.files["hi/a@#1.txt"] = b"one"
    url = f"{ROOT}{revision}{path}"
    assert [file.location for file in find_files([url]).files] == [f"{ROOT}{revision}/hi/a@#1.txt"]
    stream = stream_of(url)
    server.files["hi/a@#1.txt"] = b"another"
    assert texts_of(stream) == ["one"]


def test_the_listing_waits_for_the_rate_limit(server):
    server.files["a.txt"], server.api_failures = b"one", [(429, {"RateLimit": '"api";r=0;t=55'})]
    assert read(ROOT) == ["one"]
    assert server.pauses == [56]


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [
        (403, "GatedRepo", "the dataset is gated"),
        (401, "RepoNotFound", "no such repository, or it is private"),
        (404, "RevisionNotFound", "no such revision"),
    ],
)
def test_a_refusal_is_explained_at_once(server, status, code, words):
    server.api_failures = [(status, {"X-Error-Code": code})] * 9
    with pytest.raises(InputError, match=words):
        read(f"{ROOT}@v2")
    assert server.pauses == []


def test_the_token_is_sent_with_downloads(server, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf["hf"], "token", "hf_dummy")
    server.files["a.txt"] = b"one"
    assert read(ROOT) == ["one"]
    assert server.downloads[0][1]["Authorization"] == "Bearer hf_dummy"
