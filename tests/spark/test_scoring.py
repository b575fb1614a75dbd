import math
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sdcor_spark.columns.batches import BATCH_BYTES, BATCH_ROWS, resized
from sdcor_spark.spark.cluster import with_scores
from sdcor_spark.spark.conf import configured
from tests.spark.fakes import ODD_TEXT, DoublingScorer, EchoScorer


def test_scores_are_appended_and_the_input_is_untouched(spark):
    df = spark.createDataFrame([(500.0, math.inf), (1.0, None), (None, 2.0)], ["x.`y`", "other"]).coalesce(1)
    scored = with_scores(df, DoublingScorer("x.`y`"))
    assert scored.columns == [*df.columns, "score", "flag", "cluster", "the.reasons"]
    assert [tuple(row) for row in scored.collect()] == [
        (500.0, math.inf, 1000.0, True, 1, [(ODD_TEXT, 500 / 3, None), ("b", -math.inf, "c")]),
        (1.0, None, 2.0, False, 1, None),
        (None, 2.0, None, False, None, None),
    ]


def test_every_kind_of_input_reaches_the_scorer_exactly(spark):
    kinds = [T.LongType(), T.IntegerType(), T.BooleanType(), T.StringType(), T.DecimalType(9, 2)]
    kinds += [T.ArrayType(T.LongType()), VectorUDT()]
    schema = T.StructType([T.StructField(f"c{index}", kind) for index, kind in enumerate(kinds)])
    full = (2**63 - 1, 7, True, "名", Decimal("1.25"), [1, 2], Vectors.dense([3.0]))
    df = spark.createDataFrame([full, (None,) * 7], schema).coalesce(1)
    vector = {"type": 1, "size": None, "indices": None, "values": [3.0]}
    assert [row.seen for row in with_scores(df, EchoScorer(*df.columns)).collect()] == [
        repr((2**63 - 1, 7, True, "名", 1.25, [1.0, 2.0], vector)),
        repr((None, None, None, None, math.nan, None, None)),
    ]


def test_dates_and_times_reach_the_scorer_exactly_in_any_zone_and_year(spark):
    # Berlin skipped the second of these.
    texts = ["9999-12-31 23:59:59.999999", "2024-03-31 02:30:00", "0001-01-01 00:00:00.000001", None]
    times = [text and datetime.fromisoformat(text) for text in texts]
    with configured(spark, {"spark.sql.session.timeZone": "Europe/Berlin"}):
        df = spark.createDataFrame([(text,) for text in texts], "text string").coalesce(1)
        df = df.selectExpr("date(text) d", "cast(text as timestamp_ntz) n", "timestamp(text || 'Z') t")
        seen = with_scores(df, EchoScorer("d", "n", "t")).select("seen").collect()
    for (row,), time in zip(seen, times, strict=True):
        instant = pa.scalar(time, pa.timestamp("us", "UTC")).as_py()
        assert row == repr((time and time.date(), time, instant))


def test_the_doubles_of_a_wide_table_reach_the_scorer_in_their_places(spark):
    doubles = [f"if(id = {n}, null, double(id + {n} / 4)) as x{n}" for n in range(30)]
    df = spark.range(0, 2, 1, 1).selectExpr(*doubles[:5], "id", *doubles[5:])
    for row in with_scores(df, EchoScorer(*df.columns)).collect():
        assert row.seen == repr(row[:-1]).replace("None", "nan")


def test_the_udf_runs_once_under_a_filter_and_other_filters_still_reach_the_scan(spark, tmp_path, capsys):
    spark.range(0, 9, 1, 1).write.parquet(str(tmp_path / "in"))
    scored = with_scores(spark.read.parquet(str(tmp_path / "in")), DoublingScorer("id"))
    scored.where(F.col("flag") & (F.col("score") > 1) & (F.col("id") > 3)).explain()
    plan = capsys.readouterr().out
    assert plan.count("ArrowEvalPython") == 1
    assert "GreaterThan(id,3)" in plan


def test_a_stream_is_scored(spark, tmp_path):
    spark.range(0, 3, 1, 1).write.parquet(str(tmp_path / "in"))
    stream = spark.readStream.schema("id long").parquet(str(tmp_path / "in"))
    writer = (
        with_scores(stream, DoublingScorer("id")).writeStream.format("memory").queryName("streamed_scores")
    )
    writer.option("checkpointLocation", str(tmp_path / "state")).trigger(
        availableNow=True
    ).start().awaitTermination()
    assert [row.score for row in spark.table("streamed_scores").collect()] == [0, 2, 4]


@given(st.lists(st.integers(0, BATCH_ROWS + 20_000), max_size=8))
def test_resizing_keeps_the_rows_in_order_and_within_the_limit(sizes):
    batches = [pa.record_batch([pa.repeat(index, size)], ["x"]) for index, size in enumerate(sizes)]
    result = list(resized(batches))
    schema = pa.schema([("x", pa.int64())])
    assert pa.Table.from_batches(result, schema).equals(pa.Table.from_batches(batches, schema))
    assert all(0 < batch.num_rows <= BATCH_ROWS for batch in result)
    assert len(result) <= 2 * sum(sizes) / BATCH_ROWS + 1


def test_sparse_vectors_count_at_their_dense_size():
    vectors = pa.StructArray.from_arrays([pa.array([2000] * 10_000, pa.int32())], ["size"])
    largest = max(batch.num_rows for batch in resized([pa.record_batch([vectors], ["v"])] * 3))
    assert largest * 2000 * 8 <= BATCH_BYTES


def test_a_scorer_of_many_groups_gets_larger_batches_that_are_still_bounded():
    vectors = pa.StructArray.from_arrays([pa.array([2000] * 1_000, pa.int32())], ["size"])
    batches = resized([pa.record_batch([vectors], ["v"])] * 30, 100 * BATCH_ROWS)
    assert 3 * BATCH_BYTES < max(batch.num_rows for batch in batches) * 2000 * 8 <= 4 * BATCH_BYTES
