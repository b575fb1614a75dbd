from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from sdcor_spark.columns.choosing import layout_of, with_new_levels
from sdcor_spark.columns.features import Categorical, Features, Numeric
from sdcor_spark.columns.group_keys import group_keys, key_values
from sdcor_spark.columns.text import CodedText

ROWS = 1500
RANDOM = np.random.default_rng(0)
MEASURE, CATEGORY, TEXT = {"numeric"}, {"categorical"}, {"texts"}
# Tomorrow's value must pass, and it does in either.
TIME = {"checked", "texts"}


def read_as(name, values):
    table = pa.table({name: values})
    layout, left_out = layout_of(list(table.schema), table, named=False, with_checks=True)
    parts = (part for part in ("numeric", "checked", "categorical", "texts") if getattr(layout, part))
    return left_out.get(name) or next(parts)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("customerID", RANDOM.integers(50, size=ROWS), TEXT),
        ("account_no", RANDOM.normal(1e8, 1e7, ROWS).astype(int), TEXT),
        ("x", RANDOM.integers(-(2**63), 2**63, ROWS), TEXT),
        ("x", RANDOM.choice(10**9, ROWS, replace=False), TEXT),
        ("x", np.arange(ROWS) % 500 + (np.arange(ROWS) // 500 << 33), TEXT),
        ("x", RANDOM.choice(10**10, ROWS * 30, replace=False), TEXT),  # a sample of a vast table's counter
        ("x", pa.array([Decimal(10**24 + 7 * row**2) for row in range(ROWS)], pa.decimal128(38, 0)), TEXT),
        ("x", RANDOM.permutation(ROWS) + 7.0, TEXT),
        ("x", np.arange(ROWS) * 10, TEXT),
        ("created_at", 1.7e9 + RANDOM.random(ROWS) * 1e6, TIME),
        ("ship_date", 20260101 + RANDOM.integers(28, size=ROWS), TIME),
        ("year", np.full(ROWS, 2026), TIME),
        ("snapshot_of", np.full(ROWS, 20260301), TIME),
        ("period", 202601 + RANDOM.integers(12, size=ROWS), TIME),
        ("created", 1.7e9 + RANDOM.integers(9999, size=ROWS), TIME),
        ("order_year", 2020 + RANDOM.integers(5, size=ROWS), TIME),
        ("InvoiceNo", 536365 + np.arange(ROWS) // 3, TEXT),
        *((name, RANDOM.integers(500, size=ROWS), TEXT) for name in ["CUSTOMERID", "orderno", "sku"]),
        *((name, 1.7e12 + RANDOM.integers(9999, size=ROWS), TIME) for name in ["ts_utc", "createdon"]),
        (
            "last_login",
            RANDOM.integers(2, size=ROWS) * (1.7e9 + RANDOM.integers(9999, size=ROWS)),
            TIME,
        ),
        ("order_date", 45_700 + RANDOM.random(ROWS) * 30, TIME),
        ("label", RANDOM.integers(2, size=ROWS), {"a label"}),
        ("elapsed_time_ns", RANDOM.normal(1e9, 1e8, ROWS).astype(int), MEASURE),
        ("visits_last_week", RANDOM.integers(20, size=ROWS), MEASURE),
        ("has_phone", RANDOM.integers(2, size=ROWS), MEASURE),
        ("hours_per_week", RANDOM.integers(50, size=ROWS), MEASURE),
        ("salary", RANDOM.normal(202_000, 300, ROWS).astype(int), MEASURE),
        ("cents", np.sort(RANDOM.lognormal(18, 1, ROWS).astype(int)), MEASURE),
        ("bytes", RANDOM.normal(1e9, 1e8, ROWS).astype(int), MEASURE),
        ("response_time", RANDOM.integers(900, size=ROWS), MEASURE),
        ("paid", RANDOM.integers(2, size=ROWS), MEASURE),
        ("mach_number", RANDOM.random(ROWS), MEASURE),
        ("constant", np.ones(ROWS), MEASURE),
    ],
)
def test_keys_counters_and_times_are_told_from_measurements(name, values, expected):
    assert read_as(name, values) in expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        *(([text], TIME) for text in ["2026-01-31", "31.01.2026", "1/31/26", "31 Jan 2026", "Jan 31, 2026"]),
        ([f"a{number:x}" for number in range(ROWS)], TEXT),
        *(([text], TIME) for text in ["20260301", "2026030112", "orders_20260301.csv", "2026-W09"]),
        *(([text], TIME) for text in ["March", "Mar-26", "TUE", "Q1 2026"]),
        *(
            ([form.format(1000 + number / 7) for number in range(ROWS)], MEASURE)
            for form in ["{:.2f}", "${:,.2f}", "{:.1f} kg"]
        ),
        ([" ", ""], {"empty"}),
        (["a long remark " * 9], TEXT),
        (["North East", "South", "10-20"], CATEGORY),
    ],
)
def test_dates_keys_and_remarks_are_told_from_categories(values, expected):
    assert read_as("x", np.resize(values, ROWS)) in expected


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
    assert_array_equal(
        Categorical("c", ("No", "Yes")).codes(CodedText.of(pa.array(["true", "false", None]))), [2, 1, np.nan]
    )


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


def test_an_array_of_an_odd_length_is_a_gap():
    batch = pa.RecordBatch.from_pydict({"a": [[1.0], [2.0, 3.0], [4.0]]})
    assert_array_equal(Features((Numeric("a", 1),)).matrix(batch), [[1], [np.nan], [4]])
