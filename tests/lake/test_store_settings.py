"""Which settings and keys of a store PyArrow follows, and which it leaves to Spark."""

import os
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog import load_catalog

from sdcor_spark import InputError, scan
from sdcor_spark.inputs.parquet.footers import as_parquet
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.direct import scheduling
from sdcor_spark.spark.session import open_session
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.spark.store_settings import HadoopSettings
from sdcor_spark.storage.filesystems import Stores, locate
from tests.lake.places import ROWS, orders_file, use_keys
from tests.lake.servers import BUCKET, REGION, S3, s3_server
from tests.platform.processes import free_port

FROM_JAVA_PROPERTIES = "software.amazon.awssdk.auth.credentials.SystemPropertyCredentialsProvider"
SIMPLE_KEYS = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    return orders_file(tmp_path_factory.mktemp("orders"))


def written_by(spark, output):
    names = storage_for(spark, output).list(f"{output}/scores")
    return {"spark" if "-c000." in name else "pyarrow" for name in names if name.endswith(".parquet")}


@pytest.fixture(scope="module")
def orders_on_s3(spark, s3, orders):
    spark.read.parquet(str(orders)).write.parquet(source := f"s3a://{BUCKET}/ruled/orders")
    return source


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (f"fs.s3a.bucket.{BUCKET}.acl.default", "Private"),
        ("fs.s3.enableServerSideEncryption", "true"),
        ("fs.s3a.aws.credentials.provider", f"{FROM_JAVA_PROPERTIES},{SIMPLE_KEYS}"),
    ],
)
def test_a_setting_that_pyarrow_does_not_follow_leaves_reading_and_writing_to_spark(
    spark, orders_on_s3, name, value
):
    session, output = spark.newSession(), f"s3a://{BUCKET}/ruled/{name}"
    session.conf.set(name, value)
    summary = scan(session, orders_on_s3, output, report=False)
    assert (summary["reader"], written_by(spark, output)) == ("spark", {"spark"})
    assert name.rpartition(".")[2] in summary["reader_reason"]
    # Spark has no connector for s3:, so only PyArrow could write there.
    with pytest.raises(InputError, match=rf"^Cannot write.*{name.rpartition('.')[2]}"):
        scan(session, orders_on_s3, f"s3://{BUCKET}/ruled/refused")
    assert storage_for(spark, output).glob(f"s3a://{BUCKET}/ruled/*refused*") == []


def scanned_with(settings, environment, source, output):
    spark = open_session()
    with patch.dict(os.environ, environment), configured(spark, settings):
        return scan(spark, source, output, report=False)["reader"]


def test_on_spark_connect_the_server_reads_and_writes_a_bucket_and_the_client_keeps_its_rules(
    spark, connect, s3, orders_on_s3
):
    output = f"s3a://{BUCKET}/connected/out"
    assert connect(scanned_with, {}, s3.environment, orders_on_s3, output) == "spark"
    assert written_by(spark, output) == {"spark"}
    with pytest.raises(InputError, match=r"^Cannot write.*fs\.s3a\.encryption\.algorithm"):
        connect(
            scanned_with,
            {"fs.s3a.encryption.algorithm": "AES256"},
            s3.environment,
            orders_on_s3,
            f"{output}2",
        )


def unfollowed_with(settings, scheme):
    with configured(open_session(), settings):
        return HadoopSettings(open_session()).unfollowed_by_client(scheme)


def test_a_connect_client_takes_any_setting_but_a_credential_for_a_rule_of_the_store(connect):
    credential, rule = {"fs.azure.account.auth.type": "OAuth"}, {"fs.gs.encryption.key": "k"}
    assert connect(unfollowed_with, credential | rule, "abfss") is None
    assert connect(unfollowed_with, credential | rule, "gs") == "fs.gs.encryption.key"


def test_a_private_umask_and_a_tables_own_keys_are_left_to_spark(spark, s3, orders, orders_on_s3, tmp_path):
    with configured(spark, {"fs.permissions.umask-mode": "077"}):
        assert scan(spark, orders, tmp_path / "out", report=False)["reader"] == "pyarrow"
    assert written_by(spark, str(tmp_path / "out")) == {"spark"}
    spark.sql(
        f"CREATE TABLE own_keys USING parquet OPTIONS (fs.s3a.access.key 'its own') LOCATION '{orders_on_s3}'"
    )
    assert scan(spark, "own_keys", tmp_path / "table", report=False)["reader"] == "spark"


@pytest.fixture(scope="module")
def other_s3(tmp_path_factory):
    """Another server, with other keys, and with a second bucket."""
    with s3_server(S3(free_port(), "other-key", "other-hunter2"), tmp_path_factory.mktemp("other")) as server:
        server.client().create_bucket(Bucket="other")
        yield server


