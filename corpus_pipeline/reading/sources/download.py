"""Reading a remote file as a seekable stream that resumes after a failure."""

import hashlib
import io
import logging
import netrc
import os
import re
from collections.abc import Generator
from contextlib import closing, suppress
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

from huggingface_hub import get_session
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from corpus_pipeline.reading.sources.files import COLUMNAR, SourceFile, changed, format_of, shown
from corpus_pipeline.reading.sources.remote import TIMEOUT_SECONDS, file_system, remote_stamp
from corpus_pipeline.reading.sources.retries import retried, seconds_until
from corpus_pipeline.reading.sources.urls import is_http

# The Hub refuses to send more than 50 GB in one response, but serves any file in ranges.
MAX_RANGE_BYTES = 10**10
_CONTENT_STAMP = "content:"  # starts the stamp of a file whose server reports no version
_OVERLAP_BYTES = 1024
_SKIP_BYTES = 1 << 20  # reading through a gap of this size is quicker than a new request


def web_file(url: str) -> SourceFile:
    """Ask a web server for a file's size and version. If it does not say, read the file."""
    name = unquote(shown(url).rstrip("/").rpartition("/")[2])
    file = SourceFile(name, url, 0, "", format_of(name))
    response = retried(url, lambda: _headers_of(file))
    versions = _versions(response)
    file = file._replace(
        size=_span(response, file)[1],
        stamp=f"{shown(url)} {versions[0]}" if versions else "",
        http_version=(shown(str(response.url)), *versions),
    )
    if file.stamp and (file.size or file.format not in COLUMNAR):  # those are read from the end
        return file
    with Download(file) as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
        return file._replace(size=stream.tell(), stamp=file.stamp or _CONTENT_STAMP + digest)


def _headers_of(file: SourceFile) -> Any:
    """Return a response with the file's headers. Some servers and signed URLs refuse HEAD."""
    with closing(_request("HEAD", file, {})) as response:
        if response.is_success and _span(response, file)[1]:
            return response
    with closing(_request("GET", file, {})) as response:
        return _successful(response)


def _successful(response: Any) -> Any:
    if "X-Error-Code" in response.headers:  # the Hub's, which names the cause
        hf_raise_for_status(response)
    return response.raise_for_status()


@cache
def _web_client() -> Any:
    """Return a new client of the kind that huggingface_hub installs, which is httpx or httpx2."""
    client = type(get_session())
    # It logs each URL with its credentials.
    logging.getLogger(client.__module__.partition(".")[0]).setLevel(logging.WARNING)
    return client(follow_redirects=True)


def _request(method: str, file: SourceFile, headers: dict[str, str]) -> Any:
    """Send a request, and return the response before its body is read."""
    client, url, login = _web_client(), file.location, None
    if file.pinned_url:
        client, url = get_session(), file.pinned_url
        headers = headers | build_hf_headers(token=file_system(file.location).token)
    elif not urlsplit(url).username:
        with suppress(OSError, netrc.NetrcParseError):
            logins = netrc.netrc(os.environ.get("NETRC"))
            if entry := logins.authenticators(urlsplit(url).hostname or ""):
                login = entry[0], entry[2]
    headers = headers | {"Accept-Encoding": "identity"}
    request = client.build_request(method, url, headers=headers, timeout=TIMEOUT_SECONDS)
    return client.send(request, auth=login, stream=True)


