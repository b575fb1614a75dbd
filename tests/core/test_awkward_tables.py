import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.tables import judged


def with_sum(parts):
    return np.column_stack([parts, parts[:, 0] + parts[:, 1]])


def mostly_zero(random, rows):
    return random.normal(size=(rows, 4)) * (random.random((rows, 1)) > 0.7)


def tight_pair(random, rows):
    return random.multivariate_normal([0, 0, 0], [[1, 0.99, 0], [0.99, 1, 0], [0, 0, 1]], rows)


# Each gives a table of so many rows, and the row to plant in it.
TABLES = {
    "plain": lambda random, rows: (random.normal(size=(rows, 4)), [9, 0, 0, 0]),
    "a constant": lambda random, rows: (random.normal(7, [0, 1, 1], (rows, 3)), [7.001, 7, 7]),
    "a sum": lambda random, rows: (with_sum(random.normal(size=(rows, 3))), [0, 0, 0, 0.02]),
    "a skewed sum": lambda random, rows: (with_sum(random.lognormal(size=(rows, 3))), [1, 1, 1, 2.02]),
    "a sum of counts": lambda random, rows: (with_sum(random.poisson(3, (rows, 3))), [3, 3, 3, 7]),
    "a sum with a mostly zero part": lambda random, rows: (
        with_sum(random.lognormal(3, 0.5, (rows, 2)) * (random.random((rows, 2)) < [1, 0.2])),
        [20, 0, 21],
    ),
    "1e9 beside 1e-6": lambda random, rows: (random.normal([1e9, 0], [1, 1e-6], (rows, 2)), [1e9, 1e-5]),
    "70% zero rows": lambda random, rows: (mostly_zero(random, rows), [9, -9, 0, 0]),
    "five rows repeated": lambda random, rows: (np.resize(random.normal(size=(5, 3)), (rows, 3)), [0, 0, 0]),
    "a correlation of 0.99": lambda random, rows: (tight_pair(random, rows), [1, -1, 0]),
}


def assert_found(table, planted):
    verdicts = judged(np.vstack([table, planted]))
    assert np.isfinite(verdicts.score).all()
    assert verdicts.score.argmax() == len(table)
    assert verdicts.flagged[-1]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("rows", [50, 1_000])
@pytest.mark.parametrize("name", TABLES)
def test_a_planted_row_scores_highest_and_is_flagged(name, rows, seed):
    if name == "a sum with a mostly zero part":
        rows *= 5  # for as many rows in which that part shows
    assert_found(*TABLES[name](np.random.default_rng(seed), rows))


@pytest.mark.parametrize("planted", [np.full(100, 3.0), 25 * np.eye(100)[0]])
def test_a_planted_row_is_found_among_fewer_rows_than_columns(planted):
    assert_found(np.random.default_rng(0).normal(size=(40, 100)), planted)


def test_rounding_in_a_constant_column_is_no_departure():
    table = np.random.default_rng(0).normal(0.3, [0, 1], (500, 2))
    table[0] = 0.1 + 0.2
    assert not judged(table).flagged[0]


@pytest.mark.parametrize("kind", ["counts", "a flag", "mostly zero"])
def test_a_discrete_column_neither_flags_its_usual_values_nor_hides_an_outlier(kind):
    random = np.random.default_rng(0)
    table = random.normal(size=(3_000, 3))
    table[:, 0] = {
        "counts": random.poisson(1, 3_000),
        "a flag": random.random(3_000) < 0.05,
        "mostly zero": random.lognormal(3, 0.5, 3_000) * (random.random(3_000) < 0.3),
    }[kind]
    table[:10, 1] = 8
    flagged = judged(table).flagged
    assert flagged[:10].all()
    assert flagged[10:].mean() < 0.01


def test_a_rare_flag_among_many_columns_is_seldom_enough_to_flag_a_row():
    random = np.random.default_rng(0)
    table = np.column_stack([random.random(10_000) < 0.01, random.normal(size=(10_000, 30))])
    assert judged(table).flagged[table[:, 0] == 1].mean() < 0.2


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.integers(0, 2**32), st.integers(12, 80), st.integers(1, 20), st.booleans())
def test_any_mix_of_awkward_columns_gives_finite_scores(seed, rows, width, standardize):
    random = np.random.default_rng(seed)
    kinds = [
        lambda: random.normal(size=rows),
        lambda: np.zeros(rows),
        lambda: random.poisson(0.3, rows),
        lambda: random.standard_cauchy(rows) ** 3,
        lambda: np.where(random.random(rows) < 0.5, np.nan, 1.0),
    ]
    columns = [kinds[random.integers(len(kinds))]() * 10.0 ** random.integers(-12, 12) for _ in range(width)]
    table = np.column_stack([*columns, random.integers(2, size=rows)])
    assert np.isfinite(judged(table, standardize=standardize).score).all()
