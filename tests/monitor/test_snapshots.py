"""Tables with no time column, where each run is a period."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sdcor_spark import GateTripped, InputError, accept, monitor
from sdcor_spark.monitoring.tables import sources
from sdcor_spark.monitoring.tables.sources import ArrowSource
from tests.monitor.nights import DAY, days, events, ids, night, text

pytestmark = pytest.mark.usefixtures("no_pages")

DATES = days(30)


def snapshot(place, rows=1_000):
    """Rebuilt each night, with the night's date in each row."""
    return (
        events(DATES[place : place + 1], lambda day: rows, place)
        .drop(columns="at")
        .assign(taken=DATES[place])
    )


def customers(place):
    """A few join each day, and a few change their plan."""
    random, count = np.random.default_rng(0), 800 + 3 * place
    table = pd.DataFrame(
        {"id": range(900), "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(900), "D")}
    )
    table["plan"] = np.where(
        random.integers(0, 300, 900) < place, "gold", random.choice(["free", "paid", "gold"], 900)
    )
    return table.assign(credit=random.lognormal(5, 1, 900))[:count]


@pytest.mark.parametrize("table", [snapshot, customers])
@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (lambda rows: rows[::2], "rows"),
        (lambda rows: rows[:0], "rows"),
        (lambda rows: pd.concat([rows, rows]), "repeats"),
        (lambda rows: rows.assign(**{rows.select_dtypes(float).columns[0]: np.nan}), "nulls"),
    ],
    ids=["half", "empty", "twice", "null"],
)
def test_a_fault_is_caught_from_the_third_run(tmp_path, table, fault, named):
    assert [ids(night(tmp_path, table(place), DATES[place])) for place in (0, 1)] == [[], []]
    assert [each["kind"] for each in night(tmp_path, fault(table(2)), DATES[2])["alerts"]] == [named]
    assert ids(night(tmp_path, table(3), DATES[3])) == []


def test_a_snapshot_that_was_not_rebuilt_is_an_alert(tmp_path):
    assert not any(ids(night(tmp_path, snapshot(place), DATES[place])) for place in range(9))
    assert ids(night(tmp_path, snapshot(8).assign(taken=DATES[9]), DATES[9])) == ["again"]


def test_a_dimension_may_rest_for_a_weekend_but_not_lose_rows_or_stop(tmp_path):
    def tonight(place, table):
        return night(tmp_path, table, DATES[place])

    assert not any(ids(tonight(place, customers(place - max(0, place % 7 - 4)))) for place in range(17))
    assert ids(tonight(17, customers(17)[:-85])) == ["rows"]
    assert ids(tonight(18, customers(18))) == []
    changed = customers(19).assign(credit=lambda rows: rows.credit + 0.01)
    assert ids(tonight(19, changed)) == ["again"]
    assert ids(accept(None, tmp_path, period=DATES[20].date())) == []
    assert "has not changed for 6 days" in text(tonight(25, changed))


def test_a_table_whose_files_are_unchanged_is_not_read_and_a_retry_is_no_new_period(tmp_path, monkeypatch):
    table = ArrowSource.of(pa.Table.from_pandas(customers(0)))
    monitor(None, table, tmp_path, until=DATES[0])
    monkeypatch.delattr(sources.ArrowSource, "rows")
    assert monitor(None, table, tmp_path, until=DATES[0] + DAY / 2)["judged"] == 0
    [line] = monitor(None, table, tmp_path, until=DATES[1])["periods"]
    assert (line["period"], line["status"], line["rows"]) == ("2024-01-02T000000", "healthy", 800)


def test_runs_in_quick_succession_are_each_a_period(tmp_path):
    for place in range(3):
        monitor(None, pa.Table.from_pandas(snapshot(place).drop(columns="taken")), tmp_path)
    with pytest.raises(GateTripped, match="The table has 4"):
        monitor(None, pa.Table.from_pandas(snapshot(3, 450).drop(columns="taken")), tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_col": "taken"}, r"another --time-col \(none\)"),
        ({"redo": "2024-01-02"}, "no earlier rows"),
        ({"time_col": ""}, "is blank"),
    ],
)
def test_what_needs_a_time_column_is_refused(tmp_path, options, message):
    night(tmp_path, snapshot(0), DATES[0])
    with pytest.raises(InputError, match=message):
        night(tmp_path, snapshot(1), DATES[1], **options)
