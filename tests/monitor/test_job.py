import json
import os
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.replay import nulled, replaced
from sdcor_spark import GateTripped, InputError, monitor
from sdcor_spark.job import cli
from tests.monitor.orders import DAY, FIRST, orders, said


def write_day(table, day, change=lambda rows: rows):
    rows = orders(days=20)
    rows = rows.filter(pa.array(rows["day"].to_pandas() == (FIRST + day * DAY).date())).drop_columns(["day"])
    folder = table / f"day={FIRST + day * DAY:%Y-%m-%d}"
    if len(rows):
        folder.mkdir(parents=True)
        pq.write_table(change(rows), folder / "part.parquet")
    return folder


def garble(file):
    """So that a run which read it would fail, though no listing shows a change."""
    before = file.stat()
    file.write_bytes(b"x" * before.st_size)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture(scope="module")
def begun(spark, tmp_path_factory):
    def mistyped(rows):
        return replaced(rows, "amount", pa.array([9_400.0, *rows["amount"].to_pylist()[1:]]))

    folder = tmp_path_factory.mktemp("job")
    for day in range(15):
        write_day(folder / "orders", day)
    write_day(folder / "orders", 15, mistyped)
    # No run here gets so far, so its clash of types must not matter.
    write_day(folder / "orders", 19, lambda rows: replaced(rows, "amount", rows["store"]))
    return folder, monitor(spark, folder / "orders", folder / "state", time_col="DAY", until=FIRST + 16 * DAY)


@pytest.fixture
def copied(begun, tmp_path):
    shutil.copytree(begun[0], tmp_path, dirs_exist_ok=True)
    return tmp_path / "orders", tmp_path / "state"


def test_the_first_run_learns_the_past_and_keeps_the_last_days_flagged_rows(spark, begun):
    folder, summary = begun
    [line] = summary["periods"]
    assert (line["period"], line["status"], summary["periods_learnt"]) == ("2024-01-16", "healthy", 16)
    flagged = pd.read_parquet(folder / "state" / line["folder"] / "scores")
    assert flagged.is_outlier.sum() == len(flagged) == line["flagged"]
    assert 9_400 in flagged.amount.tolist()
    assert json.loads((folder / "state/summary.json").read_text())["periods"] == [line]
    history = spark.read.parquet(str(folder / "state/history"))
    assert history.where("measure = 'rows' AND period = '2024-01-16'").first().value == line["rows"]


def test_a_later_run_reads_only_the_new_days_and_the_commands_exit_by_the_verdict(spark, copied, capsys):
    table, state = copied
    monitor(spark, table, state, until="2024-01-17")
    for old in table.glob("day=2024-01-0*/part.parquet"):
        garble(old)
    write_day(table, 16, nulled("customer"))
    command = ["monitor", str(table), "--output", str(state), "--until", "2024-01-18", "--quiet"]
    assert cli.main(command) == 3
    assert "2024-01-17: customer is null in 100% of the rows, where at most" in capsys.readouterr().err
    assert cli.main(["accept", str(state)]) == 0
    assert cli.main(command) == 0
    assert cli.main(["accept", str(state), "--undo"]) == 0
    assert cli.main(command) == 3


def test_a_retyped_column_and_a_missing_partition_are_alerts_and_not_failures(spark, copied):
    table, state = copied
    write_day(table, 16, lambda rows: replaced(rows, "amount", pa.array(["12 EUR"] * len(rows))))
    with pytest.raises(GateTripped) as gate:
        monitor(spark, table, state, until="2024-01-19", keep_periods=2)
    assert said(gate.value.summary) == [("schema", "amount"), ("rows", None)]
    assert sorted(each.name for each in (state / "periods").iterdir()) == ["2024-01-17", "2024-01-18"]
    assert [each.name for each in (state / "history").iterdir()] == ["2024-01-15.parquet"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": "week"}, r"begun with another --every \(day\)"),
        ({"until": "2200-01-01"}, "is in the future"),
        ({"redo": "2024-02-01", "until": "2024-01-17"}, "has not been judged yet"),
        ({"webhook": "file:///hush"}, "^webhook must start with https:// or http://.$"),
    ],
)
def test_a_later_run_refuses_settings_that_would_spoil_the_state(spark, copied, options, message):
    with pytest.raises(InputError, match=message):
        monitor(spark, *copied, **options)


def test_a_first_run_that_cannot_begin_says_why(spark, copied, tmp_path):
    table, new = copied[0], tmp_path / "new"
    shutil.rmtree(table / "day=2024-01-20")
    with pytest.raises(InputError, match="--every needs --time-col"):
        monitor(spark, table, new, every="hour")
    with pytest.raises(InputError, match="no rows before 2023-06-01"):
        monitor(spark, table, new, time_col="day", until="2023-06-01")
    with pytest.raises(InputError, match="lies inside the input"):
        monitor(spark, table, table / "state", time_col="day", until="2024-01-17")
    assert not (table / "state").exists()
