"""The fsspec file system for a URL, and the response type that downloads share."""

import string
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote

import fsspec

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.files import shown
from corpus_pipeline.reading.sources.urls import is_http

# The keys under which file systems report a file's version, the most reliable first.
_VERSIONS = ("blob_id", "xet_hash", "ETag", "etag", "Last-Modified", "mtime", "created")


class Response(NamedTuple):
    """A streamed HTTP response, from either client."""

    url: str  # after redirects
    headers: Mapping[str, str]
    read: Callable[[int], bytes]  # at most so many bytes; none at the end
    close: Callable[[], None]


def remote_stamp(url: str, info: Mapping[str, Any]) -> str:
    key = next((key for key in _VERSIONS if info.get(key)), "")
    # Object stores derive a version from the content; elsewhere it holds for one address only.
    scope = "" if url.startswith(("hf://", "s3://")) else shown(url)
    return f"{scope} {info[key]}" if key else ""


def file_system(url: str, **settings: Any) -> Any:
    scheme = url.partition("://")[0].lower()
    if not is_http(url) and shown(url) != url:
        raise InputError(
            f"{shown(url)}: only https URLs may hold credentials or a query. "
            "Set them in the environment, as for the service's own tools."
        )
    if scheme not in fsspec.available_protocols():
        raise InputError(f"{shown(url)}: {scheme}:// is not known. Use https, hf or s3.")
    # Older versions of huggingface_hub do not apply fsspec's configuration themselves.
    settings = fsspec.config.conf.get(scheme, {}) | settings
    try:
        return fsspec.filesystem(scheme, **(_http_settings(url) if is_http(url) else settings))
    except ImportError as error:
        ours = scheme in ("http", "https", "s3")
        remedy = "Run: pip install 'corpus-pipeline[remote]'" if ours else error
        raise InputError(f"{shown(url)}: a package for {scheme}:// is missing. {remedy}") from None


def _http_settings(url: str) -> dict[str, Any]:
    import aiohttp

    ours = {
        # aiohttp's own default gives up on any download after five minutes.
        "timeout": aiohttp.ClientTimeout(total=None, sock_connect=15, sock_read=60),
        "trust_env": True,
        # Quoting a URL again turns %2F into / and %7E into ~, which invalidates a signature.
        "requote_redirect_url": False,
        "request_class": _request_class(),
    }
    configured = fsspec.config.conf.get(url.partition("://")[0], {}).get("client_kwargs", {})
    return {"client_kwargs": ours | configured, "encoded": url.isascii() and " " not in url}


@cache
def _request_class() -> type:
    import aiohttp

    class Request(aiohttp.ClientRequest):
        """Escapes the spaces and non-ASCII bytes that some servers leave in a redirect's URL."""

        def __init__(self, method: str, url: Any, **settings: Any) -> None:
            escaped = quote(str(url), safe=string.punctuation, errors="surrogateescape")
            super().__init__(method, type(url)(escaped, encoded=True), **settings)

    return Request
