"""Reading a remote file as a seekable stream that resumes after a failure."""

import hashlib
import io
import logging
import netrc
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

from huggingface_hub import get_session
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from corpus_pipeline.errors import PipelineError
from corpus_pipeline.reading.sources.files import (
    COLUMNAR,
    HttpVersion,
    SourceFile,
    changed,
    format_of,
    shown,
)
from corpus_pipeline.reading.sources.remote import TIMEOUT_SECONDS, file_system, remote_stamp
from corpus_pipeline.reading.sources.retries import retried, seconds_until
from corpus_pipeline.reading.sources.urls import is_http

log = logging.getLogger(__name__)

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
    version, marks = _version(response), dict(response.headers)
    if _is_settled(version.modified) and unquote(version.address) != unquote(shown(url)):
        marks.pop("etag", None)  # the next mirror has the same date, but its own ETag
    size = 0 if _is_encoded(response, file) else _span(response)[2]
    file = file._replace(size=size, stamp=remote_stamp(url, marks), http_version=version)
    if file.stamp and (file.size or file.format not in COLUMNAR):  # those are read from the end
        return file
    missing = "size" if file.stamp else "ETag or date"
    log.info("%s: the server sends no %s, so the file is read twice.", file.shown, missing)
    with Download(file) as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
        return file._replace(size=stream.tell(), stamp=file.stamp or _CONTENT_STAMP + digest)


def _headers_of(file: SourceFile) -> Any:
    """Return a response with the file's headers. Some servers and signed URLs refuse HEAD."""
    with closing(_request("HEAD", file, {})) as response:
        if response.is_success and _span(response)[2]:
            return response
    with closing(_request("GET", file, {})) as response:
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
        self._file = file
        self._position = 0  # of the reader
        self._tail = b""  # the bytes before that position, if they were read
        self._connection = ExitStack()
        self._receive: Callable[[int], bytes] = lambda size: b""
        self._offset = self._stop = 0  # where the connection is in the file, and where it ends
        self._encoded = False  # whether the server compresses the file in transit
        self._digest: Any = hashlib.sha256() if file.stamp.startswith(_CONTENT_STAMP) else None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position != self._position:
            self._position, self._tail, self._digest = position, b"", None
        return position

    def readinto(self, buffer: Any) -> int:
        if 0 < self._file.size <= self._position:
            return 0
        data = retried(self._file.location, lambda: self._read(len(buffer)))
        buffer[: len(data)] = data
        self._position += len(data)
        self._tail = (self._tail + data[-_OVERLAP_BYTES:])[-_OVERLAP_BYTES:]
        if self._digest:
            self._digest.update(data)
        return len(data)

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        """Check what the responses could not show. A change also explains a parser's error."""
        self._connection.close()
        if error and (isinstance(error, PipelineError) or not isinstance(error, Exception)):
            return
        url, stamp = self._file.location, self._file.stamp
        if not (self._file.pinned_url or is_http(url)):
            info = retried(url, lambda: file_system(url).info(url, refresh=True))
            stamp = remote_stamp(url, info)
        elif self._digest and self._position == self._file.size:
            stamp = _CONTENT_STAMP + self._digest.hexdigest()
        if stamp != self._file.stamp:
            raise changed(self._file)

    def _read(self, size: int) -> bytes:
        try:
            if not self._offset <= self._position < min(self._offset + _SKIP_BYTES, self._stop):
                self._connect(self._position - len(self._tail))
                if self._skip_to(self._position, len(self._tail)) != self._tail:
                    raise changed(self._file)
            self._skip_to(self._position)
            return self._next(size, may_end=self._position >= self._file.size)
        except Exception as error:
            self._stop = 0
            if type(error).__name__ == "FileExpired":  # from s3fs
                raise changed(self._file) from None
            raise

    def _next(self, size: int, may_end: bool = False) -> bytes:
        data = self._receive(size)
        if not data and not may_end:
            raise ConnectionError("the data ended early")
        self._offset += len(data)
        return data

    def _skip_to(self, offset: int, kept_bytes: int = 0) -> bytes:
        """Receive everything before an offset, and return the last `kept_bytes` of it."""
        last = b""
        while self._offset < offset:
            last += self._next(min(offset - self._offset, _SKIP_BYTES))
            last = last[max(len(last) - kept_bytes, 0) :]
        return last

    def _connect(self, start: int) -> None:
        """Open a connection whose offset is `start` or, if the server ignores ranges, 0."""
        self._connection.close()
        file, headers = self._file, {}
        if not (file.pinned_url or is_http(file.location)):
            stream = file_system(file.location).open(file.location, cache_type="none")
            self._receive = self._connection.enter_context(stream).read
            self._offset, self._stop = stream.seek(start), file.size
            return
        is_long = file.size - start > MAX_RANGE_BYTES
        if (start or is_long) and not self._encoded:  # a range would count compressed bytes
            headers["Range"] = f"bytes={start}-{start + MAX_RANGE_BYTES - 1 if is_long else ''}"
        response = self._connection.enter_context(closing(_request("GET", file, headers)))
        hf_raise_for_status(response) if file.pinned_url else response.raise_for_status()
        self._encoded = _is_encoded(response, file)
        if self._encoded and headers:
            self._connect(start)
            return
        self._receive = _reader(response.iter_bytes() if self._encoded else response.iter_raw())
        self._offset, stop, size = _span(response)
        self._stop = stop if is_long and stop else 2**63
        resized = not self._encoded and size and file.size and size != file.size
        if resized or (file.http_version and _differ(file.http_version, _version(response))):
            raise changed(file)


def _reader(chunks: Iterator[bytes]) -> Callable[[int], bytes]:
    """Return a function that takes at most so many bytes from the chunks, and none at their end."""
    rest = b""

    def read(size: int) -> bytes:
        nonlocal rest
        data = rest or next(chunks, b"")
        rest = data[size:]
        return data[:size]

    return read


def _is_encoded(response: Any, file: SourceFile) -> bool:
    """Whether the server compressed the file in transit. A .gz file labelled as gzip is not."""
    encoding = response.headers.get("Content-Encoding", "").lower().removeprefix("x-")
    return encoding not in ("", "identity", file.compression)


def _span(response: Any) -> tuple[int, int, int]:
    """Return where in the file a range starts and stops, and the file's size. Unknown is 0."""
    if match := re.match(r"bytes (\d+)-(\d+)/(\d*)", response.headers.get("Content-Range", "")):
        return int(match[1]), int(match[2]) + 1, int(match[3] or 0)
    return 0, 0, int(response.headers.get("Content-Length", 0))


def _version(response: Any) -> HttpVersion:
    # Servers that compress on the fly mark the ETag as weak, or append the encoding to it.
    etag = re.sub(r'^W/|-(gzip|br|zstd)(?="$)', "", response.headers.get("ETag", ""))
    return HttpVersion(shown(str(response.url)), etag, response.headers.get("Last-Modified", ""))


def _differ(listed: HttpVersion, now: HttpVersion) -> bool:
    """Whether the headers show that a file has changed since it was listed.

    Mirrors make up their own ETags, so versions compare only at one address. Even there, several
    servers may take turns, so either an equal ETag or an equal date shows the same file.
    """
    if now.address != listed.address:
        return False
    if listed.etag and now.etag:
        same_date = now.modified == listed.modified and _is_settled(now.modified)
        return now.etag != listed.etag and not same_date
    return bool(listed.modified and now.modified) and now.modified != listed.modified


def _is_settled(modified: str) -> bool:
    """Whether a date is old enough to identify a version. A file can change twice a second."""
    return seconds_until(modified) < -60
