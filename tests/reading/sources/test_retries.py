import itertools
import socket
import ssl
import time
from email.utils import formatdate

import pytest

from corpus_pipeline import progress
from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources import retries
from tests.reading.saving import read


@pytest.fixture
def url(server, web_or_hub):
    server.files["a.txt"] = b"one"
    return web_or_hub + "/a.txt"


@pytest.mark.parametrize(
    ("failure", "tries", "words"),
    [
        (500, 4, "status 500. It was tried 4 times"),
        ((429, {"Retry-After": 5}), 4, "rate limit is reached.* try again later"),
        ((429, {"Retry-After": 7200}), 1, "asks to wait 120 minutes"),
        (403, 1, "denied"),
        (410, 1, "status 410"),
        (501, 1, "status 501"),
        ((401, {"X-Error-Code": "GatedRepo"}), 1, "the dataset is gated. Accept its terms"),
    ],
)
def test_only_transient_failures_are_retried(server, url, failure, tries, words):
    server.failures = [failure] * 9
    with pytest.raises(InputError, match=words):
        read(url)
    assert len(server.downloads) == tries


def test_the_wait_that_a_server_asks_for_is_kept(server, url):
    server.failures = [
        (503, {"Retry-After": 30}),
        (429, {"RateLimit": '"resolvers";r=0;t=200'}),
        (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 40}),
    ]
    assert read(url) == ["one"]
    assert server.pauses == [30, 201, 40]


def test_a_wait_may_be_a_point_in_time(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    assert retries.requested_wait({"Retry-After": formatdate(1_800_000_090, usegmt=True)}) == 90
    assert retries.requested_wait({"Retry-After": formatdate(5, usegmt=True)}) == 0
    limit = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1800000020"}
    assert retries.requested_wait(limit) == 20
    assert retries.requested_wait({"Retry-After": "soon", "RateLimit": '"api";r=9;t=50'}) == 0


def test_an_interrupt_ends_a_wait():
    def interrupt(amount):
        raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        retries._sleep(300)


def test_a_redirect_loop_is_not_retried(server, url):
    server.redirects["/a.txt"] = itertools.repeat("/a.txt")
    with pytest.raises(InputError, match="redirects in a loop"):
        read(url)
    assert server.pauses == []


@pytest.mark.parametrize(
    ("cause", "words", "retries"),
    [
        (socket.gaierror(socket.EAI_NONAME, "unknown"), "connection failed .*unknown", 3),
        (ssl.SSLCertVerificationError(1, "self-signed"), "not trusted.* SSL_CERT_FILE", 0),
    ],
)
def test_a_failed_connection_is_retried_if_it_may_pass(
    server, url, monkeypatch, cause, words, retries
):
    def refuse(*arguments):
        raise cause

    monkeypatch.setattr(socket.socket, "connect", refuse)
    with pytest.raises(InputError, match=words):
        read(url)
    assert len(server.pauses) == retries
