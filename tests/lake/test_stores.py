"""Scan, overwrite, kill and race on a real S3 server, through S3A and through PyArrow, and on HDFS."""

import json
import logging
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from unittest.mock import patch
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog import load_catalog

from sdcor_spark import InputError, scan
from sdcor_spark.inputs.parquet.footers import as_parquet
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.direct import scheduling
from sdcor_spark.spark.hadoop import HadoopStorage
from sdcor_spark.spark.session import open_session
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.spark.store_settings import HadoopSettings
from sdcor_spark.storage import lease, swap
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.filesystems import Stores, locate
from sdcor_spark.storage.staging import recover
from tests.job.results import files_of, publish
from tests.lake.servers import BUCKET, QUICK_JVM, REGION, S3, s3_server
from tests.platform.processes import KILLED_AT, free_port, run

ROWS = 6000
FROM_JAVA_PROPERTIES = "software.amazon.awssdk.auth.credentials.SystemPropertyCredentialsProvider"
SIMPLE_KEYS = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"


@dataclass
class Place:
    """A new folder on one store. With no session, it is reached through PyArrow."""

    spark: object
    root: str

    @property
    def storage(self):
        return storage_for(self.spark, self.root)

    def published(self, output, run, **options):
        with suppress(InputError):
            publish(output, run, spark=self.spark, **options)
            return True
        return False

    def run_in(self, output):
        """The run that the summary vouches for, if there is a summary."""
        storage = self.storage
        if not (names := set(storage.files(output))) & {"summary.json"}:
            return None
        run = storage.read_bytes(f"{output}/summary.json").decode()
        assert names == {*files_of(run), "_sdcor.json"}
        assert storage.read_bytes(f"{output}/model/model.json").decode() == run
        return run

    def assert_whole(self, output, spark):
        storage = self.storage
        listed = json.loads(storage.read_bytes(f"{output}/_sdcor.json"))["files"]
        assert storage.files(output) == sorted([*listed, "_sdcor.json"])
        summary = json.loads(storage.read_bytes(f"{output}/summary.json"))
        scores = spark.read.parquet(f"{output.replace('s3:', 's3a:')}/scores").toPandas()
        assert sorted(scores.id) == list(range(ROWS))
        assert scores.is_outlier.sum() == (scores.outlier_score > summary["threshold"]).sum() > 0
        return summary


def use_keys(monkeypatch, s3):
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def place(request, monkeypatch):
    folder = f"50% a+b {uuid4().hex[:8]}"
    if request.param == "hdfs":
        return Place(request.getfixturevalue("spark"), f"{request.getfixturevalue('hdfs')}/{folder}")
    s3 = request.getfixturevalue("s3")
    if request.param == "s3a":
        return Place(request.getfixturevalue("spark"), f"s3a://{BUCKET}/{folder}")
    use_keys(monkeypatch, s3)
    return Place(None, f"s3://{BUCKET}/{folder}")


def on(*stores):
    return pytest.mark.parametrize("place", stores, indirect=True)


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    values = np.random.default_rng(0).normal(size=(ROWS, 3))
    values[::500] += 30
    path = tmp_path_factory.mktemp("orders") / "orders.parquet"
    pd.DataFrame(values, columns=list("abc")).assign(id=range(ROWS)).to_parquet(path)
    return path


@on("s3a", "hdfs")
def test_a_table_is_scanned_and_its_result_replaced_with_either_reader(
    place, spark, orders, monkeypatch, caplog
):
    monkeypatch.setattr(scheduling, "LEAST_TASK_BYTES", 1 << 16)  # So that tasks reach the store too.
    caplog.set_level(logging.DEBUG, "sdcor_spark")
    source, output, storage = f"{place.root}/orders", f"{place.root}/out", place.storage
    spark.read.parquet(str(orders)).repartition(2).write.parquet(source)
    scan(spark, source, output)
    # PyArrow needs Hadoop's native library for HDFS.
    assert place.assert_whole(output, spark)["reader"] == ("pyarrow" if "s3a:" in source else "spark")
    with pytest.raises(InputError, match="--overwrite"):
        scan(spark, source, output)
    with pytest.raises(InputError, match="lies inside"):
        scan(spark, source, f"{source}/out")
    scan(spark, source, output, overwrite=True, reader="spark", threshold=7.25)
    assert place.assert_whole(output, spark)["threshold"] == 7.25
    assert storage.list(place.root) == ["orders", "out"]
    saved = b"".join(storage.read_bytes(f"{output}/{name}") for name in storage.files(output))
    assert b"hunter2" not in saved + caplog.text.encode()


def interrupting(place, monkeypatch, operations, interruption):
    """Gives a countdown. `interruption` comes before the change that brings it to 0."""
    monkeypatch.setattr(swap, "_MOVERS", 1)
    kind, countdown = type(place.storage), [-1]

    def watched(operation):
        def call(storage, path, *arguments):
            if not (path.endswith(swap.LEASE) or (operation.__name__ == "write_bytes" and "/new/" in path)):
                countdown[0] -= 1
                if countdown[0] == 0:
                    interruption()
            return operation(storage, path, *arguments)

        return call

    assert kind in (Storage, HadoopStorage)
    for name in operations:
        monkeypatch.setattr(kind, name, watched(getattr(kind, name)))
    return countdown


