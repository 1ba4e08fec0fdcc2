import gzip

import fsspec
import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.listing import find_files
from tests.reading.saving import WRITERS, jsonl, read, stream_of, texts_of
from tests.reading.sources.servers import REPOSITORY
from tests.stages.selecting import documents_of

DOCUMENTS = [f"दस्तावेज़ {i}" for i in range(10)]


@pytest.fixture(params=["http", "hf", "s3"])
def root(request, server):
    return {"http": server.url, "hf": f"hf://{REPOSITORY}", "s3": "s3://bucket"}[request.param]


def test_every_format_is_read(server, root):
    server.files = {f"hi/a b.{suffix}": write(DOCUMENTS) for suffix, write in WRITERS.items()}
    server.files["a.jsonl.gz"] = gzip.compress(jsonl(DOCUMENTS))
    for name in server.files:
        assert read(f"{root}/{name}") == DOCUMENTS


@pytest.mark.parametrize("root", [f"hf://{REPOSITORY}", "s3://bucket"])
def test_folders_and_globs(server, root):
    names = ["hi/b.txt", "hi/a.txt", "hi/deep/c.txt", "hi/.hidden.txt", "hi/x.png", "en/a.txt"]
    server.files = {name: name.encode() for name in names}
    assert read(f"{root}/hi") == ["hi/a.txt", "hi/b.txt", "hi/deep/c.txt"]
    assert read(f"{root}/hi/*.txt") == ["hi/a.txt", "hi/b.txt"]
    assert read(f"{root}/h*/d*") == read(f"{root}/**/deep") == ["hi/deep/c.txt"]
    assert read(f"{root}/**/a.txt") == read(f"{root}/*/a.txt") == ["en/a.txt", "hi/a.txt"]
    assert [file.name for file in find_files([f"{root}/hi/"]).files][-1] == "deep/c.txt"
    assert find_files([f"{root}/hi"]).skipped == [
        (".hidden.txt", "hidden"),
        ("x.png", "binary file"),
    ]
    with pytest.raises(InputError, match="no file matches"):
        read(f"{root}/hi/*.csv")


def test_a_missing_file_is_an_error(server, root):
    server.files["a.txt"] = b"a"
    with pytest.raises(InputError, match=r"b\.txt: there is no such file"):
        read(f"{root}/b.txt")


@pytest.mark.parametrize("root", ["http", "s3"], indirect=True)
def test_a_file_that_changes_after_listing_is_an_error(server, root):
    server.files["a.txt"] = b"one"
    stream = stream_of(f"{root}/a.txt")
    server.files["a.txt"] = b"two"
    with pytest.raises(InputError, match="changed while it was being read"):
        texts_of(stream)


def test_the_etag_is_the_identity(server, root, run_stages):
    stages = {"corpus": {"kind": "load", "path": f"{root}/a.txt"}}
    server.files["a.txt"] = b"one"
    run_stages(stages)
    assert run_stages(stages).manifest["stages"]["corpus"]["cached"]
    assert len(server.downloads) == 1
    server.files["a.txt"] = b"two"
    assert documents_of(run_stages(stages), "corpus") == ["two"]


def test_without_an_etag_the_content_is_the_identity(server, run_stages):
    stages = {"corpus": {"kind": "load", "path": f"{server.url}/a.txt"}}
    server.etags = False
    for text, cached in [("one", False), ("one", True), ("two", False)]:
        server.files["a.txt"] = text.encode()
        run = run_stages(stages)
        assert documents_of(run, "corpus") == [text]
        assert run.manifest["stages"]["corpus"]["cached"] == cached


@pytest.mark.parametrize("failures", [[], ["break", 500], [500] * 9, [401]])
def test_credentials_are_sent_and_never_recorded(server, run_stages, tmp_path, failures):
    server.files["a.jsonl"], server.failures = jsonl(DOCUMENTS) + b"bad\n", list(failures)
    url = server.url.replace("//", "//me:SECRET@") + "/a.jsonl?sign=SECRET%2F"
    try:
        run_stages({"corpus": {"kind": "load", "path": url, "on_bad_record": "skip"}})
    except InputError as error:
        assert len(failures) in (1, 9)
        assert "SECRET" not in str(error)
    path, headers = server.downloads[0]
    assert path.endswith("?sign=SECRET%2F")
    assert headers["Authorization"] == "Basic bWU6U0VDUkVU"
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert any(path.name == "run.log" for path in written)
    assert [path for path in written if b"SECRET" in path.read_bytes()] == []


def test_other_schemes_take_no_credentials_in_the_url(server):
    with pytest.raises(InputError, match=r"^s3://bucket/a\.txt: only https URLs may hold"):
        read("s3://key:SECRET@bucket/a.txt")


def test_a_missing_extra_says_what_to_install(server, monkeypatch):
    monkeypatch.setattr(fsspec, "filesystem", lambda *_, **__: __import__("not_installed"))
    with pytest.raises(InputError, match=r"pip install 'corpus-pipeline\[remote\]'"):
        read("s3://bucket/a.txt")


@pytest.mark.parametrize("glob", ["*/*.txt", "*", "[a-z]*/a.txt"])
def test_a_folder_whose_listing_fails_is_never_left_out(server, monkeypatch, glob):
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    server.files = {"data/en/a.txt": b"one", "data/hi/a.txt": b"two"}
    server.listing_failures["data/hi/"] = [503]
    assert read(f"s3://bucket/data/{glob}") == ["one", "two"]
    assert len(server.pauses) == 1
    for status, words in [(503, "tried 4 times"), (403, "access is denied")]:
        server.listing_failures["data/hi/"] = [status] * 4
        with pytest.raises(InputError, match=words):
            read(f"s3://bucket/data/{glob}")


def test_a_login_comes_from_netrc(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password SECRET")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server.files["a.txt"] = b"one"
    assert read(f"{server.url}/a.txt") == ["one"]
    assert server.downloads[0][1]["Authorization"] == "Basic bWU6U0VDUkVU"


def test_no_library_logs_credentials(server, caplog):
    caplog.set_level("INFO")
    server.files["a.txt"] = b"one"
    assert read(f"{server.url}/a.txt?key=SECRET") == ["one"]
    with pytest.raises(InputError, match="URL is not valid") as failure:
        read("http://127.0.0.1:SECRET/x@127.0.0.1/a.txt")
    assert "SECRET" not in caplog.text + str(failure.value)