def test_tables_on_two_servers_are_scanned_side_by_side(spark, s3, other_s3, orders, monkeypatch):
    """In two buckets by one session, and by another in a bucket that has the name of the first."""
    monkeypatch.setattr(scheduling, "LEAST_TASK_BYTES", 1 << 16)
    first, second = spark.newSession(), spark.newSession()
    for name, value in other_s3.s3a.items():
        first.conf.set(name.replace("fs.s3a.", "fs.s3a.bucket.other."), value)
        second.conf.set(name, value)
    second.conf.set("fs.s3a.impl.disable.cache", "true")
    runs = [
        (first, s3, BUCKET, "auto"),
        (first, other_s3, "other", "auto"),
        (second, other_s3, BUCKET, "auto"),
        (first, s3, BUCKET, "spark"),
        (first, other_s3, "other", "spark"),
    ]
    settings = first.sql("SET").collect()

    def scanned(number):
        session, server, bucket, reader = runs[number]
        rows, folder = pd.read_parquet(orders).assign(server=server.port), f"side/{reader}"
        server.client().put_object(Bucket=bucket, Key=f"{folder}/t.parquet", Body=rows.to_parquet())
        summary = scan(
            session, f"s3a://{bucket}/{folder}/t.parquet", f"s3a://{bucket}/{folder}/out", reader=reader
        )
        scores = session.read.parquet(f"s3a://{bucket}/{folder}/out/scores")
        assert scores.groupBy("server").count().collect() == [(server.port, ROWS)]
        return summary["reader"]

    with ThreadPoolExecutor(len(runs)) as pool:
        assert list(pool.map(scanned, range(len(runs)))) == ["pyarrow"] * 3 + ["spark"] * 2
    assert first.sql("SET").collect() == settings


def test_a_pyiceberg_catalogs_endpoint_and_keys_reach_its_data_files(
    spark, other_s3, orders, tmp_path, monkeypatch
):
    monkeypatch.setattr(scheduling, "LEAST_TASK_BYTES", 1 << 16)
    settings = {
        "uri": f"sqlite:///{tmp_path}/catalog.db",
        "warehouse": "s3://other/warehouse",
        "s3.endpoint": other_s3.endpoint,
        "s3.region": REGION,
        "s3.access-key-id": other_s3.key,
        "s3.secret-access-key": other_s3.secret,
    }
    catalog, rows = load_catalog("shop", **settings), pq.read_table(orders)
    catalog.create_namespace("sales")
    catalog.create_table("sales.orders", rows.schema).append(rows)
    monkeypatch.setattr("pyiceberg.catalog.load_catalog", lambda name: catalog)
    summary = scan(spark, "shop.sales.orders", tmp_path / "out", format="iceberg", report=False)
    assert (summary["reader"], summary["rows"]) == ("pyarrow", ROWS)


def test_an_iceberg_catalog_with_a_store_of_its_own_is_read_there_or_by_spark(spark, other_s3, tmp_path):
    """The session's own server has a bucket of the same name."""
    own = {f"hadoop.{name}": value for name, value in other_s3.s3a.items()}
    own |= {
        "hadoop.fs.s3a.impl.disable.cache": "true",
        "type": "hadoop",
        "warehouse": f"s3a://{BUCKET}/apart",
    }
    for catalog, more in {"apart": {}, "ruled": {"hadoop.fs.s3a.acl.default": "Private"}}.items():
        spark.conf.set(f"spark.sql.catalog.{catalog}", "org.apache.iceberg.spark.SparkCatalog")
        for name, value in (own | more).items():
            spark.conf.set(f"spark.sql.catalog.{catalog}.{name}", value)
    spark.sql("CREATE TABLE apart.db.t USING iceberg AS SELECT sin(id) AS x, cos(id) AS y FROM range(300)")
    summaries = [scan(spark, f"{name}.db.t", tmp_path / name, report=False) for name in ("apart", "ruled")]
    assert [(each["reader"], each["rows"]) for each in summaries] == [("pyarrow", 300), ("spark", 300)]


@pytest.mark.parametrize("rows_a_group", [12_500, 1_000_000])
def test_a_large_file_is_read_in_a_few_requests(s3, monkeypatch, rows_a_group):
    use_keys(monkeypatch, s3)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1_000_000, 10)), columns=list("abcdefghij"))
    uri = f"s3://{BUCKET}/large.parquet"
    storage_for(None, uri).write_bytes(uri, table.to_parquet(row_group_size=rows_a_group))
    before = s3.requests()
    with Stores([uri], locate).open(uri) as file:
        parquet = as_parquet(file, 10)
        groups = (
            parquet.iter_batches(row_groups=[n], use_threads=False) for n in range(parquet.num_row_groups)
        )
        assert sum(len(batch) for group in groups for batch in group) == len(table)
    assert (s3.requests() - before).total() <= 25
