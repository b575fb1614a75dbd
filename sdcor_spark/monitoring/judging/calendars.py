"""The days that are unlike the rest: holidays, the ends and starts of months, and changes of the clocks."""

from collections.abc import Container, Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sdcor_spark.core.stats.forecast import Timeline
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import needed
from sdcor_spark.monitoring.measuring.periods import DAY, Every, instant

_HOUR = timedelta(hours=1)
# A table may keep another zone's hours than the monitor's. Nearly all that change do so with one of these.
_ZONES = ("America/New_York", "Europe/Berlin", "Australia/Sydney")


class Holidays:
    def __init__(self, places: Sequence[str]) -> None:
        self._calendars = list(map(_calendar, places))

    def days_in(self, start: datetime, every: Every) -> int:
        """How many of a period's days are holidays or next to one. A run sees the day that has just ended."""
        first = (start - DAY if every.is_run else start).date()
        days = (first + step * DAY for step in range(max(1, every.length.days)))
        return sum(any(self._holds(day + step * DAY) for step in (-1, 0, 1)) for day in days)

    def _holds(self, day: date) -> bool:
        return any(day in each for each in self._calendars)


def _calendar(place: str) -> Container[date]:
    holidays = needed("holidays", "--holidays")
    name, _, region = place.upper().partition("-")
    if name in holidays.list_supported_financial() and not region:
        return holidays.financial_holidays(name)
    if name not in holidays.list_supported_countries():
        raise InputError(
            f"--holidays knows no {place!r}. Give a country, region or market: US, AU-VIC, NYSE."
        )
    try:
        return holidays.country_holidays(name, subdiv=region or None)
    except NotImplementedError:
        regions = ", ".join(holidays.list_supported_countries()[name]) or "none"
        raise InputError(f"--holidays knows no region {region!r} of {name}. It has: {regions}.") from None


def timeline_of(starts: Sequence[datetime], every: Every, shifts: np.ndarray | int = 0) -> Timeline:
    """`shifts` moves periods to other places in their cycles."""
    numbers = np.array([every.number(each) for each in starts])
    times = np.arange(len(starts)) if every.is_run else numbers - numbers[0]
    slots = {cycle: (numbers + shifts) % cycle for cycle in every.cycles}
    if every.length < DAY:  # Too little is remembered to hold the same day of two months.
        return Timeline(times.astype(float), slots, np.zeros((0, len(starts)), bool))
    month_days = np.array([_month_days(each.date(), every.length.days) for each in starts])
    return Timeline(times.astype(float), slots, month_days.T)


@lru_cache(maxsize=1_000)
def _month_days(first: date, count: int) -> np.ndarray:
    """Whether the days hold a month's last or first day or weekday, and each of the days next to those."""
    days = np.datetime64(first) + np.arange(count)
    month = days.astype("datetime64[M]")
    begins, ends = month.astype(days.dtype), (month + 1).astype(days.dtype) - 1
    weekdays = np.busday_offset(ends, 0, "backward"), np.busday_offset(begins, 0, "forward")
    return (days == np.array([ends, begins, *weekdays, ends - 1, begins + 1, ends - 2, begins + 2])).any(
        axis=1
    )


class ClockChange(NamedTuple):
    day: date
    hours: int  # forward


def clock_changes(zone: str, first: date, last: date) -> set[ClockChange]:
    """On these days, in this zone or in one whose hours the table may keep."""
    years = range(first.year, last.year + 1)
    found = (change for each in {zone, *_ZONES} for year in years for change in _changes_in(each, year))
    return {each for each in found if first <= each.day <= last}


@lru_cache(maxsize=256)
def _changes_in(zone: str, year: int) -> list[ClockChange]:
    days = [datetime(year, 1, 1, 12) + step * DAY for step in range(-1, 366)]
    offsets = np.array([instant(each, zone).utcoffset() / _HOUR for each in days])
    return [
        ClockChange(days[place + 1].date(), int(np.sign(by)))
        for place, by in enumerate(np.diff(offsets))
        if by
    ]


def length_range(start: datetime, every: Every, zone: str, has_instants: bool) -> tuple[float, float]:
    """How short and how long a period may be, as shares of the usual length, for a change of the clocks."""
    if every.is_run:
        return 1, 1
    if every.length >= DAY:
        near = clock_changes(zone, (start - DAY).date(), (start + every.length).date())
        hour = _HOUR / every.length
        return 1 - hour * any(each.hours > 0 for each in near), 1 + hour * any(
            each.hours < 0 for each in near
        )
    if has_instants:
        length = (instant(start + every.length, zone) - instant(start, zone)) / every.length
        return length, length
    # Times with no zone have an empty hour or a double one, in the small hours.
    today = clock_changes(zone, start.date(), start.date()) if start.hour <= 3 else set()
    return 1 - any(each.hours > 0 for each in today), 1 + any(each.hours < 0 for each in today)
