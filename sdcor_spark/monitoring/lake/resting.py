"""A quiet table whose files have not changed is passed over, for as long as that can raise no alert."""

from datetime import datetime
from typing import Any

from sdcor_spark.monitoring.judging.snapshots import unchanged_band
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Measure
from sdcor_spark.monitoring.measuring.periods import DAY, wall_clock
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.monitoring.state.views import summary_of
from sdcor_spark.monitoring.tables.sources import TableSource

_AGAIN, _UNCHANGED = Measure(m.AGAIN), Measure(m.UNCHANGED)


def rest_of(ledger: Ledger, fingerprint: str | None) -> dict[str, Any] | None:
    """None if the next run must judge the table, whatever its files."""
    last, summary = ledger.periods[-1], summary_of(ledger)
    has_work = ledger.unlearnt or ledger.stale or last.breaches or last.status != m.HEALTHY
    if fingerprint is None or has_work or summary["alerts"] or summary["warnings"] or summary["incidents"]:
        return None
    return {
        "fingerprint": fingerprint,
        "version": ledger.version,
        "zone": ledger.zone,
        "ends": _end_of_rest(ledger).isoformat(),
        "seen": None,  # when a run last passed it over
    }


def goes_on(rest: dict[str, Any] | None, fingerprint: str | None, version: int, until: str | None) -> bool:
    """It notes the time if so."""
    if not rest or (rest["fingerprint"], rest["version"]) != (fingerprint, version):
        return False
    now = wall_clock(until, rest["zone"], "--until")
    if now >= datetime.fromisoformat(rest["ends"]):
        return False
    rest["seen"] = max(now.isoformat(), rest["seen"] or "")
    return True


def _end_of_rest(ledger: Ledger) -> datetime:
    last = ledger.periods[-1]
    if not ledger.every.is_run:
        return ledger.until + ledger.every.length
    if _AGAIN in last.measurements and last.value(_AGAIN) < 0.5:
        # It is rebuilt, so the same rows on another day are a stale load.
        return datetime.combine(last.start.date(), datetime.min.time()) + DAY
    band = unchanged_band(ledger.periods)
    return last.start + (band.high - last.value(_UNCHANGED)) * DAY if band else datetime.max


class AsLastListed:
    """A table as it was while it rested, so that its monitor can learn for how long it does."""

    def __init__(self, source: TableSource, ledger: Ledger) -> None:
        self._source, self._files = source, list(ledger.index.files or ())

    def files(self) -> list[str]:
        return self._files

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)
