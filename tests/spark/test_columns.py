import datetime
from decimal import Decimal

import numpy as np
import pytest
from chispa import assert_df_equality
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sdcor_spark import SDCOR, InputError

ROWS = 1500
ODD_NAME = "größe.in `m` 金"
BROKEN = {
    ODD_NAME: 90.0,
    "price": Decimal("999.99"),
    "small": 120,
    "array": [0.0, 50.0],
    "plan": "unheard of",
}


@pytest.fixture(scope="module")
def messy(spark):
    random = np.random.default_rng(0)

    def row(number):
        a, b, c, d, e, f, g = random.normal(size=7).tolist()
        return {
            "order_id": 2**62 + number if number % 9 else None,
            "line": number,
            "__index_level_0__": 3 * number % 7,
            "placed": datetime.date(2026, 1, 1 + number % 28),
            "note": f"call back about order {number}",
            "nothing": None,
            "tags": {"k": a},
            ODD_NAME: a if number % 5 else None,
            "price": Decimal(f"{20 + b:.2f}"),
            "small": round(10 * c),
            "paid": bool(number % 2),
            "array": [d, e] if number % 7 else None,
            "vector": Vectors.sparse(2, {1: f}) if number % 3 else Vectors.dense(g, f),
            "plan": [None, "basic", "basic", "plus"][number % 4],
        }

    rows = [row(number) for number in range(ROWS)]
    for number, (name, value) in enumerate(BROKEN.items()):
        rows[number][name] = value
    rows[6] |= dict.fromkeys([ODD_NAME, "price", "small", "paid", "array", "vector"])
    rows[7][ODD_NAME] = float("-inf")
    kinds = (
        "order_id long, line int, __index_level_0__ long, placed date, note string, nothing double, "
        "tags map<string, double>, odd float, price decimal(10, 2), small byte, "
        "paid boolean, array array<float>"
    )
    schema = (
        StructType(list(spark.createDataFrame([], kinds).schema))
        .add("vector", VectorUDT())
        .add("plan", "string")
    )
    return spark.createDataFrame([tuple(each.values()) for each in rows], schema).withColumnRenamed(
        "odd", ODD_NAME
    )


@pytest.fixture(scope="module")
def model(messy):
    return SDCOR(topReasons=3).fit(messy)


@pytest.fixture(scope="module")
def scored(messy, model):
    return model.transform(messy).localCheckpoint()


def test_columns_are_chosen_with_a_reason_for_each_that_is_left_out(model):
    measures = [ODD_NAME, "price", "small", "paid", "array", "vector"]
    assert model.summary.features == [*measures, "placed", "plan", "order_id", "line", "note", "tags"]
    assert model.summary.left_out == {"__index_level_0__": "a saved pandas index", "nothing": "empty"}


def test_every_input_column_comes_out_exactly_as_it_went_in(messy, scored):
    assert_df_equality(scored.drop("outlier_score", "is_outlier", "cluster", "outlier_reasons"), messy)


def test_a_broken_value_of_each_kind_is_flagged_with_itself_as_the_first_reason(scored):
    rows = scored.limit(8).collect()
    firsts = [row.outlier_reasons[0] for row in rows[:5]]
    assert [first.column for first in firsts] == [ODD_NAME, "price", "small", "array[1]", "plan"]
    assert [first.value for first in firsts] == [90, 999.99, 120, 50, None]
    assert firsts[1].expected == pytest.approx(20, abs=1)
    assert (firsts[4].category, firsts[4].expected_category) == ("unheard of", "basic")
    assert (rows[6].outlier_reasons[0].kind, rows[6].is_outlier, rows[6].cluster) == ("null", True, None)
    assert rows[7].outlier_reasons[0][:2] == (ODD_NAME, float("-inf"))
    assert scored.where("is_outlier").count() < 0.02 * ROWS


def test_a_category_is_judged_in_the_rows_own_cluster(spark):
    far = np.arange(3000) % 2
    rows = np.random.default_rng(0).normal(size=3000) + 40 * far
    table = spark.createDataFrame(
        list(zip(rows.tolist(), np.array(["sea", "air"])[far].tolist(), strict=True))
    )
    probes = spark.createDataFrame([(0.0, "sea"), (0.0, "air"), (40.0, "air"), (40.0, "rail"), (40.0, None)])
    flags = [row.is_outlier for row in SDCOR().fit(table).transform(probes).collect()]
    assert flags == [False, True, False, True, True]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["prise"], "no column 'prise'.*Did you mean 'price'"),
        (["nothing"], "'nothing' has no values"),
        (["wide"], "2,001 feature values a row, and the limit is 2,000"),
    ],
)
def test_a_named_column_that_cannot_serve_is_refused(messy, columns, message):
    with pytest.raises(InputError, match=message):
        SDCOR(inputCols=columns).fit(messy.withColumn("wide", F.array_repeat("price", 2001)))


def test_a_status_code_is_a_category_unless_it_is_named(spark):
    table = spark.range(1000).selectExpr("randn(1) ms", "if(id % 12 = 0, 404, 200) status_code")
    model = SDCOR().fit(table)
    probes = spark.createDataFrame([(0.0, 200), (0.0, 404), (0.0, 201)], table.columns)
    assert [row.is_outlier for row in model.transform(probes).collect()] == [False, False, True]
    assert not SDCOR(inputCols=table.columns).fit(table).fitted.layout.categorical


def test_a_day_whose_file_infers_other_types_scores_the_same(spark):
    columns = [
        "randn(1) a",
        "randn(2) b",
        "element_at(array('1', '2', 'x'), int(id % 3) + 1) kind",
        "id % 2 store",
    ]
    hashes = "decimal(xxhash64(id) % 1e9) + cast('18000000000000000000' as decimal(20, 0)) as hash"
    model = SDCOR(groupBy=["store"]).fit(spark.range(600).selectExpr(*columns, hashes))
    assert model.fitted.layout.texts == ("hash",)
    rows = spark.range(4)
    usual = rows.selectExpr("id a", "double(null) b", "'2' kind", "nullif(id, 3) store")
    inferred = rows.selectExpr("id a", "string(null) b", "2 kind", "double(nullif(id, 3)) store")
    assert_df_equality(*(model.transform(day).select("outlier_score") for day in (usual, inferred)))
    # The same numbers in other categories are another input, and a few rows are enough for an update.
    updated = model.update(usual).update(usual.withColumn("kind", F.lit("1")))
    assert len(updated.fitted.learnt + updated.fitted.held_back) == 3
