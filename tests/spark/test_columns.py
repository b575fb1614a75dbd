import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from chispa import assert_df_equality
from numpy.testing import assert_array_equal
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sdcor_spark import SDCOR, InputError
from sdcor_spark.columns import unfit as unfit
from sdcor_spark.columns.choosing import with_new_levels
from sdcor_spark.columns.features import Categorical, Features, Numeric
from sdcor_spark.columns.group_keys import group_keys, key_values
from sdcor_spark.columns.text import CodedText

ROWS = 1500
RANDOM = np.random.default_rng(0)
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
    assert model.summary.features == [ODD_NAME, "price", "small", "paid", "array", "vector", "placed", "plan"]
    assert model.summary.left_out == {
        "order_id": "an identifier",
        "line": "a row counter",
        "__index_level_0__": "a saved pandas index",
        "note": "free text",
        "nothing": "empty",
        "tags": "of type map",
    }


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
        (["placed"], "'placed' is a date or time"),
        (["nothing"], "'nothing' has no values"),
        (["price", "note"], "1,500 categories, and the limit is 1,000"),
        (["price", "quoted"], "'quoted' is numbers written with units"),
        (["plan"], "no numeric column"),
        (["wide"], "2,001 feature values a row, and the limit is 2,000"),
        (["ragged"], "'ragged' has a row of 1 values, where others have 2"),
    ],
)
def test_a_named_column_that_cannot_serve_is_refused(messy, columns, message):
    more = {"wide": F.array_repeat("price", 2001), "ragged": F.array_repeat("price", F.col("line") % 2 + 1)}
    more["quoted"] = F.concat((F.col("line") / 8).cast("string"), F.lit(" kg"))
    with pytest.raises(InputError, match=message):
        SDCOR(inputCols=columns).fit(messy.withColumns(more))


