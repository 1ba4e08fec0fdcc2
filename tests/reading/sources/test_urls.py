import pytest

from corpus_pipeline.reading.sources.urls import scrubbed, without_credentials


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:secret@host/a.txt?token=secret#secret", "https://host/a.txt"),
        ("https://secret@host:8080/a@b.txt", "https://host:8080/a@b.txt"),
        ("https://me:se@cret@host/a.txt", "https://host/a.txt"),
        ("https://me:se/c?r#et@host/a.txt", "https://host/a.txt"),
        ("https://host?mail=me@secret", "https://host"),
        ("http://[::1]:80/a@b.txt", "http://[::1]:80/a@b.txt"),
        ("s3://key:se/cret@bucket/a?.txt", "s3://bucket/a?.txt"),
        ("s3://bucket/a.txt?key=secret", "s3://bucket/a.txt"),
        ("hf://datasets/owner/name@main/a.txt", "hf://datasets/owner/name@main/a.txt"),
        ("data/me:x@y?.txt", "data/me:x@y?.txt"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert without_credentials(url) == shown
    assert scrubbed(f"cannot get '{url}' now") == f"cannot get '{shown}' now"
