from collections import Counter
from decimal import Decimal
from operator import add

import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

from sdcor_spark.errors import InputError
from sdcor_spark.spark import digests
from sdcor_spark.spark import table as spark_table
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.failures import input_errors_from_tasks
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.table.protocol import Draw
from tests.job.both_readers import out_of_reach
from tests.spark.fakes import DoublingScorer, list_values

ODD_NAME = "a.b `c` 名"


def test_a_sample_and_the_rest_hold_every_row_once(spark):
    table = FrameTable(
        spark.range(0, 5000, 1, 3).select(F.col("id").alias(ODD_NAME), F.lit(1).alias("other"))
    )
    draw = Draw(0.2, seed=2**63 + 5)
    drawn = table.sample([ODD_NAME, "other"], draw)[ODD_NAME].to_pylist()
    rest = [value for part in table.reduce([ODD_NAME], list_values, add, draw) for value in part]
    assert 880 < len(drawn) < 1120
    assert drawn == sorted(drawn)
    assert sorted(drawn + rest) == list(range(5000))


def test_a_whole_draw_takes_every_row_and_leaves_none(spark):
    table = FrameTable(spark.range(0, 50, 1, 1))
    assert table.sample(["id"], Draw(1.5, 0)).num_rows == table.count() == 50
    assert list(table.reduce(["id"], list_values, add, Draw(1.5, 0))) == [[]]


def test_empty_partitions_give_no_result_and_an_empty_sample(spark):
    table = FrameTable(spark.range(0, 10, 1, 2).where("id < 0"))
    assert list(table.reduce(["id"], list_values, add)) == []
    assert table.sample(["id"], Draw(0.5, 0)).to_pydict() == {"id": []}


def test_many_doubles_arrive_in_their_places_with_nulls_and_nans_apart(spark):
    cells = {f"x{n}": F.col("id") + F.lit(n / 100) for n in range(30)}
    cells["x3"] = F.when(F.col("id") == 1, float("nan")).when(F.col("id") == 2, -0.0)
    df = spark.range(0, 3_000, 1, 1).withColumns(cells).withColumn("name", F.col("id").cast("string"))
    names = ["x7", "name", *(name for name in cells if name != "x7"), "id"]
    [seen] = FrameTable(df).reduce(
        names, lambda _, batches: [row for each in batches for row in each.to_pylist()], add
    )
    assert list(map(repr, seen)) == [repr(row.asDict()) for row in df.select(names).collect()]


def test_vectors_come_as_structs_and_decimals_as_doubles(spark):
    df = spark.createDataFrame([(Vectors.sparse(3, [1], [2.0]), Decimal("1.25"))], ["v", "d"]).coalesce(1)
    [seen] = FrameTable(df).reduce(["d", "v"], lambda _, batches: next(batches).to_pylist(), add)
    assert seen == [{"d": 1.25, "v": {"type": 0, "size": 3, "indices": [1], "values": [2.0]}}]
    assert isinstance(seen[0]["d"], float)


def test_a_pass_leaves_the_sessions_settings_as_they_were(spark, tmp_path):
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", "7")
    try:
        before = spark.sql("set").collect()
        table = FrameTable(spark.range(0, 20, 1, 1))
        assert list(table.reduce(["id"], list_values, add)) == [list(range(20))]
        table.write_scored(DoublingScorer("id"), str(tmp_path / "out"), list_values, add, ["score"])
        assert spark.conf.get("spark.sql.execution.arrow.maxRecordsPerBatch") == "7"
        assert spark.sql("set").collect() == before
    finally:
        spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")


