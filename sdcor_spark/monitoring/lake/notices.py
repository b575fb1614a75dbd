"""One message for each webhook. The lake's hears of every table, and a table's own of that table."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

from sdcor_spark.monitoring import webhook
from sdcor_spark.monitoring.lake.records import TableRecord
from sdcor_spark.monitoring.measuring.measures import Alert
from sdcor_spark.monitoring.notices import News, message, news_of
from sdcor_spark.redact import logger_for

log = logger_for(__name__)


class Listener(NamedTuple):
    """A webhook that hears of one table. Its address is a secret, so the register knows it by `audience`."""

    record: TableRecord
    audience: str
    url: str


def listeners_of(record: TableRecord, lake_url: str | None, own_url: str | None) -> list[Listener]:
    urls = {"lake": lake_url, "own": own_url if own_url != lake_url else None}
    return [Listener(record, audience, url) for audience, url in urls.items() if url]


def queue(listeners: Sequence[Listener], unposted: Mapping[str, list[Alert]]) -> None:
    """Keep tonight's alerts, which are by table, until they are delivered. One stands for each incident."""
    for record, audience, _ in listeners:
        alerts = [*record.unposted.get(audience, []), *unposted.get(record.name, [])]
        record.unposted[audience] = news_of([*alerts, *record.open_incidents], [], []).begun


def post_news(listeners: Sequence[Listener], lake: str, page: str) -> str | None:
    """What became of the posts. None if there was nothing to tell."""
    by_url: dict[str, list[tuple[Listener, News]]] = {}
    for each in listeners:
        record, audience = each.record, each.audience
        news = news_of(record.unposted[audience], record.open_incidents, record.posted.get(audience, []))
        if news.begun or news.ended:
            by_url.setdefault(each.url, []).append((each, news))
    failures = [failure for url, found in by_url.items() if (failure := _post(url, found, lake, page))]
    if failures:
        return f"failed with {failures[0]}"
    return "delivered" if by_url else None


def _post(url: str, found: Sequence[tuple[Listener, News]], lake: str, page: str) -> str | None:
    begun, ended = [], []
    for listener, news in found:
        whose = {"table": listener.record.name, "owner": listener.record.owner}
        begun += [each | whose for each in news.begun]
        ended += [each | whose for each in news.ended]
    content = message(lake, begun, ended)
    content |= {"text": content["text"] + escape(f"\nSee {page}", quote=False), "page": page}
    failure = webhook.post(url, content)
    if failure:
        log.warning("A webhook failed with %s. The next run will post these alerts again.", failure)
        return failure
    for (record, audience, _), news in found:
        record.unposted[audience], record.posted[audience] = [], news.posted
    return None
