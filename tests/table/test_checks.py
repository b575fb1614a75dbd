import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sdcor_spark.checks.ranges import Ranges
from sdcor_spark.columns.cells import Cells
from sdcor_spark.errors import InputError
from sdcor_spark.local import LocalSDCOR, load_model
from sdcor_spark.report import words
from tests.table.shop import fitted, orders

# A column, its broken value, the kind of its first reason, and how that reads.
FAULTS = [
    ("price", np.nan, "null", "price is missing; it almost never is"),
    ("country", None, "null", "country is missing"),
    ("ship_date", pd.NaT, "null", "ship_date is missing"),
    ("price", -20.0, "negative", "price is negative (-20); it almost never is"),
    ("price", 2_000.0, "high", "price is 2000; rows like it have about"),
    ("price", 0.2, "low", "price is 0.2"),
    ("weight", 5.0, "low", "weight is 5"),
    ("country", "Germny", "misspelt", "looks like a slip for 'Germany'"),
    ("country", "???", "rare", "country is '???'"),
    ("order_date", pd.Timestamp("1970-01-01"), "date", "it is 1970-01-01"),
    ("ship_date", pd.Timestamp("2099-12-31"), "date", "it is 2099-12-31"),
    ("ship_date", pd.Timestamp("2025-12-25"), "order", "ship_date is before order_date"),
    ("ship_date", pd.Timestamp("2026-12-01"), "interval", "ship_date is unusually long after order_date"),
]


@pytest.fixture(scope="module")
def broken():
    table = orders()
    for row, (column, value, *_) in enumerate(FAULTS):
        table.loc[row, column] = value
    table.loc[100, ["country", "currency"]] = "Germany", "SEK"
    table.loc[101, ["items", "price", "total"]] = 2, 15.0, 120.0
    return table


@pytest.fixture(scope="module")
def model(broken):
    return fitted(broken)


@pytest.fixture(scope="module")
def scored(broken, model):
    return model.transform(broken)


@pytest.mark.parametrize("row", range(len(FAULTS)))
def test_a_broken_cell_is_the_first_reason_and_says_what_is_wrong(scored, row):
    column, _, kind, sentence = FAULTS[row]
    first = scored.outlier_reasons[row][0]
    assert (first["column"], first["kind"]) == (column, kind)
    assert sentence in words.reason(first)


def test_values_that_are_each_common_and_never_meet_blame_both(scored):
    assert {each["column"] for each in scored.outlier_reasons[100]} == {"country", "currency"}
    assert {each["kind"] for each in scored.outlier_reasons[100]} == {"pair", "dependency"}


def test_a_total_that_is_ordinary_but_not_for_its_row_is_flagged(scored):
    first = scored.outlier_reasons[101][0]
    assert first["kind"] == "relation"
    assert first["column"] in ("items", "price", "total")


def test_the_untouched_rows_are_left_alone(scored):
    assert scored.is_outlier[102:].mean() <= 0.001


def test_an_expected_value_is_one_that_the_column_could_hold(scored):
    reasons = pd.DataFrame([each for found in scored.outlier_reasons.dropna() for each in found])
    assert (reasons.expected.dropna() > 0).all()
    assert (reasons.query("column == 'items'").expected % 1 == 0).all()


def test_the_threshold_is_the_same_in_every_table(model):
    assert model.fitted.model.threshold == fitted(orders(500, 1)[["weight"]]).fitted.model.threshold == 5


def test_a_saved_model_keeps_every_check(broken, model, scored, tmp_path):
    model.save(str(tmp_path / "model"))
    again = load_model(tmp_path / "model").transform(broken)
    pd.testing.assert_series_equal(again.outlier_score, scored.outlier_score)


def test_a_time_that_advances_and_a_number_that_counts_upward_are_normal_next_year():
    def with_counters(table):
        hours = (table.order_date - pd.Timestamp("2024-01-01")).dt.total_seconds() / 3600
        return table.assign(meter=hours * 1.5, month=table.order_date.dt.month, year=table.order_date.dt.year)

    model = fitted(with_counters(orders(start="2025-01-01", days=30)))
    later = with_counters(orders(2_000, 1, "2026-06-01"))
    later.loc[0, "meter"] = -3.0
    flagged = model.transform(later).is_outlier
    assert flagged[0]
    assert flagged[1:].mean() <= 0.002


def test_a_sorted_measurement_is_no_counter():
    assert "price" in [each.column for each in fitted(orders().sort_values("price")).fitted.layout.numeric]