class Download(io.RawIOBase):
    """A stream that connects when it is read, and again after a failure or a long seek.

    A resumed download starts a little early and must repeat the last bytes that were read, since
    the headers of a mirror cannot show that it holds the same file.
    """

    def __init__(self, file: SourceFile) -> None:
        self._file, self._position = file, 0
        self._tail = b""  # the bytes before that position, if they were read
        self._chunks = self._receive(0)
        self._offset, self._chunk = 0, b""  # the last that was received
        self._is_encoded = False  # whether the server compresses the file in transit
        self._digest: Any = hashlib.sha256() if file.stamp.startswith(_CONTENT_STAMP) else None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if not self._offset <= position < self._offset + len(self._chunk) + _SKIP_BYTES:
            self._chunks, self._offset, self._chunk = self._receive(position), position, b""
        if position != self._position:
            self._position, self._tail, self._digest = position, b"", None
        return position

    def readinto(self, buffer: Any) -> int:
        if 0 < self._file.size <= self._position:
            return 0
        self._wanted = len(buffer)
        data = retried(self._file.location, self._read)
        buffer[: len(data)] = data
        self._position += len(data)
        self._tail = (self._tail + data[-_OVERLAP_BYTES:])[-_OVERLAP_BYTES:]
        if self._digest:
            self._digest.update(data)
            is_whole = self._position >= self._file.size
            if is_whole and _CONTENT_STAMP + self._digest.hexdigest() != self._file.stamp:
                raise changed(self._file.location)
        return len(data)

    def close(self) -> None:
        self._chunks.close()
        super().close()

    def _read(self) -> bytes:
        first = self._position - len(self._tail)
        try:
            while self._offset + len(self._chunk) <= self._position:
                if not (received := next(self._chunks, None)):
                    if self._position >= self._file.size:
                        return b""
                    raise ConnectionError("the data ended early")
                self._offset, self._chunk = offset, chunk = received
                repeated = chunk[max(first - offset, 0) : self._position - offset]
                if not self._tail.startswith(repeated, max(offset - first, 0)):
                    raise changed(self._file.location)
        except Exception as error:
            if type(error).__name__ == "FileExpired":  # from s3fs
                raise changed(self._file.location) from None
            self._chunks, self._offset, self._chunk = self._receive(first), first, b""
            raise
        start = self._position - self._offset
        return self._chunk[start : start + self._wanted]

    def _receive(self, start: int) -> Generator[tuple[int, bytes]]:
        """Yield chunks with their offsets, from `start`, or from 0 if a server ignores ranges."""
        file = self._file
        if not (file.pinned_url or is_http(file.location)):
            with file_system(file.location).open(file.location, cache_type="none") as stream:
                if remote_stamp(file.location, stream.details) != file.stamp:
                    raise changed(file.location)
                while chunk := stream.read(self._position + self._wanted - stream.seek(start)):
                    yield start, chunk
                    start += len(chunk)
            return
        while True:
            stop, headers = start + MAX_RANGE_BYTES, {}
            if (start or stop < file.size) and not self._is_encoded:
                headers["Range"] = f"bytes={start}-{stop - 1 if stop < file.size else ''}"
            with closing(_request("GET", file, headers)) as response:
                self._is_encoded = _is_encoded(_successful(response), file)
                if self._is_encoded and headers:  # the range would count compressed bytes
                    continue
                start, size = _span(response, file)
                if (size and file.size and size != file.size) or _has_changed(response, file):
                    raise changed(file.location)
                for chunk in response.iter_bytes() if self._is_encoded else response.iter_raw():
                    yield start, chunk
                    start += len(chunk)
            if start != stop:
                return


def _is_encoded(response: Any, file: SourceFile) -> bool:
    """Whether the server compressed the file in transit. A .gz file labelled as gzip is not."""
    encoding = response.headers.get("Content-Encoding", "").lower().removeprefix("x-")
    return encoding not in ("", "identity", file.compression)


def _span(response: Any, file: SourceFile) -> tuple[int, int]:
    """Return where in the file a response starts, and the file's size, or 0 if that is unknown."""
    if match := re.match(r"bytes (\d+)-\d+/(\d*)", response.headers.get("Content-Range", "")):
        return int(match[1]), int(match[2] or 0)
    return 0, 0 if _is_encoded(response, file) else int(response.headers.get("Content-Length", 0))


def _versions(response: Any) -> list[str]:
    """Return the ETag and the date. After a redirect the date is first, since mirrors share it."""
    # Servers that compress on the fly mark the ETag as weak, or append the encoding to it.
    etag = re.sub(r'^W/|-(gzip|br|zstd)(?="$)', "", response.headers.get("ETag", ""))
    date = response.headers.get("Last-Modified", "")
    if etag and seconds_until(date) > -60:  # a file can change twice within the date's second
        date = ""
    return list(filter(None, (date, etag) if response.history else (etag, date)))


def _has_changed(response: Any, file: SourceFile) -> bool:
    """Whether the headers show that a file has changed since it was listed.

    Mirrors make up their own ETags, so versions compare only at one address. Even there, several
    servers may take turns, so either an equal ETag or an equal date shows the same file.
    """
    (address, *listed), now = file.http_version, set(_versions(response))
    return address == shown(str(response.url)) and bool(listed and now) and now.isdisjoint(listed)
