"""Reading a remote file as a seekable stream that resumes after a failure."""

import hashlib
import io
import re
from typing import Any

from corpus_pipeline.reading.sources import web
from corpus_pipeline.reading.sources.backends import Response, file_system, remote_stamp
from corpus_pipeline.reading.sources.files import SourceFile, changed
from corpus_pipeline.reading.sources.retries import retried

CONTENT_STAMP = "content:"  # starts the stamp of a file whose server reports no version
_OVERLAP_BYTES = 1024
_SKIP_BYTES = 1 << 20  # reading through a gap of this size is quicker than a new request


class Download(io.RawIOBase):
    """Connects when it is read, and again after a failure or a long seek.

    A resumed download starts a little early and must repeat the last bytes that were read, since
    the headers of a mirror cannot show that it holds the same file.
    """

    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self._position = 0  # of the reader
        self._tail = b""  # the bytes before that position, if they were read
        self._response: Response | None = None
        self._offset = 0  # of the response
        self._encoded = False  # whether the server compresses the file in transit
        self._digest: Any = hashlib.sha256() if file.stamp.startswith(CONTENT_STAMP) else None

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

    def close(self) -> None:
        self._disconnect()
        super().close()

    def check_unchanged(self) -> None:
        """Check after reading what the responses could not show."""
        url, stamp = self._file.location, self._file.stamp
        if not self._over_http:
            stamp = remote_stamp(
                url, retried(url, lambda: file_system(url).info(url, refresh=True))
            )
        elif self._digest and self._position == self._file.size:
            stamp = CONTENT_STAMP + self._digest.hexdigest()
        if stamp != self._file.stamp:
            raise changed(self._file)

    @property
    def _over_http(self) -> bool:
        return bool(self._file.pinned_url or self._file.http_version)

    def _read(self, size: int) -> bytes:
        try:
            if self._response is None or not 0 <= self._position - self._offset <= _SKIP_BYTES:
                self._connect(self._position - len(self._tail))
                self._skip_to(self._position - len(self._tail))
                if self._take(len(self._tail)) != self._tail:
                    raise changed(self._file)
            self._skip_to(self._position)
            return self._next(size, may_end=self._position >= self._file.size)
        except Exception as error:
            self._disconnect()
            if type(error).__name__ == "FileExpired":  # from s3fs
                raise changed(self._file) from None
            raise

    def _next(self, size: int, may_end: bool = False) -> bytes:
        assert self._response
        data = self._response.read(size)
        if not data and not may_end:
            raise ConnectionError("the data ended early")
        self._offset += len(data)
        return data

    def _take(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            data += self._next(size - len(data))
        return data

    def _skip_to(self, offset: int) -> None:
        while self._offset < offset:
            self._next(min(offset - self._offset, _SKIP_BYTES))

    def _connect(self, start: int) -> None:
        """Open a response whose offset is `start` or, if the server ignores ranges, 0."""
        self._disconnect()
        file = self._file
        if not self._over_http:
            stream = file_system(file.location).open(file.location, cache_type="none")
            self._response = Response(file.location, {}, stream.read, stream.close)
            self._offset = stream.seek(start)
            return
        self._response = response = self._get(start)
        # A .gz file that is labelled as gzip in transit is merely being described.
        encoding = response.headers.get("Content-Encoding", "").lower().removeprefix("x-")
        encoded = encoding not in ("", "identity", file.compression)
        if encoded and not self._encoded:
            self._encoded = True
            self._connect(start)
            return
        self._offset, size = _span(response)
        resized = not encoded and size and file.size and size != file.size
        if resized or (file.http_version and web.is_other_version(file.http_version, response)):
            raise changed(file)

    def _get(self, start: int) -> Response:
        headers = {"Accept-Encoding": "identity"}
        if start and not self._encoded:  # a range would count compressed bytes
            headers["Range"] = f"bytes={start}-"
        if self._file.pinned_url:
            from corpus_pipeline.reading.sources import hub

            return hub.get(self._file, headers, self._encoded)
        return web.get(self._file, headers, self._encoded)

    def _disconnect(self) -> None:
        if self._response:
            self._response.close()
            self._response = None


def _span(response: Response) -> tuple[int, int]:
    """Return where in the file a response starts, and the file's size or 0 if it is not stated."""
    if match := re.match(r"bytes (\d+)-\d+/(\d*)", response.headers.get("Content-Range", "")):
        return int(match[1]), int(match[2] or 0)
    return 0, int(response.headers.get("Content-Length", 0))
