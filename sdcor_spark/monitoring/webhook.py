"""Posts JSON to an address that is a secret, in a bounded time."""

import json
import math
import threading
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request, build_opener

# In seconds: before the second and the third attempt, at a server's request, and for a whole attempt.
_WAITS, _LONGEST_WAIT, _TIMEOUT = (1, 4), 60, 10


class _Failure(NamedTuple):
    reason: str
    retry_after: float = 0


class _NoRedirects(HTTPRedirectHandler):
    """A redirected POST would go on as a GET, and seem to have been delivered."""

    def redirect_request(self, *request: Any) -> None:
        return None


def post(url: str, content: Mapping[str, Any]) -> str | None:
    """Why it could not be delivered, if so. That never quotes the address, which is a secret."""
    body, waits = json.dumps(content).encode(), list(_WAITS)
    while failure := _in_time(url, body):
        # A server that asks for a longer rest gets it: the next run posts the same alerts.
        if not waits or failure.retry_after > _LONGEST_WAIT:
            return failure.reason
        time.sleep(max(waits.pop(0), failure.retry_after))
    return None


def _in_time(url: str, body: bytes) -> _Failure | None:
    """A socket's timeout starts anew with each byte, and does not cover looking the host up."""
    results: SimpleQueue[_Failure | None] = SimpleQueue()
    threading.Thread(target=lambda: results.put(_attempt(url, body)), daemon=True).start()
    try:
        return results.get(timeout=_TIMEOUT)
    except Empty:
        return _Failure(TimeoutError.__name__)


def _attempt(url: str, body: bytes) -> _Failure | None:
    try:
        request = Request(url, body, {"Content-Type": "application/json"})
        with build_opener(_NoRedirects).open(request, timeout=_TIMEOUT):
            return None
    except HTTPError as error:
        error.close()
        is_final = error.code < 500 and error.code not in (408, 429)
        wait = math.inf if is_final else _seconds(error.headers.get("Retry-After", ""))
        return _Failure(f"HTTP {error.code}", wait)
    except Exception as error:  # The thread would print it, and its message may quote the address.
        cause = error.reason if isinstance(error, URLError) else error
        return _Failure(type(cause if isinstance(cause, Exception) else error).__name__)


def _seconds(retry_after: str) -> float:
    """The header holds seconds or a date."""
    if retry_after.strip().isdecimal():
        return float(retry_after)
    try:
        date = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
