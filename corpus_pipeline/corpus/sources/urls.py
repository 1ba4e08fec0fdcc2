"""Telling URLs from paths, and showing them without their secrets. Light to import."""

import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+://"
# A password may hold `@`, so user info runs to the last one before the path. `hf://` has none:
# there `@` brings in a revision.
# One that was typed with a bare `/`, `?` or `#` shows in that no port number follows the colon.
_USER_INFO = re.compile(
    rf"^(?!hf://)({_SCHEME})(?:[^/?#:\[]*:(?!\d*(?:[/?#]|$))[^@]*@(?:[^/?#]*@)?|[^/?#]*@)"
)
_URL_IN_TEXT = re.compile(rf"{_SCHEME}[^\s'\"<>]+")


def is_url(text: str) -> bool:
    return "://" in text and re.match(_SCHEME, text) is not None


def without_credentials(url: str) -> str:
    """A URL without its user info and query. Anything else comes back as it is."""
    if not is_url(url):
        return url
    url = _USER_INFO.sub(r"\1", url)
    # Outside HTTP, a `?` with no `key=value` after it is a glob's wildcard.
    query = r"[?#].*" if is_http(url) else r"\?[^/=]*=.*"
    return re.sub(query, "", url, flags=re.DOTALL)


def is_http(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def scrubbed(message: str) -> str:
    """A library's message, with every URL in it stripped of its credentials."""
    return _URL_IN_TEXT.sub(lambda match: without_credentials(match[0]), message)
