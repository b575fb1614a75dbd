from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from sdcor_spark import InputError
from sdcor_spark.monitoring.measuring.clock import Clock
from sdcor_spark.monitoring.measuring.periods import EVERY, Span, wall_clock

ZONE = "America/New_York"
# Over the end of a month, and over the night when New York's clocks go forward.
TIMES = [datetime(2024, 2, 28) + timedelta(hours=5 * step) for step in range(70)]
FORMS = {
    "date": {"t": [each.date() for each in TIMES]},
    "wall clock": {"t": TIMES},
    "a name that Spark would expand": {"${system:user.name}`.t": TIMES},
    "instant": {"t": pc.assume_timezone(pa.array(TIMES), ZONE).cast(pa.timestamp("us", "UTC"))},
    "text": {"t": [f"{each:%Y-%m-%d}" for each in TIMES]},
    "text with a time": {"t": [each.isoformat() for each in TIMES]},
    "text with an offset": {
        "t": [
            each.replace(tzinfo=ZoneInfo(ZONE)).astimezone(ZoneInfo("Asia/Tokyo")).isoformat()
            for each in TIMES
        ]
    },
    "text in UTC or with no zone": {
        "t": [
            f"{each.replace(tzinfo=ZoneInfo(ZONE)).astimezone(UTC):%FT%T}.000Z" if each.day % 2 else str(each)
            for each in TIMES
        ]
    },
    "epoch seconds": {"t": [each.replace(tzinfo=ZoneInfo(ZONE)).timestamp() for each in TIMES]},
    "epoch milliseconds": {
        "t": [int(each.replace(tzinfo=ZoneInfo(ZONE)).timestamp()) * 1000 for each in TIMES]
    },
    "number": {"t": [int(f"{each:%Y%m%d}") for each in TIMES]},
    "number with hours": {"t": [int(f"{each:%Y%m%d%H}") for each in TIMES]},
    "parts": {name: [getattr(each, name) for each in TIMES] for name in ("year", "month", "day")},
}


@pytest.mark.parametrize("form", FORMS)
def test_spark_and_arrow_put_each_row_in_its_own_day(spark, tmp_path, form):
    times, day = pa.table(FORMS[form]), EVERY["day"]
    clock = Clock.of(times, ZONE, day)
    spans = list(map(day.span, day.starts(datetime(2024, 2, 28), datetime(2024, 3, 14), ZONE)))
    times = pa.concat_tables([times, pa.table({each.name: pa.nulls(1, each.type) for each in times.schema})])
    *places, untimed = clock.places(times, spans)
    assert ([spans[place].start for place in places], untimed) == (list(map(day.start, TIMES)), -1)

    pq.write_table(times.append_column("n", pa.array(range(len(times)))), tmp_path / "t.parquet")
    spans = [
        Span(datetime(2024, 2, 29), datetime(2024, 3, 2)),
        Span(datetime(2024, 3, 9), datetime(2024, 3, 11)),
    ]
    rows = spark.read.parquet(str(tmp_path / "t.parquet")).where(
        f"{clock.condition(spans)} OR {clock.untimed_condition()}"
    )
    inside = [n for n, each in enumerate(TIMES) if any(start <= each < stop for start, stop in spans)]
    assert [row.n for row in rows.select("n").collect()] == [*inside, len(TIMES)]


def test_the_hour_that_the_clocks_skip_is_no_period():
    starts = EVERY["hour"].starts(datetime(2024, 3, 10), datetime(2024, 3, 10, 5), ZONE)
    assert [each.hour for each in starts] == [0, 1, 3, 4]


def test_a_week_starts_on_monday_and_a_time_with_an_offset_is_read_in_the_zone():
    assert EVERY["week"].start(datetime(2024, 3, 10, 23)) == datetime(2024, 3, 4)
    assert wall_clock(datetime(2024, 3, 1, tzinfo=UTC).isoformat(), ZONE, "") == datetime(2024, 2, 29, 19)


@pytest.mark.parametrize(
    ("columns", "every", "message"),
    [
        ({"t": ["03/01/2024"]}, "day", "does not tell the time"),
        ({"t": [4711]}, "day", "does not tell the time"),
        ({"t": [1.5]}, "day", "does not tell the time"),
        (FORMS["date"], "hour", "tells no hours"),
        ({"d": [28], "m": [2], "y": [2024]}, "day", "'d' is not the year"),
    ],
)
def test_a_column_that_cannot_place_a_row_is_refused(columns, every, message):
    with pytest.raises(InputError, match=message):
        Clock.of(pa.table(columns), "UTC", EVERY[every])
