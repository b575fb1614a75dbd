"""Constraints on Spark Connect, and references to the tables of real catalogs."""

import logging

import pytest
from pyspark.sql import SparkSession

from sdcor_spark import InputError, scan
from sdcor_spark.constraints.constraints import Constraints
from sdcor_spark.constraints.options import Constraining
from sdcor_spark.inputs.dataframes import table_for
from sdcor_spark.spark.session import open_session
from tests.constraints.orders import CUSTOMERS, expected, found, known, orders, scores_in, write
from tests.lake.servers import QUICK_JVM
from tests.platform.processes import LOOPBACK, ROOT, own_driver

TABLE = orders()
READERS = {"auto": "pyarrow", "spark": "spark"}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write(TABLE, tmp_path_factory.mktemp("references") / "orders")


def scan_while_customers_arrive(source, output, customers, format, reader):
    """The missing customers are committed after the table is opened, and before any order is judged."""
    spark = open_session()
    spark.sql(f"CREATE TABLE {customers} USING {format} AS SELECT id FROM range({CUSTOMERS + 5})")
    spark.sql(f"DELETE FROM {customers} WHERE id >= {CUSTOMERS}")

    def arrive(record):
        if record.getMessage().startswith("Checking"):
            spark.sql(f"INSERT INTO {customers} SELECT id FROM range({CUSTOMERS}, {CUSTOMERS + 10})")

    log, handler = logging.getLogger("sdcor_spark"), logging.Handler()
    handler.addFilter(arrive)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        summary = scan(spark, source, output, reader=reader, report=False, **known(customers))
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
    assert spark.table(customers).count() == CUSTOMERS + 10
    as_it_was = spark.sql(
        f"SELECT * FROM {customers} VERSION AS OF {summary['reference_versions'][customers]}"
    )
    assert as_it_was.count() == CUSTOMERS
    return summary["reader"]


@pytest.mark.parametrize(
    ("format", "reader", "remote"),
    [
        ("delta", "auto", False),
        ("iceberg", "spark", False),
        ("delta", "spark", True),
        ("iceberg", "auto", True),
    ],
)
def test_orphans_are_found_at_one_snapshot(spark, request, source, format, reader, remote, tmp_path):
    customers = f"{'iceberg.db.' if format == 'iceberg' else ''}customers_{reader}"
    arguments = source, str(tmp_path / "out"), customers, format, reader
    if remote:
        used = request.getfixturevalue("connect")(scan_while_customers_arrive, *arguments)
    else:
        used = scan_while_customers_arrive(*arguments)
    assert used == READERS[reader]
    assert found(scores_in(tmp_path / "out")) == expected(TABLE)


def refusal(source, condition):
    table = table_for(open_session().read.parquet(source))
    with pytest.raises(InputError) as refused:
        Constraints.of(Constraining(rules={"mine": condition}), table).count()
    return str(refused.value)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("amount >", "does not fit this input"),
        ("amount", "is not a condition"),
        ("1 = 1", "names no column"),
        ("sum(amount) > 0", "one row at a time"),
        ("rand() < amount", "not deterministic"),
        ("int(status) > 0", "cannot be worked out"),
    ],
)
def test_connect_refuses_a_rule_for_the_same_causes(connect, source, condition, message):
    assert message in connect(refusal, source, condition)


def scan_with_hive(source, output):
    settings = {"spark.driver.bindAddress": LOOPBACK, "spark.ui.enabled": "false"}
    settings |= {"spark.driver.extraJavaOptions": QUICK_JVM, "spark.sql.shuffle.partitions": "2"}
    spark = SparkSession.builder.master("local[2]").config(map=settings).enableHiveSupport().getOrCreate()
    spark.sql("CREATE DATABASE shop")
    spark.sql("CREATE TABLE shop.customers (id STRING) PARTITIONED BY (part INT) STORED AS ORC")
    spark.sql(f"INSERT INTO shop.customers PARTITION (part = 1) SELECT string(id) FROM range({CUSTOMERS})")
    # The metastore does not know this folder, so its rows do not count.
    spark.range(CUSTOMERS + 10).selectExpr("string(id) id").write.orc(
        "spark-warehouse/shop.db/customers/part=2"
    )
    scan(spark, source, output, report=False, **known("shop.customers"))


def test_a_hive_table_has_the_rows_that_its_metastore_lists(source, tmp_path):
    with own_driver(tmp_path, PYTHONPATH=str(ROOT)) as call:
        call(scan_with_hive, source, str(tmp_path / "out"))
    assert found(scores_in(tmp_path / "out")) == expected(TABLE)
