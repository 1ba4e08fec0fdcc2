"""Remote files, through fsspec. A failed download resumes at the byte where it stopped."""

import hashlib
import io
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeVar
from urllib.parse import unquote

import fsspec

from corpus_pipeline import progress
from corpus_pipeline.corpus.sources.files import SourceFile, changed, format_of, shown
from corpus_pipeline.corpus.sources.urls import is_http, scrubbed
from corpus_pipeline.corpus.sources.walking import WILDCARD, Found
from corpus_pipeline.errors import InputError, PipelineError

log = logging.getLogger(__name__)
Value = TypeVar("Value")

RETRY_SECONDS = (0.5, 1.0, 2.0, 4.0)
# The keys under which file systems report a file's version, the most reliable first.
_VERSIONS = ("blob_id", "xet_hash", "ETag", "etag", "Last-Modified", "mtime", "created")
_UNVERSIONED = "content:"


def find_remote(url: str) -> Found:
    system = _file_system(url)
    if is_http(url):
        return Found("file", [_http_file(system, url)])
    system.invalidate_cache()
    path = system._strip_protocol(url).rstrip("/")
    if wildcard := WILDCARD.search(path):
        root = path[: path.rfind("/", 0, wildcard.start()) + 1]
        infos = _retried(url, lambda: system.glob(path, detail=True))
        return Found("glob", _files(url, root, infos))
    info = _retried(url, lambda: system.info(path))
    if info["type"] == "file":
        return Found("file", [_file(path.rpartition("/")[2], url, info)])
    infos = _retried(url, lambda: system.find(path, detail=True))
    return Found("folder", _files(url, f"{path}/", infos))


def _files(url: str, root: str, infos: dict[str, Any]) -> list[SourceFile]:
    scheme = url.partition("://")[0]
    # Strip the root by its depth, since the Hub may answer under a repository's newer name.
    names = {path: path.split("/", root.count("/"))[-1] for path in infos}
    return [
        _file(names[path], f"{scheme}://{path}", infos[path])
        for path in sorted(infos, key=lambda path: path.split("/"))
        if infos[path]["type"] == "file" and "/." not in f"/{names[path]}" and path[-1] != "/"
    ]


def _file(name: str, url: str, info: dict[str, Any]) -> SourceFile:
    return SourceFile(name, url, info.get("size") or 0, _stamp(url, info), format_of(name))


def _stamp(url: str, info: Any) -> str:
    key = next((key for key in _VERSIONS if info.get(key)), "")
    # Object stores derive a version from the content; elsewhere it holds for one address only.
    scope = "" if url.startswith(("hf://", "s3://")) else shown(url)
    return f"{scope} {info[key]}" if key else ""


def _http_file(system: Any, url: str) -> SourceFile:
    name = unquote(shown(url).rstrip("/").rpartition("/")[2])
    file = _file(name, url, _retried(url, lambda: system.info(url)))
    if file.stamp:
        return file
    log.info(
        "%s: the server sends no ETag or date, so the file is read to identify it.", shown(url)
    )
    digest = hashlib.sha256()
    with opened_remote(file) as stream:
        while data := stream.read(1 << 20):
            digest.update(data)
        return file._replace(size=stream.tell(), stamp=_UNVERSIONED + digest.hexdigest())


def _file_system(url: str) -> Any:
    scheme = url.partition("://")[0].lower()
    if not is_http(url) and shown(url) != url:
        raise InputError(
            f"{shown(url)}: only https URLs may hold credentials or a query. "
            "Set them in the environment, as for the service's own tools."
        )
    if scheme not in fsspec.available_protocols():
        raise InputError(f"{shown(url)}: {scheme}:// is not known. Use https, hf or s3.")
    try:
        return fsspec.filesystem(scheme, **(_http_settings(url) if is_http(url) else {}))
    except ImportError as error:
        ours = scheme in ("http", "https", "s3")
        remedy = "Run: pip install 'corpus-pipeline[remote]'" if ours else error
        raise InputError(f"{shown(url)}: a package for {scheme}:// is missing. {remedy}") from None


def _http_settings(url: str) -> dict[str, Any]:
    import aiohttp

    # aiohttp's own default gives up on any download after five minutes.
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=15, sock_read=60)
    configured = fsspec.config.conf.get(url.partition("://")[0], {}).get("client_kwargs", {})
    return {
        "client_kwargs": {"timeout": timeout, "trust_env": True, **configured},
        "encoded": url.isascii()
        and " " not in url,  # quoting a signed URL again would invalidate it
    }