@on("s3a", "pyarrow", "hdfs")
def test_a_rival_that_starts_before_any_change_breaks_no_rule(place, monkeypatch):
    monkeypatch.setattr(lease, "LONGEST_WAIT", 0)
    output, rivals = f"{place.root}/out", []

    def rival():
        before = place.run_in(output), place.storage.files(output)
        rivals.append(place.published(output, "rival"))
        after = place.run_in(output), place.storage.files(output)
        assert after[0] == "rival" if rivals[-1] else after == before

    countdown = interrupting(place, monkeypatch, ["write_bytes", "rename", "delete"], rival)
    assert place.published(output, "old")
    while countdown[0] <= 0:
        countdown[0] = len(rivals) + 1
        won = place.published(output, f"new{len(rivals)}")
        assert won or rivals[-1]
        assert place.run_in(output).startswith("new" if won and not rivals[-1] else ("new", "rival"))
    countdown[0] = -1
    assert len(rivals) >= 4
    assert place.storage.list(place.root) == ["out"]


@on("s3a", "pyarrow", "hdfs")
def test_a_run_that_wakes_before_any_change_leaves_its_successors_result_alone(place, monkeypatch):
    monkeypatch.setattr(lease, "STALLED_AFTER", 0)
    output, successors = f"{place.root}/out", []

    def successor():
        name = f"successor{len(successors)}"
        successors.append(name if place.published(output, name) else None)

    countdown = interrupting(place, monkeypatch, ["rename", "delete"], successor)
    assert place.published(output, "old")
    while countdown[0] <= 0:
        countdown[0], paused = len(successors) + 1, f"paused{len(successors)}"
        with suppress(OSError):
            place.published(output, paused)
        was_replaced = countdown[0] <= 0 and successors[-1]
        assert place.run_in(output) == (successors[-1] if was_replaced else paused)
    countdown[0] = -1
    assert len(list(filter(None, successors))) >= 3


@on("s3a", "pyarrow", "hdfs")
def test_runs_that_publish_at_once_leave_one_whole_result(place):
    output = f"{place.root}/out"
    for overwrite in (False, True):
        names = [f"{overwrite}{number}" for number in range(4)]
        with ThreadPoolExecutor(4) as pool:
            won = list(pool.map(lambda run, ow=overwrite: place.published(output, run, overwrite=ow), names))
        assert won[names.index(place.run_in(output))]
        assert overwrite or sum(won) == 1


@pytest.mark.parametrize(
    ("place", "point"),
    [
        ("s3a", r"rename .*/new/scores/_SUCCESS"),
        ("pyarrow", r"delete .*/out/model/"),
        ("hdfs", r"rename .*/new "),
    ],
    indirect=["place"],
)
def test_a_command_killed_in_the_swap_loses_nothing(
    place, point, spark, orders, lake_settings, tmp_path, monkeypatch
):
    """Through PyArrow, the command has no jars, and only the standard AWS variables."""
    settings = lake_settings if "s3a:" in place.root else {}
    lines = [f"{name} {value}\n" for name, value in settings.items() if "spark.sql" not in name]
    (tmp_path / "spark-defaults.conf").write_text("".join(lines))
    output = f"{place.root}/out"
    assert place.published(output, "old")
    command = [*KILLED_AT, point, "scan", orders, "--output", output, "--overwrite", "--verbose"]
    environment = {"SPARK_CONF_DIR": tmp_path, "JAVA_TOOL_OPTIONS": QUICK_JVM}
    printed = run(command, cwd=tmp_path, env=environment, expect=-signal.SIGKILL)
    assert "hunter2" not in "".join(printed)
    assert place.run_in(output) is None
    monkeypatch.setattr(lease, "STALLED_AFTER", 1)
    recover(place.storage, output)
    assert place.assert_whole(output, spark)["rows"] == ROWS
    assert place.published(output, "next")
    assert (place.run_in(output), place.storage.list(place.root)) == ("next", ["out"])


@pytest.fixture
def role(s3):
    """Keys that reach `teams/a/` and nothing else."""
    bucket = f"arn:aws:s3:::{BUCKET}"
    objects = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
    inside = {"StringLike": {"s3:prefix": ["teams/a/*"]}}
    statements = [
        {"Effect": "Allow", "Action": objects, "Resource": [f"{bucket}/teams/a/*"]},
        {"Effect": "Allow", "Action": ["s3:ListBucket"], "Resource": [bucket], "Condition": inside},
    ]
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    named = {"RoleArn": "arn:minio:iam:::role/team-a", "RoleSessionName": "scan"}
    keys = s3.client("sts").assume_role(**named, Policy=policy)["Credentials"]
    return replace(s3, key=keys["AccessKeyId"], secret=keys["SecretAccessKey"], token=keys["SessionToken"])


@pytest.mark.parametrize("scheme", ["s3a", "s3"])
def test_a_role_limited_to_one_prefix_can_publish(role, scheme, spark, orders, monkeypatch):
    """Spark has no connector for `s3:`, so that goes through PyArrow."""
    session = spark.newSession()
    for name, value in (role.s3a | {"fs.s3a.impl.disable.cache": "true"}).items():
        session.conf.set(name, value)
    output = f"{scheme}://{BUCKET}/teams/a/{scheme}"
    for _ in range(2):
        scan(session, str(orders), output, overwrite=True)
    with pytest.raises(InputError, match=r"^Cannot write") as refusal:
        scan(session, str(orders), f"{scheme}://{BUCKET}/teams/b/out")
    assert role.secret not in str(refusal.value)
    Place(spark, output).assert_whole(output, spark)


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
