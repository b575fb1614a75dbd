"""Hours, days, weeks and runs. A period is named by its start on the wall clock, with no zone."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from sdcor_spark.errors import InputError

DAY = timedelta(days=1)
_A_MONDAY = datetime(2001, 1, 1)
_MOST_SPANS = 30
# As in 2026-03-01T14, 2026-03-01 and 2026-03-01T143000.
_LABEL_LENGTHS = {"hour": 13, "day": 10, "week": 10, "run": 17}


class Span(NamedTuple):
    start: datetime
    stop: datetime  # the first moment after it


@dataclass(frozen=True)
class Every:
    name: str
    length: timedelta
    cycles: tuple[int, ...]  # in periods: the rhythms that a table may have
    remembered: int  # how many periods the bands are read from

    @property
    def is_run(self) -> bool:
        """Whether the table has no time column. A period then starts when a run does, about once a day."""
        return self.name == "run"

    @property
    def watched(self) -> int:
        """For how many periods a change of a period's rows is noticed."""
        return 12 * self.remembered

    def number(self, moment: datetime) -> int:
        return (moment - _A_MONDAY) // self.length

    def numbered(self, number: int) -> datetime:
        return _A_MONDAY + number * self.length

    def start(self, moment: datetime) -> datetime:
        """Of the period that holds this moment."""
        return moment.replace(microsecond=0) if self.is_run else self.numbered(self.number(moment))

    def label(self, start: datetime) -> str:
        return start.isoformat().replace(":", "")[: _LABEL_LENGTHS[self.name]]

    def starts(self, first: datetime, stop: datetime, zone: str) -> list[datetime]:
        """From `first` to just before `stop`, without the hour that the clocks skip in spring."""
        starts = [first + step * self.length for step in range((stop - first) // self.length)]
        if self.length >= DAY or not starts:
            return starts
        instants = pd.DatetimeIndex(starts).tz_localize(
            zone, ambiguous=[True] * len(starts), nonexistent="NaT"
        )
        return [each for each, exists in zip(starts, instants.notna(), strict=True) if exists]

    def span(self, start: datetime) -> Span:
        return Span(start, start + self.length)

    def spans(self, starts: Iterable[datetime]) -> list[Span]:
        """That hold these periods. Where they would be too many for a condition, they hold others too."""
        ordered = sorted(starts)
        gaps = [
            place for place in range(1, len(ordered)) if ordered[place] - ordered[place - 1] > self.length
        ]
        gaps.sort(key=lambda place: ordered[place - 1] - ordered[place])
        cuts = [0, *sorted(gaps[: _MOST_SPANS - 1]), len(ordered)]
        return [Span(ordered[first], ordered[last - 1] + self.length) for first, last in pairwise(cuts)]


EVERY = {
    each.name: each
    for each in (
        Every("hour", timedelta(hours=1), (24, 168), 672),
        Every("day", DAY, (7,), 91),
        Every("week", 7 * DAY, (), 52),
        Every("run", DAY, (7,), 91),
    )
}


def wall_clock(text: str | None, zone: str, what: str) -> datetime:
    """The time that `text` gives, or the present, on the clocks of `zone`."""
    try:
        now = pd.Timestamp.now(zone)
    except (KeyError, ValueError):
        raise InputError(f"{zone!r} is no time zone. Give --time-zone a name such as Europe/Paris.") from None
    try:
        moment = now if text is None else pd.Timestamp(datetime.fromisoformat(text))
    except ValueError:
        raise InputError(f"{what} must be like 2026-03-01 or 2026-03-01T14:00, not {text!r}.") from None
    return (moment.tz_convert(zone) if moment.tzinfo else moment).tz_localize(None).to_pydatetime()


def instant(moment: datetime, zone: str) -> pd.Timestamp:
    """Of an hour that comes twice, the first."""
    return pd.Timestamp(moment).tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
