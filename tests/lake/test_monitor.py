"""A monitor of real Delta and Iceberg tables, with its state on S3 and on HDFS."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import uuid4

import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from benchmarks.replay import Replay, nulled
from sdcor_spark import GateTripped, InputError, accept, monitor
from sdcor_spark.monitoring.state.folder import State
from tests.lake.servers import BUCKET
from tests.monitor.orders import DAY, FIRST, orders, said


@pytest.mark.parametrize(("form", "store"), [("delta", "s3"), ("iceberg", "hdfs")])
def test_a_table_is_watched_from_night_to_night(request, spark, tmp_path, form, store):
    server = request.getfixturevalue(store)
    state = f"{f's3a://{BUCKET}' if store == 's3' else server}/{uuid4().hex}/state"
    name = f"{'iceberg' if form == 'iceberg' else 'spark_catalog'}.default.monitored"
    pq.write_table(orders(days=11), tmp_path / "orders.parquet")
    rows = spark.read.parquet(str(tmp_path / "orders.parquet"))
    rows.where("day < '2024-01-10'").write.format(form).partitionBy("day").saveAsTable(name)
    assert monitor(spark, name, state, time_col="day", until="2024-01-10")["periods_learnt"] == 9

    spark.sql(f"ALTER TABLE {name} ADD COLUMNS (note string)")
    rows.where("day >= '2024-01-10'").withColumn("note", F.lit("new")).writeTo(name).append()
    with pytest.raises(GateTripped) as gate:
        monitor(spark, name, state, until="2024-01-11")
    assert said(gate.value.summary) == [("schema", "note")]

    accept(spark, state)
    [line] = monitor(spark, name, state, until="2024-01-12")["periods"]
    assert (
        spark.read.parquet(f"{state}/{line['folder']}/scores").where("is_outlier").count() == line["flagged"]
    )
    statuses = spark.read.parquet(f"{state}/history").where("measure = 'rows'").orderBy("period").collect()
    assert [each.status for each in statuses[-3:]] == ["healthy", "accepted", "healthy"]


@pytest.mark.parametrize("form", ["delta", "iceberg"])
@pytest.mark.parametrize("is_partitioned", [True, False], ids=["by day", "by timestamp"])
def test_compaction_and_retention_are_quiet_and_an_update_or_a_delete_is_not(
    spark, tmp_path, form, is_partitioned
):
    catalog = "iceberg" if form == "iceberg" else "spark_catalog"
    name, time_col = f"{catalog}.default.rewritten_{uuid4().hex}", "day" if is_partitioned else "at"
    pq.write_table(orders(days=20, rows=200).drop_columns(["month"]), tmp_path / "orders.parquet")
    rows = spark.read.parquet(str(tmp_path / "orders.parquet")).withColumn(
        "at", F.col("day").cast("timestamp")
    )
    keys = ["day"] if is_partitioned else []
    rows.where("day < '2024-01-16'").repartition(2).write.format(form).partitionBy(*keys).saveAsTable(name)

    def tonight(day):
        rows.where(f"day = '2024-01-{day}'").writeTo(name).append()
        try:
            monitor(spark, name, tmp_path / "state", time_col=time_col, until=f"2024-01-{day + 1}")
        except GateTripped as gate:
            return " ".join(each["text"] for each in gate.summary["alerts"])
        return ""

    assert tonight(16) == ""
    spark.sql(f"DELETE FROM {name} WHERE day < '2024-01-02'")
    table = name.partition(".")[2]
    compact = (
        f"CALL iceberg.system.rewrite_data_files(table => '{table}', options => map('rewrite-all', 'true'))"
    )
    spark.sql(compact if form == "iceberg" else f"OPTIMIZE {name}")
    assert tonight(17) == ""
    spark.sql(f"UPDATE {name} SET amount = amount * 100 WHERE day = '2024-01-04'")
    assert tonight(18).startswith("The past changed: 2024-01-04 had about")
    spark.sql(f"DELETE FROM {name} WHERE day = '2024-01-09' AND store = 'north'")
    assert tonight(19).startswith("The past changed: 2024-01-09 lost")


def test_runs_that_race_on_s3_through_pyarrow_judge_each_day_once(s3, monkeypatch):
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    replay = Replay(orders(days=13), "day", f"s3://{BUCKET}/{uuid4().hex}/state")
    replay.run(FIRST + 9 * DAY)
    replay.fault = nulled("store")

    def run(_):
        with suppress(InputError):
            replay.run(FIRST + 12 * DAY)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, range(3)))
    assert said(replay.run(FIRST + 12 * DAY))[-1] == ("nulls", "store")
    state = State(None, replay.folder)
    ledger = state.read()
    assert [each.status for each in ledger.periods] == ["past"] * 8 + ["healthy"] + ["alerted"] * 3
    assert state.model(ledger.model)
