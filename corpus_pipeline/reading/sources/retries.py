"""Repeating a failed request when that can help, and explaining the failure when it cannot."""

import logging
import re
import socket
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple, TypeVar

from corpus_pipeline import progress
from corpus_pipeline.errors import InputError, PipelineError
from corpus_pipeline.reading.sources.files import shown
from corpus_pipeline.reading.sources.urls import scrubbed

log = logging.getLogger(__name__)
Value = TypeVar("Value")

RETRY_SECONDS = (0.5, 1.0, 2.0, 4.0)
MAX_WAIT_SECONDS = 900  # the Hub's rate limits reset every 300
_HUB_LOGIN = "run `hf auth login` or set HF_TOKEN"
# By class name, since the packages that define these are optional or slow to import.
_PERMANENT = {
    "GatedRepoError": (
        "the dataset is gated",
        f"Accept its terms on its Hub page, then {_HUB_LOGIN}.",
    ),
    "RepositoryNotFoundError": (
        "there is no such repository, or it is private",
        f"Check the URL, which starts with hf://datasets/ for a dataset, or {_HUB_LOGIN}.",
    ),
    "RevisionNotFoundError": ("there is no such revision", "Check what follows the @."),
    "EgressLimitError": ("the Hub's download quota is used up", "Check your account's limits."),
    "OfflineModeIsEnabled": ("offline mode is on", "Unset HF_HUB_OFFLINE."),
    "NoCredentialsError": (
        "there are no AWS credentials",
        "For a public bucket, set FSSPEC_S3_ANON=true.",
    ),
    "TooManyRedirects": ("the server redirects in a loop", "Check the URL."),
    "InvalidURL": ("the URL is not valid", "Check it, and percent-encode any password."),
}


class _Failure(NamedTuple):
    problem: str
    remedy: str | None = None  # None if a retry may succeed
    wait_seconds: float = 0  # what the server asked for


def retried(url: str, request: Callable[[], Value]) -> Value:
    pauses = iter(RETRY_SECONDS)
    while True:
        try:
            return request()
        except (PipelineError, MemoryError):
            raise
        except Exception as error:  # each backend has its own exceptions
            problem, remedy, wait_seconds = _diagnose(url, error)
        if remedy or (pause := next(pauses, None)) is None:
            advice = "try again later" if wait_seconds else "check the connection"
            remedy = remedy or f"It was tried {len(RETRY_SECONDS) + 1} times; {advice}."
            raise InputError(f"{shown(url)}: {problem}. {remedy}")
        pause = max(pause, wait_seconds)
        log.info("%s: %s. Trying again in %.3g s.", shown(url), problem, pause)
        _sleep(pause)


def _sleep(seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, 0.2))
        progress.advance(0)  # raises after an interrupt


def _diagnose(url: str, error: BaseException) -> _Failure:
    for cause in _causes(error):
        if known := _PERMANENT.get(type(cause).__name__):
            return _Failure(*known)
        if isinstance(cause, ssl.SSLCertVerificationError):
            # Each client brings its own root certificates, or uses the system's, on macOS too.
            setting = "AWS_CA_BUNDLE" if url.startswith("s3://") else "SSL_CERT_FILE"
            remedy = f"If a proxy or your own authority signed it, name that one in {setting}."
            return _Failure("the server's certificate is not trusted", remedy)
        if isinstance(cause, socket.gaierror):  # macOS has no other code for a network that is down
            return _Failure("the host is not known, or the network is down")
    response: Any = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    if isinstance(error, PermissionError | FileNotFoundError):
        status = 403 if isinstance(error, PermissionError) else 404
    if status:
        return _from_status(status, getattr(response, "headers", None) or {})
    if isinstance(error, ValueError | NotImplementedError) and not isinstance(error, OSError):
        return _Failure(*_PERMANENT["InvalidURL"])
    problem = scrubbed(str(error)).partition("\n")[0].rstrip(".")[:200]
    return _Failure(f"the request failed ({problem or type(error).__name__})")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _from_status(status: int, headers: Mapping[str, str]) -> _Failure:
    wait_seconds = requested_wait(headers)
    if status == 429 or (status == 403 and wait_seconds):  # GitHub's limit answers with 403
        problem = f"the server's rate limit is reached (status {status})"
    elif headers.get("X-Error-Code") == "GatedRepo":  # a Hub file named by its https URL
        return _Failure("the dataset is gated", _PERMANENT["GatedRepoError"][1] + " Use hf://.")
    elif status in (401, 403):
        return _Failure("access is denied", "Check your credentials.")
    elif status == 404:
        return _Failure("there is no such file or folder", "Check the URL, and your access to it.")
    else:
        problem = f"the server answers with status {status}"
        if status != 408 and (status < 500 or status in (501, 505)):
            return _Failure(problem, "Check the URL.")
    if wait_seconds > MAX_WAIT_SECONDS:
        return _Failure(
            problem, f"It asks to wait {wait_seconds / 60:,.0f} minutes; run again then."
        )
    return _Failure(problem, None, wait_seconds)


def requested_wait(headers: Mapping[str, str]) -> float:
    """Return the longest wait that a response's headers ask for, in seconds, or 0."""
    after = headers.get("Retry-After", "").strip()
    waits = [0, float(after) if after.isdecimal() else seconds_until(after)]
    # The Hub sends `RateLimit: "api";r=0;t=55`, for no requests left until 55 whole seconds pass.
    limits = re.findall(r"\br\s*=\s*0\s*;\s*t\s*=\s*(\d+)", headers.get("RateLimit", ""))
    waits += [int(seconds) + 1 for seconds in limits]
    for prefix in ("RateLimit", "X-RateLimit"):
        reset = headers.get(f"{prefix}-Reset", "")
        if headers.get(f"{prefix}-Remaining") == "0" and reset.isdecimal():
            is_timestamp = int(reset) > 10**9
            waits.append(int(reset) - (time.time() if is_timestamp else 0))
    return max(waits)


def seconds_until(http_date: str) -> float:
    """Return a negative number for a date in the past, and 0 for text that is not a date."""
    date = parsedate_tz(http_date)
    return mktime_tz(date) - time.time() if date else 0
