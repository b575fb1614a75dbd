"""One saved model gives one answer in the job, in `transform`, in pandas, in Arrow and in SQL."""

import pandas as pd
import pyarrow.parquet as pq
import pytest
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import functions as F

from sdcor_spark import SDCOR, SDCORModel, scan
from sdcor_spark.local import LocalSDCOR, load_model
from sdcor_spark.spark.conf import configured
from tests.everywhere import assert_agree, collected, orders, verdicts, write


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everywhere")
    scan(spark, write(orders(), folder / "orders.parquet"), folder / "out", group_by=["store"], report=False)
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    return verdicts(pq.read_table(folder / "out/scores").sort_by("order_id").to_pylist())


@pytest.fixture(scope="module")
def df(spark, folder):
    return spark.read.parquet(str(folder / "orders.parquet"))


def test_pandas_gets_the_jobs_own_columns_and_keeps_its_index(folder, expected):
    rows = orders().set_axis([7] * 900)
    scored = load_model(folder / "out").transform(rows)
    assert_agree(verdicts(scored.to_dict("records")), expected)
    pd.testing.assert_frame_equal(scored[rows.columns], rows)
    assert list(scored) == pq.read_table(folder / "out/scores").column_names


def test_arrow_agrees_whole_and_a_row_at_a_time(folder, expected):
    model, rows = load_model(folder / "out/model"), pq.read_table(folder / "orders.parquet")
    assert_agree(verdicts(model.transform(rows).to_pylist()), expected)
    alone = (model.transform(rows.slice(row, 1)).to_pylist()[0] for row in range(12))
    assert_agree(verdicts(alone), expected[:12])


def test_transform_and_sql_agree_in_any_time_zone(spark, folder, df, expected):
    model = SDCORModel.load(str(folder / "out/model"))
    df.createOrReplaceTempView("orders")
    with configured(spark, {"spark.sql.session.timeZone": "America/Chicago"}):
        assert_agree(collected(model.transform(df)), expected)
        model.register(spark, "verdict")
        found = spark.sql("SELECT order_id, v.* FROM (SELECT order_id, verdict(struct(*)) v FROM orders)")
        assert_agree(collected(found), expected)


@pytest.mark.parametrize("kind", ["timestamp", "timestamp_ntz"])
def test_sql_keeps_every_time_whatever_the_zone_was_at_register(spark, folder, df, kind):
    """In Chicago, 02:30 was skipped on 8 March 2026, and 01:30 came twice on 1 November."""
    model = SDCORModel.load(str(folder / "out/model"))
    model.register(spark, "verdict")
    times = ["2026-03-08 02:30:00", "2026-11-01 06:30:00Z", "2026-11-01 07:30:00Z", "9999-12-30 00:00:00"]
    placed = F.array([F.lit(time).cast(kind) for time in times])[F.col("order_id").cast("int") % 4]
    with configured(spark, {"spark.sql.session.timeZone": "America/Chicago"}):
        rows = df.where("order_id < 40").withColumn("placed", placed)
        found = rows.selectExpr("order_id", "verdict(struct(*)) found").select("order_id", "found.*")
        assert_agree(collected(found), collected(model.transform(rows)))
        assert all(row["flagged"] for row in collected(found)[3::4])


@pytest.mark.parametrize(
    ("argument", "message"), [("price", "takes one struct"), ("struct(price)", "no column 'items'")]
)
def test_sql_says_what_is_wrong_with_its_argument(spark, folder, df, argument, message):
    SDCORModel.load(str(folder / "out/model")).register(spark, "verdict")
    with pytest.raises(Exception, match=message):
        df.selectExpr(f"verdict({argument})").collect()


def test_sql_reads_vectors_arrays_and_struct_fields(spark):
    columns = [
        "id order_id",
        "randn(1) a",
        "array(randn(2), id % 5) pair",
        "named_struct('lat', randn(3)) geo",
    ]
    rows = VectorAssembler(inputCols=["a"], outputCol="v").transform(spark.range(300).selectExpr(*columns))
    model = SDCOR(inputCols=["v", "pair", "geo.lat"], topReasons=2, threshold=0.0).fit(rows)
    model.register(spark, "verdict")
    found = rows.selectExpr("order_id", "verdict(struct(*)) found").select("order_id", "found.*")
    assert_agree(collected(found), collected(model.transform(rows)))


def test_a_local_fit_is_the_jobs_fit_and_spark_loads_it(df, expected, tmp_path):
    detector = LocalSDCOR(group_by=["store"]).fit(orders())
    assert detector.explain(orders())[0][0]["column"] == "price"
    assert (detector.predict(orders()) == -1).tolist() == [row["flagged"] for row in expected]
    detector.save(tmp_path / "model")
    assert_agree(collected(SDCORModel.load(str(tmp_path / "model")).transform(df)), expected)