@pytest.mark.parametrize("share", [0.01, 0.3])
def test_a_null_or_a_negative_value_that_is_common_is_normal(share):
    table = orders()
    table.loc[: int(share * len(table)), "weight"] = np.nan
    table.loc[int((1 - share) * len(table)) :, ["price", "total"]] *= -1
    assert fitted(table).transform(table).is_outlier.mean() <= 0.002


def test_the_cold_end_of_a_temperature_is_not_called_negative():
    table = pd.DataFrame({"celsius": np.random.default_rng(0).normal(12, 4, 8_000)})
    assert (table.celsius < 0).any()
    assert not fitted(table).transform(table).is_outlier[table.celsius < 0].any()


def test_the_whole_table_tells_a_small_country_from_a_slip():
    table = orders(400_000)[["weight", "country"]]
    small = [f"Island {letter}" for letter in "ABCDEFGHIJKL"]
    sizes = [3, 3, 4, 5, 6, 8, 12, 20, 50, 150, 600, 3000]
    table.loc[: sum(sizes) - 1, "country"] = np.repeat([name[:-1] + name[-1] * 3 for name in small], sizes)
    table.loc[399_990:, "country"] = "Swedn"
    flagged = fitted(table).transform(table).is_outlier
    assert flagged[399_990:].all()
    assert flagged[: sum(sizes)].sum() <= 1


def test_an_accepted_finding_is_quiet_and_hides_no_other_fault(broken, model):
    rows = broken[3:4].loc[[3, 3]].reset_index(drop=True)
    rows.loc[1, "weight"] = 50_000
    quiet = type(model)(model.fitted.accepting("negative:price"), model.params)
    scored = quiet.transform(rows)
    assert scored.is_outlier.tolist() == [False, True]
    assert scored.outlier_reasons[1][0]["column"] == "weight"
    with pytest.raises(InputError, match="not the id of a finding"):
        model.fitted.accepting("negative:prise")


def test_excluded_columns_are_left_out_and_a_key_may_not_be_null():
    table = orders(2_000).assign(reference=[f"R{number}" for number in range(2_000)])
    table.loc[0, "reference"], table.loc[1, "weight"] = None, 1e6
    model = fitted(table, exclude=["weight"], key=["reference"])
    scored = model.transform(table)
    assert model.summary.left_out["weight"] == "excluded"
    assert scored.is_outlier[:2].tolist() == [True, False]


@pytest.mark.parametrize("name", ["NO2", "hours_week", "calls_month", "minutes_on_phone", "id_checks_failed"])
def test_a_name_alone_drops_no_measurement(name):
    table = orders(2_000).assign(**{name: np.random.default_rng(0).poisson(4, 2_000)})
    assert name in [each.column for each in fitted(table).fitted.layout.numeric]


def test_the_smallest_values_of_a_count_are_not_far_below_it():
    random = np.random.default_rng(2021)
    means = random.choice([12, 34, 60], 50_000, p=[0.5, 0.3, 0.2])
    table = pd.DataFrame({"items": random.normal(means, np.sqrt(means * 0.75)).round().clip(1)})
    assert (table["items"] == 1).any()
    assert not fitted(table).transform(table).is_outlier[table["items"] == 1].any()


def test_a_few_rows_with_gaps_score_in_a_large_batch_as_they_do_alone():
    random = np.random.default_rng(0)
    rows = random.normal(size=(30_000, 3)) @ random.normal(size=(3, 3))
    rows[random.random(rows.shape) < 0.01], rows[7], rows[8, :2] = np.nan, np.nan, (np.inf, np.nan)
    detector, chosen = LocalSDCOR().fit(rows), np.isnan(rows).any(axis=1)
    np.testing.assert_allclose(detector.score_samples(rows)[chosen], detector.score_samples(rows[chosen]))


def test_each_fault_is_blamed_on_its_own_column_in_a_batch_of_any_size(broken, model):
    many = pd.concat([broken] * (1 + 70_000 // len(broken)), ignore_index=True)
    cells = Cells.of(model.fitted.layout, pa.Table.from_pandas(many))
    ranges = model.fitted.model.checks.find(Ranges)

    def among_first(cells):
        found = ((each.problem.kind, each.column, each.rows) for each in ranges.failures(cells))
        return {(kind, column, row) for kind, column, rows in found for row in rows[rows < 100]}

    assert len({column for _, column, _ in among_first(cells)}) > 2
    assert among_first(cells) == among_first(cells[:100]) == among_first(cells[:30_000])
