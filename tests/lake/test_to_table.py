"""`--to-table` through the real connectors, and with commands that are killed while they write the table."""

import os
import shutil
import signal
import sys
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest

from sdcor_spark import InputError, scan
from sdcor_spark.job.to_table import ResultsTable
from sdcor_spark.job.to_table.library_writer import LibraryWriter
from sdcor_spark.spark.session import open_session
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.table.scoring.scorer import OutputColumns
from tests.job import results_tables
from tests.lake.servers import BUCKET, QUICK_JVM
from tests.platform.processes import ROOT, own_driver, run, started, wait_until

ROWS, STRAY = 4000, [0, 1000, 2000, 3000]
SDCOR = [sys.executable, "-m", "sdcor_spark"]


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    values = np.random.default_rng(0).normal(size=(ROWS, 2))
    values[STRAY] += 60
    path = tmp_path_factory.mktemp("orders") / "orders.parquet"
    pd.DataFrame(values, columns=["amount", "unit price"]).assign(id=range(ROWS)).to_parquet(path)
    return path


def ids_by_run(spark, name):
    if name.startswith("iceberg"):
        spark.catalog.refreshTable(name)
    return {run: sorted(rows.id) for run, rows in spark.table(name).toPandas().groupby("run_id")}


@pytest.mark.parametrize("table", ["iceberg.quality.flags", f"s3a://{BUCKET}/50% flags"])
def test_each_run_is_one_commit_that_replaces_its_own_rows(spark, s3, orders, tmp_path, table):
    spark.sql("CREATE NAMESPACE IF NOT EXISTS iceberg.quality")
    name, long_id = f"delta.`{table}`" if "/" in table else table, "manual__2026-03-01T02:30:00+00:00"
    options = {"keep": "flagged", "to_table": table, "overwrite": True, "report": False, "threshold": 6}
    scan(spark, orders, tmp_path / "out", run_id=long_id, **options)
    scan(
        spark,
        spark.read.parquet(str(orders)).selectExpr("*", "1 AS shop"),
        tmp_path / "out",
        run_id="b",
        **options,
    )
    history = f"SELECT * FROM {name}.snapshots" if "iceberg" in name else f"DESCRIBE HISTORY {name}"
    commits = spark.sql(history).count()
    scan(spark, orders, tmp_path / "out", run_id=long_id, where="id > 500", **options)
    assert ids_by_run(spark, name) == {long_id: STRAY[1:], "b": STRAY}
    assert spark.sql(history).count() == commits + 1


@pytest.fixture(params=["delta", "iceberg"])
def runs(request, spark, tmp_path):
    spark.sql("CREATE NAMESPACE IF NOT EXISTS iceberg.quality")
    table = name = f"iceberg.quality.t{uuid4().hex}"
    if request.param == "delta":
        table = str(tmp_path / "flags")
        name = f"delta.`{table}`"
    return results_tables.Runs(spark, table, tmp_path, lambda: results_tables.read_by_spark(spark, name))


def test_no_value_changes_on_its_way_into_the_table(runs):
    results_tables.assert_no_value_changes(runs)


def test_the_table_gains_columns_and_fields(runs):
    results_tables.assert_new_columns_and_fields_are_added(runs)


def test_a_users_own_table_is_never_taken(spark, runs):
    def make(frame, is_partitioned):
        keys = ["run_id"] if is_partitioned else []
        if "/" in runs.table:
            shutil.rmtree(runs.table, ignore_errors=True)
            spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
            frame.write.format("delta").partitionBy(keys).save(runs.table)
        else:
            spark.sql(f"DROP TABLE IF EXISTS {runs.table}")
            frame.write.format("iceberg").partitionBy(keys).saveAsTable(runs.table)

    results_tables.assert_only_our_tables_are_taken(runs, make)


@pytest.mark.parametrize("runs", ["iceberg"], indirect=True)
def test_iceberg_widens_a_number_in_place(runs):
    runs.commit("monday", {"n": "array(1)", "share": "0.5F", "amount": "1.25BD"})
    runs.commit("tuesday", {"n": "array(3000000000L)", "share": "0.1D", "amount": "100.25BD"})
    found = {run: (row["n"], row["share"], str(row["amount"])) for run, row in runs.rows().items()}
    assert found == {"monday": ([1], 0.5, "1.25"), "tuesday": ([3_000_000_000], 0.1, "100.25")}


@pytest.mark.parametrize("runs", ["delta"], indirect=True)
def test_the_connector_goes_on_with_the_librarys_table_and_the_library_knows_its_limit(spark, runs):
    library = ResultsTable(LibraryWriter(spark, runs.table, f"file:{runs.table}"), "a", OutputColumns())
    library.write(runs.scores({"unit price": "1"}), 1)
    runs.commit("b", {"unit price": "2"})
    runs.commit("c", {"unit price": "3", "shop": "'north'"})
    with pytest.raises(InputError, match="column mapping"):
        library.prepare(runs.frame({"unit price": "4"}))
    assert {run: row["unit price"] for run, row in runs.rows().items()} == {"a": 1, "b": 2, "c": 3}


