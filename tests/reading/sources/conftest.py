import os
import socket
import threading

import fsspec
import pytest

from corpus_pipeline.reading.sources import retries
from tests.reading.sources.servers import REPOSITORY, Server


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Every client is pointed at it, and has no real credentials."""
    server = Server()
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    server.pauses = []
    monkeypatch.setattr(retries, "RETRY_SECONDS", (0, 0, 0))
    monkeypatch.setattr(retries, "_sleep", server.pauses.append)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "NETRC"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    s3 = {"endpoint_url": server.url, "key": "dummy", "secret": "dummy"}
    s3["config_kwargs"] = {"retries": {"total_max_attempts": 1}}
    monkeypatch.setitem(fsspec.config.conf, "s3", s3)
    monkeypatch.setitem(fsspec.config.conf, "hf", {"endpoint": server.url, "token": False})
    resolve = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        assert host in ("127.0.0.1", "localhost"), f"a client ignored the mock and asked for {host}"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(params=["http", "hf"])
def web_or_hub(request, server):
    return {"http": server.url, "hf": f"hf://{REPOSITORY}"}[request.param]
