"""Recognizing URLs, and removing their credentials for logs and messages."""

import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+://"
# A password may contain `@`, so user info runs to the last `@` before the path. It may also contain
# an unescaped `/`, `?` or `#`, which we detect by a colon that no port number follows.
# `hf://` URLs have no user info: there `@` introduces a revision.
_USER_INFO = re.compile(
    rf"^(?!hf://)({_SCHEME})(?:[^/?#:\[]*:(?!\d*(?:[/?#]|$))[^@]*@(?:[^/?#]*@)?|[^/?#]*@)"
)
_URL_IN_TEXT = re.compile(rf"{_SCHEME}[^\s'\"<>]+")


def is_url(text: str) -> bool:
    return "://" in text and re.match(_SCHEME, text) is not None


def without_credentials(url: str) -> str:
    """Remove a URL's user info and query. Text that is not a URL is returned unchanged."""
    if not is_url(url):
        return url
    url = _USER_INFO.sub(r"\1", url)
    # Outside HTTP, a `?` with no `key=value` after it is a glob's wildcard.
    query = r"[?#].*" if is_http(url) else r"\?[^/=]*=.*"
    return re.sub(query, "", url, flags=re.DOTALL)


def is_http(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def scrubbed(message: str) -> str:
    """Remove the credentials from every URL in a message."""
    return _URL_IN_TEXT.sub(lambda match: without_credentials(match[0]), message)