def _retried(url: str, request: Callable[[], Value]) -> Value:
    pauses = iter(RETRY_SECONDS)
    while True:
        try:
            return request()
        except (PipelineError, MemoryError):
            raise
        except Exception as error:  # each backend has its own exceptions
            problem, remedy = _diagnose(url, error)
        if remedy or (pause := next(pauses, None)) is None:
            remedy = remedy or f"It was tried {len(RETRY_SECONDS) + 1} times; check the connection."
            raise InputError(f"{shown(url)}: {problem}. {remedy}")
        log.info("%s: %s. Trying again in %g s.", shown(url), problem, pause)
        time.sleep(pause)
        progress.advance(0)


def _diagnose(url: str, error: BaseException) -> tuple[str, str | None]:
    """Return the problem and its remedy. The remedy is None if a retry may succeed."""
    if is_http(url) and isinstance(error, FileNotFoundError):  # fsspec's name for any failure
        error = error.__cause__ or error
    response = getattr(error, "response", None)
    status = getattr(error, "status", None) or getattr(response, "status_code", None)
    if status in (401, 403) or isinstance(error, PermissionError):
        return "access is denied", "Check your credentials."
    if status == 404 or isinstance(error, FileNotFoundError):
        return "there is no such file or folder", "Check the URL, and your access to it."
    if status:
        transient = status >= 500 or status in (408, 429)
        return f"the server answers with status {status}", None if transient else "Check the URL."
    if type(error).__name__ == "NoCredentialsError":
        return "there are no AWS credentials", "For a public bucket, set FSSPEC_S3_ANON=true."
    if isinstance(error, ValueError | NotImplementedError) and not isinstance(error, OSError):
        return "the URL is not valid", "Check it, and percent-encode any password."
    problem = scrubbed(str(error)).partition("\n")[0].rstrip(".")[:200]
    return f"the request failed ({problem or type(error).__name__})", None


@contextmanager
def opened_remote(file: SourceFile) -> Iterator[BinaryIO]:
    download = _Download(file)
    with io.BufferedReader(download, 1 << 16) as stream:
        try:
            yield stream
        except PipelineError:
            raise
        except Exception:  # if the file changed, that is the error to report
            download.check_unchanged()
            raise
        download.check_unchanged()


class _Download(io.RawIOBase):
    """A remote file that connects when it is read, and again after a seek or a failure."""

    def __init__(self, file: SourceFile) -> None:
        self._file, self._position = file, 0
        self._stream: Any = None
        self._digest: Any = hashlib.sha256() if file.stamp.startswith(_UNVERSIONED) else None
        self._system = _file_system(file.location)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position != self._position:
            self._disconnect()
            self._position, self._digest = position, None
        return position

    def readinto(self, buffer: Any) -> int:
        if 0 < self._file.size <= self._position:
            return 0
        data = _retried(self._file.location, lambda: self._read(len(buffer)))
        buffer[: len(data)] = data
        self._position += len(data)
        if self._digest:
            self._digest.update(data)
        return len(data)

    def close(self) -> None:
        self._disconnect()
        super().close()

    def check_unchanged(self) -> None:
        url, stamp = self._file.location, self._file.stamp
        if not is_http(url):
            # Without `expand_info`, the Hub's fresh answer leaves out the version.
            fresh = {"refresh": True} | ({"expand_info": True} if url.startswith("hf:") else {})
            stamp = _stamp(url, _retried(url, lambda: self._system.info(url, **fresh)))
        elif self._digest and self._position == self._file.size:
            stamp = _UNVERSIONED + self._digest.hexdigest()
        if stamp != self._file.stamp:
            raise changed(self._file)

    def _read(self, size: int) -> bytes:
        try:
            if self._stream is None:
                self._connect()
            data: bytes = self._stream.read(size)
            if not data and self._position < self._file.size:
                raise ConnectionError("the data ended early")
        except Exception as error:
            self._disconnect()
            if type(error).__name__ == "FileExpired":
                raise changed(self._file) from None
            raise
        return data

    def _connect(self) -> None:
        url, start = self._file.location, self._position
        if not is_http(url):
            self._stream = self._system.open(url, cache_type="none")
            self._stream.seek(start)
            return
        headers = {**self._system.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={start}-"} if start else {}
        # With no block size this is one streamed response; with a size, no request precedes it.
        self._stream = self._system.open(
            url, block_size=0, size=-1, headers=headers, auto_decompress=not self._file.compression
        )
        response = self._stream.r
        stamp, listed = _stamp(url, response.headers), self._file.stamp
        if stamp and listed and stamp != listed and not listed.startswith(_UNVERSIONED):
            raise changed(self._file)
        unwanted = 0 if response.status == 206 else start
        while unwanted and (data := self._stream.read(min(unwanted, 1 << 20))):
            unwanted -= len(data)

    def _disconnect(self) -> None:
        if self._stream is not None:
            self._stream.close()
            self._stream = None
