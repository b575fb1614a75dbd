"""Inputs on which a reader could lose, change or mix up values without a word."""

import logging
import os
import uuid
from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.sql import functions as F

from sdcor_spark import InputError, fit, scan
from sdcor_spark.columns.schema import is_partition_key
from sdcor_spark.inputs import read_input
from sdcor_spark.inputs.partition_keys import key_type, key_values
from sdcor_spark.inputs.pruning import conjuncts
from sdcor_spark.job.options import Reading
from sdcor_spark.job.tables import opened
from sdcor_spark.phases import Phases
from sdcor_spark.spark.arrow_types import arrow_type
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.table.protocol import Draw

READERS = ["auto", "spark"]


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.table(columns)
    if path.suffix in (".csv", ".json"):
        rows = table.to_pandas()
        rows.to_csv(path, index=False) if path.suffix == ".csv" else rows.to_json(
            path, orient="records", lines=True
        )
    else:
        (pa.orc if path.suffix == ".orc" else pq).write_table(table, path)


def read(spark, source, **reading):
    """The rows in the order of the first column, the reader's name, and the partition keys."""
    with opened(spark, source, Reading(**reading), None, Phases()) as found:
        schema = found.table.schema
        rows = found.table.sample(schema.names, Draw(1, 0)).sort_by(schema.names[0])
        return (
            rows.to_pydict(),
            found.facts["reader"],
            [field.name for field in schema if is_partition_key(field)],
        )


def noise(rows, seed=0):
    return dict(zip("xy", np.random.default_rng(seed).normal(size=(2, rows)), strict=True))


@pytest.mark.parametrize(
    ("reader", "extension"), [("auto", "parquet"), ("spark", "parquet"), ("auto", "csv")]
)
def test_a_file_replaced_between_passes_is_named_and_nothing_is_published(
    spark, tmp_path, caplog, reader, extension
):
    for seed, name in enumerate(["t/a", "t/b", "new"]):
        write(tmp_path / f"{name}.{extension}", **noise(300, seed))

    def replace_before_scoring(record):
        if "Scoring" in record.getMessage():
            os.replace(tmp_path / f"new.{extension}", tmp_path / f"t/b.{extension}")

    caplog.set_level(logging.INFO, "sdcor_spark")
    caplog.handler.addFilter(replace_before_scoring)
    try:
        with pytest.raises(InputError, match=rf"t/b\.{extension} changed during the run"):
            scan(spark, tmp_path / "t", tmp_path / "out", reader=reader, report=False)
    finally:
        caplog.handler.removeFilter(replace_before_scoring)
    assert not (tmp_path / "out").exists()


def test_a_time_keeps_its_zone_beside_files_whose_times_have_none(spark, tmp_path):
    write(tmp_path / "a.parquet", n=[0], seen=pa.array([datetime(2025, 1, 1)], pa.timestamp("us")))
    zoned = pa.table(
        {"n": [1], "seen": pa.array([datetime(2025, 3, 1, tzinfo=UTC)], pa.timestamp("us", "UTC"))}
    )
    pq.write_table(zoned, tmp_path / "b.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "America/Chicago")
    try:
        rows, reader, _ = read(spark, tmp_path)
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)
    assert rows["seen"] == [datetime(2025, 1, 1, 6, tzinfo=UTC), datetime(2025, 3, 1, tzinfo=UTC)]
    assert reader == "spark"


@pytest.mark.parametrize(
    ("extension", "reader"),
    [("parquet", "auto"), *((each, "spark") for each in ["parquet", "orc", "csv", "json"])],
)
def test_two_folders_never_become_one_key(spark, tmp_path, extension, reader):
    for n, branch in enumerate(["007", "07", "7"]):
        write(tmp_path / f"branch={branch}/month=0{n + 1}/a.{extension}", n=[n], x=[0.5])
    rows, _, keys = read(spark, tmp_path, reader=reader)
    assert (rows["branch"], rows["month"], keys) == (["007", "07", "7"], [1, 2, 3], ["branch", "month"])
    assert read(spark, tmp_path, reader=reader, where="branch = '07'")[0]["branch"] == ["07"]


@given(
    st.sets(
        st.from_regex(
            r"[-+]?[01]{1,3}(\.[01]{1,2}|[dfL]|e1)?|2024-0[12]-(01|30)( 02:30:00(\.0)?)?", fullmatch=True
        )
    )
)
def test_different_folder_names_give_different_values(texts):
    keys = pa.schema([("k", arrow_type(key_type(texts)))])
    assert len({key_values(f"k={text}", keys)["k"].as_py() for text in texts}) == len(texts)


