"""Posts alerts as JSON that Slack shows, with no value from any row."""

import json
import time
from collections.abc import Mapping, Sequence
from html import escape
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from sdcor_spark.report import words

_WAITS = (0, 1, 4)  # seconds before each attempt
_TIMEOUT = 10
_MOST_ALERTS = 20


class _NoRedirects(HTTPRedirectHandler):
    """A redirected POST would go on as a GET, and seem to have been delivered."""

    def redirect_request(self, *request: Any) -> None:
        return None


def message(table: str, alerts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    shown = [
        {key: each[key] for key in ("id", "period", "kind", "column")} | {"text": each["text_without_values"]}
        for each in alerts[-_MOST_ALERTS:]
    ]
    lines = [f"sdcor: {words.count(len(alerts), 'alert')} on {table}"]
    lines += [f"• {each['period']}: {each['text']}" for each in shown]
    # Slack reads <...> as a link or a mention, and with mrkdwn the underscores in a name as italics.
    return {"text": escape("\n".join(lines), quote=False), "mrkdwn": False, "table": table, "alerts": shown}


def post(url: str, content: Mapping[str, Any]) -> str | None:
    """Why it could not be delivered, if so. That never quotes the address, which is a secret."""
    failure = None
    for wait in _WAITS:
        time.sleep(wait)
        try:
            request = Request(url, json.dumps(content).encode(), {"Content-Type": "application/json"})
            with build_opener(_NoRedirects).open(request, timeout=_TIMEOUT):
                return None
        except HTTPError as error:
            error.close()
            failure = f"HTTP {error.code}"
            if error.code < 500 and error.code not in (408, 429):
                break
        except (OSError, HTTPException, ValueError) as error:
            failure = type(getattr(error, "reason", error)).__name__
    return failure
