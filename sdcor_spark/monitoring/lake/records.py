"""What a lake remembers of each table, beside the table's own state."""

import re
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Alert
from sdcor_spark.monitoring.notices import as_posted
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.monitoring.state.views import open_incidents, summary_of

TABLES = "tables"
# The kinds of alert that are the lake's own.
FAILED, MISSING = "failed", "missing"

_SHOWN_PERIODS = 21
_LONGEST_NAME = 80


@dataclass
class TableRecord:
    name: str
    owner: str | None = None
    why: str = ""  # it has its time column, or none
    is_time_final: bool = False
    verdict: dict[str, Any] | None = None  # None until its monitor has judged a period
    problem: Alert | None = None  # that it failed, or is missing
    is_dropped: bool = False  # whether its loss was accepted
    rest: dict[str, Any] | None = None  # see `resting`
    history: dict[str, list[int]] = field(default_factory=dict)  # its files' stamps, as last copied

    # As a webhook hears of them. The last two are by audience.
    incidents: list[Alert] = field(default_factory=list)
    unposted: dict[str, list[Alert]] = field(default_factory=dict)
    posted: dict[str, list[Alert]] = field(default_factory=dict)

    @property
    def folder(self) -> str:
        """In the lake's state. It needs no quoting in a path, a link or a shell."""
        plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", self.name)[:_LONGEST_NAME].strip("_.-")
        if plain != self.name or plain.endswith(".crc"):
            plain = (
                f"{plain or 'table'}-{blake2b(self.name.encode(errors='replace'), digest_size=4).hexdigest()}"
            )
        return f"{TABLES}/{plain}"

    def take_verdict(self, ledger: Ledger) -> None:
        recent = ledger.recent()[-_SHOWN_PERIODS:]
        self.verdict = summary_of(ledger) | {
            "time_col": ledger.clock.columns if ledger.clock else None,
            "recent": {ledger.label(each): each.status for each in recent},
        }
        self.incidents = list(map(as_posted, open_incidents(ledger)))

    def raise_problem(self, kind: str, night: str, text: str, text_without_values: str) -> None:
        goes_on = self.problem is not None and self.problem["kind"] == kind
        since = self.problem["since"] if self.problem and goes_on else {"period": night, "id": kind}
        self.rest = None
        self.problem = {
            "id": kind,
            "kind": kind,
            "column": None,
            "period": night,
            "since": since,
            "status": m.ALERTED,
            "impact": 1.0,
            "text": text,
            "text_without_values": text_without_values,
        }

    @property
    def open_incidents(self) -> list[Alert]:
        """A table that cannot be judged has not shown that its earlier ones are over."""
        if self.is_dropped:
            return []
        return [*([as_posted(self.problem)] if self.problem else []), *self.incidents]
