import numpy as np
import pytest

from benchmarks.skewed import ROWS, TABLES, mostly_zero, orders, sizes
from sdcor_spark.local import LocalSDCOR
from tests.core.tables import judged


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", TABLES)
def test_a_skewed_table_has_few_flags_and_a_thousandfold_value_is_one(name, seed):
    table = TABLES[name](np.random.default_rng(seed))
    # One value in 8,000 of that Pareto tail is a thousand times its median.
    table[0, 0] = (100_000 if name == "Pareto sizes" else 1_000) * np.median(table[table[:, 0] != 0, 0])
    fitted = LocalSDCOR(random_state=seed).fit(table)
    assert np.mean(fitted.predict(table) == -1) < 0.007
    assert fitted.explain(table[:1])[0][0]["column"] == 0


@pytest.mark.parametrize("share", [0.001, 0.01])
def test_hundredfold_amounts_are_flagged_without_the_ordinary_large_ones(share):
    random = np.random.default_rng(0)
    table, planted = random.lognormal(3, 0.7, (ROWS, 3)), random.random(ROWS) < share
    table[planted, 0] = 100 * np.exp(3) * random.uniform(1, 3, planted.sum())
    flagged = judged(table).flagged
    assert flagged[planted].all()
    assert flagged[~planted].mean() < 0.005


@pytest.mark.parametrize("name", ["one amount", "durations", "orders"])
def test_a_long_tail_does_not_hide_an_outlier_in_another_column(name):
    random = np.random.default_rng(0)
    table = np.column_stack([TABLES[name](random), random.normal(size=ROWS)])
    table[:20, -1] = 8
    assert judged(table).flagged[:20].mean() >= 0.9


def test_a_total_that_is_off_is_flagged_however_large_the_order():
    table = orders(np.random.default_rng(0))
    broken = np.argsort(table[:, 0])[[100, ROWS // 2, -100]]
    totals = table[broken, -1]
    table[broken, -1] *= 1.1
    for reasons, total in zip(
        LocalSDCOR(top_reasons=6).fit(table).explain(table[broken]), totals, strict=True
    ):
        assert {each["column"]: each["expected"] for each in reasons}[5] == pytest.approx(total, rel=0.01)


def test_a_value_that_is_usual_for_its_column_but_not_for_its_row_is_flagged():
    table = sizes(np.random.default_rng(0))
    table[0] = [10, 10, 200, 10]
    assert np.mean(table[:, 2] > 200) > 0.01
    assert LocalSDCOR().fit(table).explain(table[:1])[0][0]["column"] == 2


def test_gaps_in_skewed_columns_add_no_flags():
    random = np.random.default_rng(0)
    table = sizes(random)
    table[:, :3][random.random((ROWS, 3)) < 0.2] = np.nan
    verdicts = judged(table)
    assert np.isfinite(verdicts.score).all()
    assert verdicts.flagged.mean() < 0.01


def test_each_cluster_has_its_own_tails():
    random = np.random.default_rng(0)
    amounts = np.append(random.lognormal(3, 1, ROWS), random.normal(20, 2, ROWS))
    table = np.column_stack([amounts, random.normal(np.repeat([0, 30], ROWS))])
    assert LocalSDCOR().fit(table).predict([[200, 0], [200, 30]]).tolist() == [1, -1]


@pytest.mark.parametrize("share", [0.01, 0.05, 0.1])
def test_many_outliers_in_one_column_are_not_taken_for_its_tail(share):
    random = np.random.default_rng(0)
    table, planted = random.normal(size=(ROWS, 3)), random.random(ROWS) < share
    table[planted, 0] = random.uniform(7, 25, planted.sum())
    assert judged(table).flagged[planted].mean() >= 0.99


@pytest.mark.parametrize("others", [0, 2, 12])
@pytest.mark.parametrize("share", [0.03, 0.15, 0.3])
@pytest.mark.parametrize("values", [[1, 2, 3], [1, 2, 3, 4, 5], [1, 2, 4, 6, 10], range(1, 21)])
def test_a_mostly_zero_count_has_few_flags_and_500_is_one(values, share, others):
    random = np.random.default_rng(0)
    counts = mostly_zero(random, random.choice(values, 2_000), share)
    table = np.column_stack([counts, random.normal(size=(2_000, others))])
    table[0, 0] = 500
    flagged = judged(table).flagged
    assert flagged[0]
    assert flagged.mean() < 0.005


@pytest.mark.parametrize(("usual", "share", "odd"), [(0.15, 0.003, 500), (0, 0.002, 3)])
def test_a_count_s_allowance_hides_neither_huge_values_nor_very_rare_ones(usual, share, odd):
    random = np.random.default_rng(0)
    counts, planted = mostly_zero(random, random.integers(1, 6, ROWS), usual), random.random(ROWS) < share
    counts[planted] = odd + random.integers(0, 3, planted.sum())
    assert judged(np.column_stack([counts, random.normal(size=(ROWS, 3))])).flagged[planted].all()
