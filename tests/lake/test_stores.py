"""Scan, overwrite, kill and race on a real S3 server, through S3A and through PyArrow, and on HDFS."""

import json
import logging
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from uuid import uuid4

import pytest

from sdcor_spark import InputError, scan
from sdcor_spark.spark.direct import scheduling
from sdcor_spark.spark.hadoop import HadoopStorage
from sdcor_spark.storage import lease, swap
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.staging import recover
from tests.lake.places import ROWS, Place, orders_file, use_keys
from tests.lake.servers import BUCKET, QUICK_JVM
from tests.platform.processes import KILLED_AT, run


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
    return orders_file(tmp_path_factory.mktemp("orders"))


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
