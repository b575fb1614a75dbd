"""What is measured only of a table with no time column, where each run is a period."""

from collections.abc import Sequence
from dataclasses import replace

from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Band, Measure, Measurement, Period
from sdcor_spark.monitoring.measuring.periods import DAY

_AGAIN, _UNCHANGED = Measure(m.AGAIN), Measure(m.UNCHANGED)
_FEWEST_CHANGES = 6
_LONG_WEEKEND = 4  # days


def as_before(last: Period, empty: Period) -> Period:
    """The new period of a table whose files have not changed, which is not read."""
    again = {_AGAIN: Measurement(1.0, len(last.contents.hashes))} if last.contents else {}
    measurements = last.measurements | again
    return replace(
        last, start=empty.start, holidays=empty.holidays, measurements=measurements, has_report=False
    )


def measure_unchanged(period: Period, history: Sequence[Period]) -> None:
    """For how many days the table has had the same rows."""
    last, days = history[-1] if history else None, 0.0
    is_the_same = _AGAIN in period.measurements and period.value(_AGAIN) == 1
    if last and is_the_same and period.rows == last.rows:
        days = last.value(_UNCHANGED) + (period.start - last.start) / DAY
        if period.start.date() == last.start.date():  # A retry finds no stale load.
            del period.measurements[_AGAIN]
    period.measurements[_UNCHANGED] = Measurement(days, period.rows)


def unchanged_band(history: Sequence[Period]) -> Band | None:
    """None until the table has often changed, and while a rest that was accepted goes on."""
    changes = [place for place, each in enumerate(history) if not each.value(_UNCHANGED)]
    if len(changes) < _FEWEST_CHANGES or any(_UNCHANGED in each.steps for each in history[changes[-1] :]):
        return None
    longest = max(each.value(_UNCHANGED) for each in history[: changes[-1]])
    return Band(0, 0, max(_LONG_WEEKEND, 2 * longest))
