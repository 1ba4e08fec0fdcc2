"""Finding and opening the files that a URL names."""

from __future__ import annotations

import hashlib
import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

from corpus_pipeline.errors import PipelineError
from corpus_pipeline.reading.sources import web
from corpus_pipeline.reading.sources.backends import file_system, remote_stamp
from corpus_pipeline.reading.sources.download import CONTENT_STAMP, Download
from corpus_pipeline.reading.sources.files import COLUMNAR, Found, SourceFile, format_of, is_hidden
from corpus_pipeline.reading.sources.retries import retried
from corpus_pipeline.reading.sources.urls import is_http
from corpus_pipeline.reading.sources.walking import WILDCARD

if TYPE_CHECKING:
    from corpus_pipeline.reading.sources.hub import Hub

log = logging.getLogger(__name__)


class RemoteFinder:
    """Finds the files of one listing, so that all its Hub paths see the same commit."""

    def __init__(self) -> None:
        self._hub: Hub | None = None

    def find(self, url: str) -> Found:
        if is_http(url):
            return Found("file", [_web_file(url)])
        system = file_system(url)
        system.invalidate_cache()
        path = system._strip_protocol(url).rstrip("/")
        if url.startswith("hf://"):
            return self._on_hub(url, path)
        return _search(system, url, path)

    def _on_hub(self, url: str, path: str) -> Found:
        from corpus_pipeline.reading.sources.hub import Hub

        hub = self._hub = self._hub or Hub(url)
        if not (commit := retried(url, lambda: hub.commit_of(path))):
            return _search(hub.system, url, path)
        found = _search(hub.system, url, commit.root + path.removeprefix(commit.typed_root))
        return found._replace(files=list(map(commit.pinned, found.files)))


def _search(system: Any, url: str, path: str) -> Found:
    if wildcard := WILDCARD.search(path):
        root = path[: path.rfind("/", 0, wildcard.start()) + 1]
        return _found("glob", url, root, retried(url, lambda: system.glob(path, detail=True)))
    info = retried(url, lambda: system.info(path))
    if info["type"] == "file":
        return Found("file", [_file(path.rpartition("/")[2], url, info)])
    return _found("folder", url, f"{path}/", retried(url, lambda: system.find(path, detail=True)))


def _found(kind: Literal["folder", "glob"], url: str, root: str, infos: dict[str, Any]) -> Found:
    scheme = url.partition("://")[0]
    files, hidden = [], {}
    for path in sorted(infos, key=lambda path: path.split("/")):
        if infos[path]["type"] != "file" or path.endswith("/"):
            continue
        # Strip the root by its depth, since the Hub may answer under a repository's newer name.
        parts = path.split("/")[root.count("/") :]
        depth = next((depth for depth, part in enumerate(parts, 1) if is_hidden(part)), None)
        if depth is None:
            files.append(_file("/".join(parts), f"{scheme}://{path}", infos[path]))
        else:
            name = "/".join(parts[:depth]) + "/" * (depth < len(parts))
            hidden[name] = _file(name, f"{scheme}://{root}{name}", {})
    return Found(kind, files, list(hidden.values()))


def _file(name: str, url: str, info: dict[str, Any]) -> SourceFile:
    return SourceFile(name, url, info.get("size") or 0, remote_stamp(url, info), format_of(name))


def _web_file(url: str) -> SourceFile:
    file = web.describe(url)
    if file.stamp and (file.size or file.format not in COLUMNAR):  # those are read from the end
        return file
    missing = "size" if file.stamp else "ETag or date"
    log.info("%s: the server sends no %s, so the file is read twice.", file.shown, missing)
    digest = hashlib.sha256()
    with opened_remote(file) as stream:
        while data := stream.read(1 << 20):
            digest.update(data)
        stamp = file.stamp or CONTENT_STAMP + digest.hexdigest()
        return file._replace(size=stream.tell(), stamp=stamp)


@contextmanager
def opened_remote(file: SourceFile) -> Iterator[BinaryIO]:
    download = Download(file)
    with io.BufferedReader(download, 1 << 16) as stream:
        try:
            yield stream
        except PipelineError:
            raise
        except Exception:  # if the file changed, that is the error to report
            download.check_unchanged()
            raise
        download.check_unchanged()
