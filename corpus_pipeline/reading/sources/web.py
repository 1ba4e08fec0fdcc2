"""Files at http:// and https:// URLs."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from corpus_pipeline.reading.sources.backends import Response, file_system, remote_stamp
from corpus_pipeline.reading.sources.files import HttpVersion, SourceFile, format_of, shown
from corpus_pipeline.reading.sources.retries import retried, seconds_until


def describe(url: str) -> SourceFile:
    """Ask for a file's size and version. The stamp is empty if the server reports no version."""
    system = file_system(url)
    info = retried(url, lambda: system.info(url))
    version = _version(info.get("url", url), info)
    if _is_settled(version.modified) and unquote(version.address) != unquote(shown(url)):
        # The next request may be sent to another mirror, with the same date but its own ETag.
        info = info | {"ETag": None}
    name = unquote(shown(url).rstrip("/").rpartition("/")[2])
    size, stamp = info.get("size") or 0, remote_stamp(url, info)
    return SourceFile(name, url, size, stamp, format_of(name), http_version=version)


def get(file: SourceFile, headers: Mapping[str, str], decode: bool) -> Response:
    system = file_system(file.location)
    headers = {**system.kwargs.get("headers", {}), **headers}
    # With no block size this is one streamed response; with a size, no request precedes it.
    stream = system.open(
        file.location, block_size=0, size=-1, headers=headers, auto_decompress=decode
    )
    return Response(str(stream.r.url), stream.r.headers, stream.read, stream.close)


def is_other_version(listed: HttpVersion, response: Response) -> bool:
    """Whether the headers show that the file has changed since it was listed.

    Mirrors make up their own ETags, so versions compare only at one address. Even there, several
    servers may take turns, so either an equal ETag or an equal date shows the same file.
    """
    now = _version(response.url, response.headers)
    if now.address != listed.address:
        return False
    if listed.etag and now.etag:
        same_date = now.modified == listed.modified and _is_settled(now.modified)
        return now.etag != listed.etag and not same_date
    return bool(listed.modified and now.modified) and now.modified != listed.modified


def _is_settled(modified: str) -> bool:
    """A date identifies a version only once it is old: a file can change twice in one second."""
    return seconds_until(modified) < -60


def _version(url: str, headers: Mapping[str, str]) -> HttpVersion:
    # Servers that compress on the fly mark the ETag as weak, or append the encoding to it.
    etag = re.sub(r'^W/|-(gzip|br|zstd)(?="$)', "", headers.get("ETag", ""))
    return HttpVersion(shown(url), etag, headers.get("Last-Modified", ""))