@pytest.mark.parametrize("writer", ["delta", "iceberg", "deltalake"])
def test_a_command_killed_while_it_writes_the_table_doubles_and_loses_no_row(
    spark, lake_settings, orders, tmp_path, writer
):
    """With `deltalake`, the command has no jars."""
    settings = {} if writer == "deltalake" else lake_settings
    (tmp_path / "spark-defaults.conf").write_text(
        "".join(f"{key} {value}\n" for key, value in settings.items())
    )
    table = folder = tmp_path / "flags"
    name = f"delta.`{folder}`"
    if writer == "iceberg":
        spark.sql("CREATE NAMESPACE IF NOT EXISTS iceberg.quality")
        table = name = "iceberg.quality.killed"
        folder = Path(settings["spark.sql.catalog.iceberg.warehouse"].removeprefix("file:"), "quality/killed")
    options = {"to_table": str(table), "run_id": "a", "overwrite": True, "threshold": 6}
    source = tmp_path / "orders.parquet"
    pd.read_parquet(orders).rename(columns={"unit price": "price"}).to_parquet(source)
    scan(spark, source, tmp_path / "out", keep="flagged", **options)

    before = set(folder.rglob("*.parquet*"))
    command = [*SDCOR, "scan", source, "--output=out", "--overwrite", f"--to-table={table}", "--run-id=a"]
    environment = {"SPARK_CONF_DIR": tmp_path, "JAVA_TOOL_OPTIONS": QUICK_JVM}
    with started(command, cwd=tmp_path, env=environment) as driver:
        wait_until(lambda: set(folder.rglob("*.parquet*")) - before, driver)
        os.killpg(driver.pid, signal.SIGKILL)
    assert ids_by_run(spark, name) in ({"a": STRAY}, {"a": list(range(ROWS))})
    scan(spark, source, tmp_path / "out", **options)
    assert ids_by_run(spark, name) == {"a": list(range(ROWS))}


def test_a_command_with_no_metastore_refuses_a_table_that_it_would_forget(orders, tmp_path):
    command = [*SDCOR, "scan", orders, "--output=out", "--to-table=flags"]
    assert "no metastore" in run(command, cwd=tmp_path, env={"JAVA_TOOL_OPTIONS": QUICK_JVM}, expect=2)[1]
    assert os.listdir(tmp_path) == []


def scanned_twice(source, output, table):
    """In whichever process has the session."""
    spark = open_session()
    options = {"keep": "flagged", "to_table": table, "run_id": "a", "overwrite": True, "threshold": 6}
    first = scan(spark, source, output, report=False, **options)
    scan(spark, source, output, report=False, where="id > 500", **options)
    return first["reader"], ids_by_run(spark, table)


def runs_of_own_session(table, folder):
    spark = open_session()
    return results_tables.Runs(spark, table, folder, lambda: results_tables.read_by_spark(spark, table))


def evolved_on_connect(folder):
    runs = runs_of_own_session("evolved", folder)
    runs.commit("a", {"items": "array(named_struct('n', 1L))"})
    runs.commit("b", {"items": "array(named_struct('the shop', 'x', 'n', 2D))"})
    with pytest.raises(InputError, match="would change"):
        runs.prepare("c", {"items": "array(named_struct('n', 0.5D))"})
    assert runs.rows()["b"]["items"] == [{"n": 2, "the shop": "x"}]


def evolved_in_hive(folder):
    runs = runs_of_own_session("evolved", folder)
    runs.commit("a", {"reasons": "array(named_struct('kind', 'far'))"})
    runs.commit("b", {"reasons": "array(named_struct('category', 'x', 'kind', 'rare'))", "unit price": "1"})
    # A metastore has no such type, and does not let a table of its own types become one of Spark's.
    with pytest.raises(InputError, match=r"cannot take 'seen' \(timestamp_ntz\)"):
        runs.prepare("c", {"seen": "TIMESTAMP_NTZ '2026-03-02 18:30:00'"})
    row = runs.rows()["b"]
    assert (row["reasons"], row["reasons_v2"]) == ([{"kind": "rare"}], [{"category": "x", "kind": "rare"}])
    assert row["unit price"] == 1


def test_a_connect_client_adds_fields_and_changes_no_value(connect, tmp_path):
    connect(evolved_on_connect, tmp_path)


def use_keys(s3):
    os.environ.update(s3.environment)


def test_a_connect_client_publishes_on_s3_with_its_own_keys(connect, s3, orders):
    """The server's keys are in S3A's settings alone, so its tasks cannot use PyArrow."""
    connect(use_keys, s3)
    s3.client().upload_file(str(orders), BUCKET, "connect/orders.parquet")
    paths = (f"s3a://{BUCKET}/connect/{name}" for name in ("orders.parquet", "out"))
    assert connect(scanned_twice, *paths, "default.connected") == ("spark", {"a": STRAY[1:]})


def test_a_hive_metastore_gets_a_parquet_table(orders, tmp_path):
    derby = "spark.hadoop.javax.jdo.option.ConnectionURL jdbc:derby:memory:tables;create=true\n"
    (tmp_path / "spark-defaults.conf").write_text(derby)
    environment = {"SPARK_CONF_DIR": str(tmp_path), "JAVA_TOOL_OPTIONS": QUICK_JVM, "PYTHONPATH": str(ROOT)}
    with own_driver(tmp_path, **environment) as call:
        assert call(scanned_twice, orders, "out", "flags")[1] == {"a": STRAY[1:]}
        call(evolved_in_hive, tmp_path)


def test_the_library_commits_on_s3(spark, s3):
    scores, folder = (f"s3a://{BUCKET}/library/{name}" for name in ("scores", "flags"))
    table = ResultsTable(LibraryWriter(spark, folder, folder), "a", OutputColumns())
    for ids in ([1, 2], [3]):
        rows = pd.DataFrame({"id": ids, "is_outlier": True})
        storage_for(spark, scores).write_bytes(f"{scores}/part.parquet", rows.to_parquet())
        table.write(scores, len(ids))
    assert ids_by_run(spark, f"delta.`{folder}`") == {"a": [3]}
