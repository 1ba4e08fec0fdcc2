"""Repeating a failed request when that can help, and explaining the failure when it cannot."""

import logging
import re
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

from corpus_pipeline import progress
from corpus_pipeline.errors import InputError, PipelineError
from corpus_pipeline.reading.sources.files import shown
from corpus_pipeline.reading.sources.urls import scrubbed

log = logging.getLogger(__name__)
Value = TypeVar("Value")

RETRY_SECONDS = (0.5, 1.0, 2.0, 4.0)
MAX_WAIT_SECONDS = 900  # the Hub's rate limits reset every 300
_LOGIN = "run `hf auth login` or set HF_TOKEN"
# By the name of the exception or of a cause, since their packages are optional or slow to import.
_PERMANENT = {
    "GatedRepoError": f"the dataset is gated. Accept its terms on the Hub, {_LOGIN}, and use hf://",
    "RepositoryNotFoundError": "there is no such repository, or it is private. Check the URL, "
    f"which starts with hf://datasets/ for a dataset, or {_LOGIN}",
    "RevisionNotFoundError": "there is no such revision. Check what follows the @",
    "EgressLimitError": "the Hub's download quota is used up. Check your account's limits",
    "OfflineModeIsEnabled": "offline mode is on. Unset HF_HUB_OFFLINE",
    "NoCredentialsError": "AWS credentials are missing. If it is public, set FSSPEC_S3_ANON=true",
    "SSLCertVerificationError": "the server's certificate is not trusted. If a proxy or your own "
    "authority signed it, name that one in SSL_CERT_FILE, or in AWS_CA_BUNDLE for S3",
    "TooManyRedirects": "the server redirects in a loop. Check the URL",
    "InvalidURL": "the URL is not valid. Check it, and percent-encode any password",
}


def retried(url: str, request: Callable[[], Value]) -> Value:
    pauses = iter(RETRY_SECONDS)
    while True:
        try:
            return request()
        except (PipelineError, MemoryError):
            raise
        except Exception as error:  # each backend has its own exceptions
            problem, wait_seconds = _diagnose(error)
        if wait_seconds is None:
            raise InputError(f"{shown(url)}: {problem}.")
        if (pause := next(pauses, None)) is None:
            tries = f"It was tried {len(RETRY_SECONDS) + 1} times"
            raise InputError(f"{shown(url)}: {problem}. {tries}; try again later.")
        pause = max(pause, wait_seconds)
        log.info("%s: %s. Trying again in %.3g s.", shown(url), problem, pause)
        _sleep(pause)


def _sleep(seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, 0.2))
        progress.advance(0)  # raises after an interrupt


def _diagnose(error: Exception) -> tuple[str, float | None]:
    """Return the problem, and how long the server asks to wait, or None if no retry can help."""
    cause: BaseException | None = error
    while cause:
        if known := _PERMANENT.get(type(cause).__name__):
            return known, None
        cause = cause.__cause__ or cause.__context__
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", 0)
    wait_seconds = requested_wait(getattr(response, "headers", {}))
    if wait_seconds > MAX_WAIT_SECONDS:
        return f"the server asks to wait {wait_seconds / 60:,.0f} minutes. Run again then", None
    if status == 429 or (status == 403 and wait_seconds):  # GitHub's limit answers with 403
        return f"the server's rate limit is reached (status {status})", wait_seconds
    if status in (401, 403) or isinstance(error, PermissionError):
        return "access is denied. Check your credentials", None
    if status == 404 or isinstance(error, FileNotFoundError):
        return "there is no such file or folder. Check the URL, and your access to it", None
    if status:
        may_pass = status == 408 or (status >= 500 and status not in (501, 505))
        return f"the server answers with status {status}", wait_seconds if may_pass else None
    if isinstance(error, ValueError | NotImplementedError) and not isinstance(error, OSError):
        return _PERMANENT["InvalidURL"], None
    # That includes an unknown host, since macOS has no other code for a network that is down.
    problem = scrubbed(str(error)).partition("\n")[0].rstrip(".")[:200]
    return f"the connection failed ({problem or type(error).__name__})", 0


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
