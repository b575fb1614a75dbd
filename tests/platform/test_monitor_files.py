"""Folders of files and Delta tables, through Spark: what a run opens, and what it does with a bad file."""

import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import PySparkException

from sdcor_spark import GateTripped, monitor
from tests.monitor.nights import DAY, days, events, ids, on, text
from tests.monitor.test_job import garble

DATES = days(26)
TABLE = events(DATES, lambda day: 150).astype({"at": "datetime64[us]"})


def night(spark, folder, day, **options):
    try:
        return monitor(spark, folder / "table", folder / "state", until=DATES[day] + DAY, **options)
    except GateTripped as gate:
        return gate.summary


def write(folder, day, rows=None, name="part"):
    """With no partitions, and with a name that a glob would misread."""
    file = folder / f"table/{name} [{day}],{{x}}.parquet"
    file.parent.mkdir(exist_ok=True)
    rows = TABLE[on(TABLE, DATES[day])] if rows is None else rows
    pq.write_table(pa.Table.from_pandas(rows, preserve_index=False), file)
    return file


def test_only_the_files_of_new_and_changed_periods_are_read_and_a_bad_one_stalls_nothing(spark, tmp_path):
    files = [write(tmp_path, day) for day in range(20)]
    assert ids(night(spark, tmp_path, 19, time_col="at")) == []
    for file in files[:10]:
        garble(file)

    write(tmp_path, 20)
    write(tmp_path, 12, name="again")
    files[14].rename(files[14].with_name("compacted.parquet"))
    assert text(night(spark, tmp_path, 20)).startswith("The past changed: 2024-01-13 gained")

    cut = write(tmp_path, 21)
    cut.write_bytes(cut.read_bytes()[:-100])
    summary = night(spark, tmp_path, 21)
    assert (ids(summary), "is truncated or corrupt" in text(summary)) == (["unreadable"], True)

    write(tmp_path, 22, TABLE[on(TABLE, DATES[22])].astype({"amount": str}))
    write(tmp_path, 23)
    summary = night(spark, tmp_path, 23)
    assert [(each["period"], each["id"]) for each in summary["alerts"]] == [("2024-01-23", "schema:amount")]

    write(tmp_path, 21)
    statuses = {each["period"]: each["status"] for each in night(spark, tmp_path, 23)["periods"]}
    assert statuses == {"2024-01-22": "healthy", "2024-01-23": "alerted", "2024-01-24": "healthy"}


def test_a_damaged_partition_is_set_aside_in_the_past_and_is_an_alert_later(spark, tmp_path):
    def partition(day, is_cut=False):
        file = tmp_path / f"table/day={DATES[day].date()}/part.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        TABLE[on(TABLE, DATES[day])].drop(columns="at").to_parquet(file, index=False)
        file.write_bytes(file.read_bytes()[: -100 if is_cut else None])

    for day in range(8):
        partition(day, is_cut=day == 1)
    assert ids(night(spark, tmp_path, 7, time_col="day")) == []
    history = pd.read_parquet(tmp_path / "state/history")
    assert history.period[history.status == "set_aside"].unique().tolist() == ["2024-01-02"]
    partition(4, is_cut=True)
    assert text(night(spark, tmp_path, 7)).startswith("The past cannot be read any more: 2024-01-05.")
    partition(4)
    assert night(spark, tmp_path, 7)["incidents"] == []


def test_a_delta_tables_compaction_is_no_change_and_its_update_is(spark, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    for first, last in ((0, 9), (10, 19)):
        deltalake.write_deltalake(
            tmp_path / "table",
            TABLE[on(TABLE, DATES[first], DATES[last])].reset_index(drop=True),
            mode="append",
        )
    assert ids(night(spark, tmp_path, 18, time_col="at")) == []
    deltalake.DeltaTable(tmp_path / "table").optimize.compact()
    shutil.move(tmp_path / "table", tmp_path / "moved")
    assert monitor(spark, tmp_path / "moved", tmp_path / "state", until=DATES[20])["alerts"] == []
    shutil.move(tmp_path / "moved", tmp_path / "table")
    deltalake.DeltaTable(tmp_path / "table").update({"amount": "amount * 100"}, predicate="at < '2024-01-03'")
    assert "2 days from 2024-01-01 to 2024-01-02 had about" in text(night(spark, tmp_path, 19))


def test_a_view_that_shows_no_files_has_its_rows_counted_on_a_session_that_hides_its_settings(
    spark, tmp_path, monkeypatch
):
    get = spark.conf.get

    def hiding(name, *default):
        if name == "spark.sql.session.timeZone" and default:
            raise PySparkException("CONFIG_NOT_AVAILABLE")
        return get(name, *default)

    def tonight(rows, day):
        frame = spark.createDataFrame(rows.assign(at=rows["at"].dt.date))
        return monitor(spark, frame, tmp_path / "state", time_col="at", until=DATES[day] + DAY)

    monkeypatch.setattr(spark.conf, "get", hiding)
    tonight(TABLE[on(TABLE, DATES[0], DATES[9])], 8)
    with pytest.raises(GateTripped, match="2024-01-04 lost all"):
        tonight(TABLE[on(TABLE, DATES[0], DATES[9]) & ~on(TABLE, DATES[3])], 9)