def test_a_folder_named_like_a_secret_is_a_folder_like_any_other(spark, tmp_path):
    write(tmp_path / "token=BTC/a.csv", n=[0], x=[100.5])
    write(tmp_path / "token=ETH/a.csv", x=[101.5], n=[1])
    assert read(spark, tmp_path)[0] == {"n": [0, 1], "x": [100.5, 101.5], "token": ["BTC", "ETH"]}


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="this PyArrow cannot write these types")
@pytest.mark.parametrize("reader", READERS)
def test_types_that_spark_cannot_read_keep_their_values(spark, tmp_path, reader):
    key, times = uuid.UUID(int=2**120), pa.array([time(9, 30, 0, 5), None])
    write(
        tmp_path / "day=2025-01-01/a.parquet",
        n=[0, 1],
        key=pa.array([key.bytes, None], pa.uuid()),
        times=pa.ListArray.from_arrays([0, 0, 2], times),
        half=pa.array(np.array([1.5, -2], "float16")),
        at=pa.array([1000, None], pa.timestamp("ns")),
    )
    write(tmp_path / "day=2025-01-02/a.parquet", n=[2])
    rows, used, _ = read(spark, tmp_path, reader=reader)
    assert used == reader.replace("auto", "pyarrow")
    assert rows == {
        "n": [0, 1, 2],
        "key": [str(key), None, None],
        "times": [[], ["09:30:00.000005", None], None],
        "half": [1.5, -2, None],
        "at": [datetime(1970, 1, 1, 0, 0, 0, 1), None, None],
        "day": [date(2025, 1, 1), date(2025, 1, 1), date(2025, 1, 2)],
    }


@pytest.mark.parametrize(("extension", "reader"), [("parquet", "auto"), ("orc", "spark")])
def test_a_column_with_no_value_takes_the_type_of_the_other_files(spark, tmp_path, extension, reader):
    gaps = {"key": pa.nulls(1, pa.float64()), "x": pa.nulls(1, pa.string()), "day": pa.nulls(1, pa.bool_())}
    write(tmp_path / f"a.{extension}", n=[0], **gaps)
    write(tmp_path / f"b.{extension}", n=[1], key=[2**60 + 1], x=[0.5], day=[date(2025, 1, 1)])
    rows, used, _ = read(spark, tmp_path, reader=reader)
    assert rows == {"n": [0, 1], "key": [None, 2**60 + 1], "x": [None, 0.5], "day": [None, date(2025, 1, 1)]}
    assert used == reader.replace("auto", "pyarrow")


def test_a_condition_on_partition_columns_opens_no_other_file(spark, tmp_path):
    write(tmp_path / "day=1/a.parquet", n=range(200), user=["ann", "bob"] * 100)
    write(tmp_path / "day=2/a.parquet", n=[0], user=["ann"])
    assert len(read(spark, tmp_path, where="day = 1 and user = 'bob'")[0]["n"]) == 100
    assert 50 < len(read(spark, tmp_path, where="day = 1 and rand(1) < 0.5")[0]["n"]) < 150
    (tmp_path / "day=1/a.parquet").write_text("never read")
    assert read(spark, tmp_path, where="day > 1") == (
        {"n": [0], "user": ["ann"], "day": [2]},
        "pyarrow",
        ["day"],
    )
    assert read(spark, tmp_path, where="day > 2")[0] == {"n": [], "user": [], "day": []}


def test_a_condition_on_partition_columns_lists_no_other_folder(spark, tmp_path):
    for n, folder in enumerate(["y=2025/m=12", "y=2026/m=01", "y=2026/m=02"]):
        write(tmp_path / folder / "a.parquet", n=[2 * n, 2 * n + 1])
    for folder in ("y=2025/m=12", "y=2026/m=02"):
        (tmp_path / folder / "_delta_log").mkdir()  # A listing that met this would refuse the input.
        (tmp_path / folder / "_delta_log/0.json").touch()
    assert read(spark, tmp_path, where="y BETWEEN 2026 AND 2027 AND n > 2 AND m = 1")[0] == {
        "n": [3],
        "y": [2026],
        "m": [1],
    }