def test_many_partitions_are_combined_on_executors_in_a_fixed_order(spark, monkeypatch):
    monkeypatch.setattr(digests, "MOST_RESULTS", 2)
    monkeypatch.setattr(digests, "FAN_IN", 2)
    # Each result is long enough to travel in several pieces.
    results = list(FrameTable(spark.range(0, 30_000, 1, 6)).reduce(["id"], list_values, add))
    partitions = sorted([value // 5000 for value in result[::5000]] for result in results)
    assert partitions == [[0, 4, 2], [1, 5, 3]]
    assert sorted(results[0] + results[1]) == list(range(30_000))


def test_a_fit_brings_the_driver_four_results_however_many_its_tasks(spark):
    results = list(FrameTable(spark.range(0, 90, 1, 9)).reduce(["id"], list_values, add, Draw(0.0, 0)))
    assert len(results) == 4
    assert sorted(value for each in results for value in each) == list(range(90))


def test_a_shuffled_frame_gives_the_same_results_in_the_same_order_twice(spark):
    table = FrameTable(spark.range(0, 90, 1, 1).repartition(3, "id"))
    first, second = (list(table.reduce(["id"], list_values, add)) for _ in range(2))
    assert first == second
    assert sorted(value for part in first for value in part) == list(range(90))


@pytest.mark.parametrize("partitions", [1, 2])
def test_an_input_error_in_a_task_reaches_the_caller_as_its_one_line(spark, partitions):
    def refuse(partition, batches):
        raise InputError("Column '名' is ragged. Pad it.")

    with pytest.raises(InputError) as caught:
        list(FrameTable(spark.range(0, 4, 1, partitions)).reduce(["id"], refuse, add))
    assert str(caught.value) == "Column '名' is ragged. Pad it."


def test_another_failure_is_not_taken_for_bad_input():
    with pytest.raises(KeyError), input_errors_from_tasks():
        raise KeyError("InputError")


def test_written_scores_are_summarised_even_under_a_path_that_looks_like_a_pattern(spark, tmp_path):
    path = f"file:{tmp_path}/out [1]"
    scores = FrameTable(spark.range(0, 20, 1, 1)).write_scored(
        DoublingScorer("id"), path, list_values, add, ["score"]
    )
    assert scores == [2.0 * value for value in range(20)]


@pytest.fixture(params=["PyArrow", "Spark"])
def writer(request, monkeypatch):
    if request.param == "Spark":
        monkeypatch.setattr(spark_table, "StoreAccess", out_of_reach)


@pytest.mark.usefixtures("writer")
def test_either_writer_keeps_every_type_and_summarises_the_rows_that_it_leaves_out(spark, tmp_path):
    df = spark.range(0, 1500, 1, 3).selectExpr(
        "id",
        "timestamp_micros(id) as `at.utc`",
        "timestamp_ntz '9999-12-31 23:59:59.999999' as local",
        "date '1000-01-01' as day",
        "cast(id / 7 as decimal(30, 9)) as amount",
        "if(id = 500, null, named_struct('key', -id, 'list', array(string(id)))) as nested",
    )
    with configured(spark, {"spark.sql.session.timeZone": "Asia/Tokyo"}):
        keys = FrameTable(df).write_scored(
            DoublingScorer("id"), str(tmp_path / "out"), list_values, add, ["nested.key", "flag"], "flag"
        )
    assert Counter(keys) == Counter(None if n == 500 else -n for n in range(1500))
    written = spark.read.parquet(str(tmp_path / "out"))
    assert written.dtypes[: len(df.columns)] == df.dtypes
    assert written.columns[len(df.columns) :] == DoublingScorer.schema.names
    assert (
        written.count()
        == written.drop(*DoublingScorer.schema.names).intersect(df.where("id % 500 = 0")).count()
        == 3
    )


@pytest.mark.usefixtures("writer")
def test_a_table_with_no_rows_is_written_with_its_columns(spark, tmp_path):
    table = FrameTable(spark.range(0, 4, 1, 2).where("false"))
    assert table.write_scored(DoublingScorer("id"), str(tmp_path / "out"), list_values, add, ["id"]) == []
    assert spark.read.parquet(str(tmp_path / "out")).columns == ["id", *DoublingScorer.schema.names]
