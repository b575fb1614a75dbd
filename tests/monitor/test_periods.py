from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from sdcor_spark import InputError
from sdcor_spark.monitoring.periods import EVERY, Clock, wall_clock

ZONE = "America/New_York"
# Over the end of a month, and over the night when New York's clocks go forward.
TIMES = [datetime(2024, 2, 28) + timedelta(hours=5 * step) for step in range(70)]
FORMS = {
    "date": {"t": [each.date() for each in TIMES]},
    "wall clock": {"t": TIMES},
    "instant": {"t": pc.assume_timezone(pa.array(TIMES), ZONE).cast(pa.timestamp("us", "UTC"))},
    "text": {"t": [f"{each:%Y-%m-%d}" for each in TIMES]},
    "text with a time": {"t": [each.isoformat() for each in TIMES]},
    "number": {"t": [int(f"{each:%Y%m%d}") for each in TIMES]},
    "number with hours": {"t": [int(f"{each:%Y%m%d%H}") for each in TIMES]},
    "parts": {name: [getattr(each, name) for each in TIMES] for name in ("year", "month", "day")},
}


@pytest.mark.parametrize("form", FORMS)
def test_spark_and_arrow_put_each_row_in_its_own_day(spark, tmp_path, form):
    times, day = pa.table(FORMS[form]), EVERY["day"]
    clock = Clock.of(times, ZONE, day)
    starts = clock.starts(day, datetime(2024, 2, 28), datetime(2024, 3, 14))
    assert [starts[place] for place in clock.places(times, starts)] == list(map(day.start, TIMES))

    pq.write_table(times.append_column("n", pa.array(range(len(TIMES)))), tmp_path / "t.parquet")
    start, stop = datetime(2024, 2, 29), datetime(2024, 3, 11)
    found = spark.read.parquet(str(tmp_path / "t.parquet")).where(clock.condition(start, stop)).select("n")
    assert [row.n for row in found.collect()] == [n for n, each in enumerate(TIMES) if start <= each < stop]


def test_the_hour_that_the_clocks_skip_is_no_period():
    clock, hour = Clock.of(pa.table(FORMS["instant"]), ZONE, EVERY["hour"]), EVERY["hour"]
    starts = clock.starts(hour, datetime(2024, 3, 10), datetime(2024, 3, 10, 5))
    assert [each.hour for each in starts] == [0, 1, 3, 4]


def test_a_week_starts_on_monday_and_a_time_with_an_offset_is_read_in_the_zone():
    assert EVERY["week"].start(datetime(2024, 3, 10, 23)) == datetime(2024, 3, 4)
    assert wall_clock(datetime(2024, 3, 1, tzinfo=UTC).isoformat(), ZONE, "") == datetime(2024, 2, 29, 19)


@pytest.mark.parametrize(
    ("columns", "every", "message"),
    [
        ({"t": ["03/01/2024"]}, "day", "does not tell the time"),
        ({"t": [1709251200]}, "day", "does not tell the time"),
        ({"t": [1.5]}, "day", "does not tell the time"),
        (FORMS["date"], "hour", "tells no hours"),
        ({"d": [28], "m": [2], "y": [2024]}, "day", "'d' is not the year"),
    ],
)
def test_a_column_that_cannot_place_a_row_is_refused(columns, every, message):
    with pytest.raises(InputError, match=message):
        Clock.of(pa.table(columns), "UTC", EVERY[every])