@pytest.mark.parametrize(
    ("where", "parts"),
    [
        ("a = 1 and (b = 2 AND c or d) AND NOT e", ["a = 1", "(b = 2 AND c or d)", "NOT e"]),
        ("a between 1 and 2 and `x and y` = 'it''s and'", ["a between 1 and 2", "`x and y` = 'it''s and'"]),
        ("a and b or c", None),
        ("case when a and b then c end and d", None),
        ("a -- and b", None),
        (r"a = 'x\' and b = ' and c", None),
    ],
)
def test_a_condition_is_split_only_where_all_its_parts_must_hold(where, parts):
    assert [part.strip() for part in conjuncts(where)] == (parts or [where])


def test_a_streaming_sink_gives_only_its_committed_files(spark, tmp_path):
    write(tmp_path / "in/a.parquet", n=[0, 1], day=[1, 2])
    sink = tmp_path / "lake" / "sink"
    stream = spark.readStream.schema("n long, day long").parquet(str(tmp_path / "in")).writeStream
    stream = stream.partitionBy("day").option("checkpointLocation", str(tmp_path / "state"))
    stream.trigger(availableNow=True).start(str(sink)).awaitTermination()
    write(sink / "day=1/part-of-a-failed-batch.parquet", n=[9])
    for source, kept in [
        (sink, [0, 1]),
        (sink.parent, [0, 1]),
        (sink / "day=1", [0]),
        (sink / "*/*", [0, 1]),
    ]:
        assert read(spark, source)[0]["n"] == kept


def test_a_catalog_table_takes_its_partition_values_from_the_catalog(spark, tmp_path):
    write(tmp_path / "t/day=1/a.parquet", n=[0])
    write(tmp_path / "day=9/a.parquet", n=[1])
    spark.sql(
        f"CREATE TABLE moved (n long, day string) USING parquet PARTITIONED BY (day) LOCATION '{tmp_path}/t'"
    )
    try:
        spark.sql(
            f"ALTER TABLE moved ADD PARTITION (day='1') PARTITION (day='02') LOCATION '{tmp_path}/day=9'"
        )
        rows = {"n": [0, 1], "day": ["1", "02"]}
        assert read(spark, "moved") == (rows, "pyarrow", ["day"])
        assert read(spark, "moved", reader="spark") == (rows, "spark", ["day"])
        assert read(spark, "moved", where="day = '02'")[:2] == ({"n": [1], "day": ["02"]}, "pyarrow")
    finally:
        spark.sql("DROP TABLE moved")


def test_a_name_is_found_when_the_default_file_system_refuses_to_be_probed(spark):
    spark.range(2).createOrReplaceTempView("still_found")
    spark.conf.set("fs.defaultFS", "closed://workspace")
    try:
        assert read_input(spark, "still_found").frame.count() == 2
        with pytest.raises(InputError, match="closed"):
            read_input(spark, "no_such_table")
    finally:
        spark.conf.unset("fs.defaultFS")


def test_the_jobs_take_a_dataframe_and_keep_clear_of_its_files_only(spark, tmp_path):
    write(tmp_path / "t/day=1/a.parquet", **noise(300))
    df = spark.read.parquet(str(tmp_path / "t"))
    summary = scan(spark, df, tmp_path / "out", report=False)
    assert (summary["input"], summary["reader"], summary["rows"]) == ("a DataFrame", "pyarrow", 300)
    assert len(pd.read_parquet(tmp_path / "out/scores")) == 300
    with pytest.raises(InputError, match="inside"):
        fit(spark, df, tmp_path / "t/out")
    spark.read.parquet(str(tmp_path / "t/day=1/a.parquet")).createOrReplaceTempView("one_file")
    assert fit(spark, "one_file", tmp_path / "t/day=1/beside", where="x > 0")["rows"] < 300
    assert read(spark, df.withColumn("x", F.lit(1)))[1:] == ("spark", ["day"])


def lack_a_module(partition, batches):
    import a_module_that_workers_lack  # noqa: F401


def fill_the_disk(partition, batches):
    with open("/dev/full", "wb", buffering=0) as file:
        file.write(b"0")


@pytest.mark.parametrize(
    ("task", "said"),
    [
        (lack_a_module, "No module named 'a_module_that_workers_lack'"),
        (fill_the_disk, "No space left on device"),
    ],
)
def test_a_failure_in_a_worker_is_told_by_its_own_cause(spark, task, said):
    with pytest.raises(SPARK_ERRORS) as caught:
        list(FrameTable(spark.range(0, 2, 1, 1)).reduce(["id"], task, max))
    assert str(root_cause(caught.value)) == said
