"""`monitor_all` on real catalogs, on a folder in S3, and through Spark Connect."""

from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession

from sdcor_spark import InputError, accept
from sdcor_spark.spark.session import open_session
from tests.lake.servers import BUCKET, QUICK_JVM
from tests.monitor.lakes import alerts, daily, night
from tests.platform.processes import LOOPBACK, ROOT, own_driver

LAST = 3


@pytest.fixture(scope="module")
def loads(tmp_path_factory):
    """A few days of orders, and a day on which every amount is null."""
    folder = tmp_path_factory.mktemp("loads")
    *past, broken = daily(LAST + 1, broken=[LAST + 1]).parts.values()
    for name, rows in {"past": pa.concat_tables(past), "broken": broken}.items():
        pq.write_table(rows, folder / f"{name}.parquet", coerce_timestamps="us")
    return folder


def two_nights(spark, database, stored, loads, state, has_views=True):
    """On the second, `orders` is broken and `stores` is as it was. Then that is dropped."""
    spark.sql(f"CREATE DATABASE {database}")
    columns = "to_date(at) AS day, amount, channel"
    spark.read.parquet(f"{loads}/past.parquet").createOrReplaceTempView("past")
    spark.sql(f"CREATE TABLE {database}.orders {stored} AS SELECT {columns} FROM past")
    spark.sql(f"CREATE TABLE {database}.stores {stored} AS SELECT id FROM range(0, 3, 1, 1)")
    if has_views:
        spark.sql(f"CREATE VIEW {database}.a_view AS SELECT * FROM {database}.stores")
    first = night(state, database, LAST, spark)
    assert {name: each["time_col"] for name, each in first["tables"].items()} == {
        "orders": ["day"],
        "stores": None,
    }
    assert alerts(first) == []

    spark.read.parquet(f"{loads}/broken.parquet").createOrReplaceTempView("broken")
    spark.sql(f"INSERT INTO {database}.orders SELECT {columns} FROM broken")
    second = night(state, database, LAST + 1, spark)
    assert alerts(second) == [("orders", "nulls:amount")]
    assert second["tables"]["stores"]["judged"] == 0

    spark.sql(f"DROP TABLE {database}.stores")
    assert alerts(night(state, database, LAST + 1, spark, exclude="orders")) == [("stores", "missing")]
    with pytest.raises(InputError, match="is one table"):
        night(state, f"{database}.orders", LAST + 1, spark)


def test_a_database_of_delta_tables(spark, loads, tmp_path):
    two_nights(spark, "lake_shop", "USING delta", loads, tmp_path)


def in_iceberg(loads, state):
    two_nights(open_session(), "iceberg.lake_shop", "USING iceberg", loads, state, has_views=False)


def test_an_iceberg_catalog_through_spark_connect(connect, loads, tmp_path):
    connect(in_iceberg, loads, tmp_path)


def in_hive(loads, state):
    settings = {"spark.driver.bindAddress": LOOPBACK, "spark.ui.enabled": "false"}
    settings |= {"spark.driver.extraJavaOptions": QUICK_JVM, "spark.sql.shuffle.partitions": "2"}
    spark = SparkSession.builder.master("local[2]").config(map=settings).enableHiveSupport().getOrCreate()
    two_nights(spark, "shop", "STORED AS PARQUET", loads, state)


def test_a_hive_metastore(loads, tmp_path):
    with own_driver(tmp_path, PYTHONPATH=str(ROOT)) as call:
        call(in_hive, loads, tmp_path / "state")


def test_a_folder_on_s3_that_holds_its_own_state(spark, s3, loads):
    lake = f"s3a://{BUCKET}/{uuid4().hex}"
    state = f"{lake}/state"
    spark.read.parquet(f"{loads}/past.parquet").write.parquet(f"{lake}/raw/orders")
    spark.range(0, 3, 1, 1).write.format("delta").save(f"{lake}/stores")
    assert alerts(night(state, lake, LAST, spark)) == []

    spark.read.parquet(f"{loads}/broken.parquet").write.mode("append").parquet(f"{lake}/raw/orders")
    summary = night(state, lake, LAST + 1, spark)
    assert alerts(summary) == [("raw/orders", "nulls:amount")]
    assert {name: each["judged"] for name, each in summary["tables"].items()} == {
        "raw/orders": 1,
        "stores": 0,
    }
    accept(spark, f"{state}/{summary['tables']['raw/orders']['folder']}")
    told = spark.read.parquet(f"{state}/history").where("alert IS NOT NULL").select("table_name", "status")
    assert list(map(tuple, told.collect())) == [("raw/orders", "accepted")]