@pytest.mark.parametrize(
    ("name", "values", "why"),
    [
        ("customerID", RANDOM.integers(50, size=ROWS), unfit.IDENTIFIER),
        ("account_no", RANDOM.normal(1e8, 1e7, ROWS).astype(int), unfit.IDENTIFIER),
        ("x", RANDOM.integers(-(2**63), 2**63, ROWS), unfit.IDENTIFIER),
        ("x", RANDOM.choice(10**9, ROWS, replace=False), unfit.IDENTIFIER),
        ("x", np.arange(ROWS) % 500 + (np.arange(ROWS) // 500 << 33), unfit.IDENTIFIER),
        ("x", RANDOM.permutation(ROWS) + 7.0, unfit.COUNTER),
        ("x", np.arange(ROWS) * 10, unfit.COUNTER),
        ("created_at", 1.7e9 + RANDOM.random(ROWS) * 1e6, unfit.DATE),
        ("ship_date", 20260101 + RANDOM.integers(28, size=ROWS), unfit.DATE),
        ("year", np.full(ROWS, 2026), unfit.DATE),
        ("snapshot_of", np.full(ROWS, 20260301), unfit.DATE),
        ("period", 202601 + RANDOM.integers(12, size=ROWS), unfit.DATE),
        ("created", 1.7e9 + RANDOM.integers(9999, size=ROWS), unfit.DATE),
        ("order_year", 2020 + RANDOM.integers(5, size=ROWS), unfit.DATE),
        ("InvoiceNo", 536365 + np.arange(ROWS) // 3, unfit.IDENTIFIER),
        *(
            (name, RANDOM.integers(500, size=ROWS), unfit.IDENTIFIER)
            for name in ["CUSTOMERID", "orderno", "sku"]
        ),
        *((name, 1.7e12 + RANDOM.integers(9999, size=ROWS), unfit.DATE) for name in ["ts_utc", "createdon"]),
        (
            "last_login",
            RANDOM.integers(2, size=ROWS) * (1.7e9 + RANDOM.integers(9999, size=ROWS)),
            unfit.DATE,
        ),
        ("order_date", 45_700 + RANDOM.random(ROWS) * 30, unfit.DATE),
        ("label", RANDOM.integers(2, size=ROWS), unfit.LABEL),
        ("elapsed_time_ns", RANDOM.normal(1e9, 1e8, ROWS).astype(int), None),
        ("visits_last_week", RANDOM.integers(20, size=ROWS), None),
        ("has_phone", RANDOM.integers(2, size=ROWS), None),
        ("hours_per_week", RANDOM.integers(50, size=ROWS), None),
        ("salary", RANDOM.normal(202_000, 300, ROWS).astype(int), None),
        ("cents", np.sort(RANDOM.lognormal(18, 1, ROWS).astype(int)), None),
        ("bytes", RANDOM.normal(1e9, 1e8, ROWS).astype(int), None),
        ("response_time", RANDOM.integers(900, size=ROWS), None),
        ("paid", RANDOM.integers(2, size=ROWS), None),
        ("mach_number", RANDOM.random(ROWS), None),
        ("constant", np.ones(ROWS), None),
    ],
)
def test_keys_counters_and_times_are_told_from_measurements(name, values, why):
    assert unfit.unfit_numbers(name, values.astype(float), ROWS, values.dtype.kind == "i") == why


@pytest.mark.parametrize(
    ("values", "why"),
    [
        *(
            ([text], unfit.DATE)
            for text in ["2026-01-31", "31.01.2026", "1/31/26", "31 Jan 2026", "Jan 31, 2026"]
        ),
        ([f"a{number:x}" for number in range(ROWS)], unfit.IDENTIFIER),
        *(([text], unfit.DATE) for text in ["20260301", "2026030112", "orders_20260301.csv", "2026-W09"]),
        *(([text], unfit.DATE) for text in ["March", "Mar-26", "TUE", "Q1 2026"]),
        *(
            ([form.format(1000 + number / 7) for number in range(ROWS)], unfit.NUMBERS_AS_TEXT)
            for form in ["{:.2f}", "${:,.2f}", "{:.1f} kg"]
        ),
        ([" ", ""], unfit.EMPTY),
        (["a long remark " * 9], unfit.FREE_TEXT),
        (["North East", "South", "10-20"], None),
    ],
)
def test_dates_keys_and_remarks_are_told_from_categories(values, why):
    assert unfit.unfit_text("x", pa.array(np.resize(values, ROWS))) == why


def test_another_unicode_form_makes_no_other_category():
    known = Categorical("city", ("Zürich", "Oslo"))
    assert known.codes(CodedText.of(pa.array(["Zu\u0308rich", "Ｏｓｌｏ", "Zurich"]))).tolist() == [1, 2, 0]


def test_another_spelling_makes_no_other_category():
    known = with_new_levels(
        Categorical("c", ("200",)), pa.array(["paid ", "Paid", "Paid", "", "200.0", None])
    )
    assert known.levels == ("200", "Paid")
    assert_array_equal(
        known.codes(CodedText.of(pa.array([" PAID", "200.0", "open", " ", None]))), [2, 1, 0, np.nan, np.nan]
    )
    assert_array_equal(Categorical("c", ("No", "Yes")).codes(pa.array([True, False, None])), [2, 1, np.nan])


def test_a_status_code_is_a_category_unless_it_is_named(spark):
    table = spark.range(1000).selectExpr("randn(1) ms", "if(id % 12 = 0, 404, 200) status_code")
    model = SDCOR().fit(table)
    probes = spark.createDataFrame([(0.0, 200), (0.0, 404), (0.0, 201)], table.columns)
    assert [row.is_outlier for row in model.transform(probes).collect()] == [False, False, True]
    assert not SDCOR(inputCols=table.columns).fit(table).fitted.layout.categorical


def test_a_sliced_batch_of_mixed_types_becomes_one_matrix():
    batch = pa.RecordBatch.from_pydict(
        {
            "n": pa.array([9, 2**60 + 1, None]),
            "a": pa.array([[9, 9], [1, None], None], pa.list_(pa.int8())),
            "c": pa.array(["b", "new", None]).dictionary_encode(),
        }
    )
    layout = Features((Numeric("n"), Numeric("a", 2)), (Categorical("c", ("a", "b")),))
    assert_array_equal(layout.matrix(batch)[0], [9, 9, 9, 2])
    assert_array_equal(layout.matrix(batch.slice(1)), [[2**60, 1, np.nan, 0], [np.nan] * 4])


def test_group_keys_keep_every_value_apart():
    pairs = [
        (2**62, None),
        (2**62 + 1, None),
        (None, ""),
        (None, None),
        (1, "\x00"),
        (1, None),
        (1, "a\x1fb"),
        (2**62, None),
    ]
    batch = pa.RecordBatch.from_pydict(dict(zip("ab", map(pa.array, zip(*pairs, strict=True)), strict=True)))
    keys, place = group_keys(batch, ["a", "b"])
    assert len(set(keys)) == 7
    assert [key_values(keys[each]) for each in place] == [[a and str(a), b] for a, b in pairs]


def test_an_odd_length_is_a_gap_only_in_an_array_that_nobody_asked_for():
    batch = pa.RecordBatch.from_pydict({"a": [[1.0], [2.0, 3.0], [4.0]]})
    assert_array_equal(Features((Numeric("a", 1, lenient=True),)).matrix(batch), [[1], [np.nan], [4]])
    with pytest.raises(InputError, match="a row of 2 values"):
        Features((Numeric("a", 1),)).matrix(batch)


def test_a_day_whose_file_infers_other_types_scores_the_same(spark):
    columns = [
        "randn(1) a",
        "randn(2) b",
        "element_at(array('1', '2', 'x'), int(id % 3) + 1) kind",
        "id % 2 store",
    ]
    hashes = "decimal(xxhash64(id) % 1e9) + cast('18000000000000000000' as decimal(20, 0)) as hash"
    model = SDCOR(groupBy=["store"]).fit(spark.range(600).selectExpr(*columns, hashes))
    assert model.summary.left_out["hash"] == unfit.IDENTIFIER
    rows = spark.range(4)
    usual = rows.selectExpr("id a", "double(null) b", "'2' kind", "nullif(id, 3) store")
    inferred = rows.selectExpr("id a", "string(null) b", "2 kind", "double(nullif(id, 3)) store")
    assert_df_equality(*(model.transform(day).select("outlier_score") for day in (usual, inferred)))
    # The same numbers in other categories are another input, and a few rows are enough for an update.
    updated = model.update(usual).update(usual.withColumn("kind", F.lit("1")))
    assert len(updated.fitted.learnt + updated.fitted.held_back) == 3
