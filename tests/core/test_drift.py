import numpy as np
import pytest

from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Categorical, Features, Numeric
from sdcor_spark.local import LocalSDCOR
from sdcor_spark.table import drift

NAMES = ["a", "b", "kind"]
LAYOUT = Features((Numeric("a"), Numeric("b")), (Categorical("kind", ("x", "y")),))


def moved_columns(before, now):
    return drift.moved_columns(Cells(LAYOUT, before), Cells(LAYOUT, now))


def rows(seed, count=3000):
    random = np.random.default_rng(seed)
    return np.column_stack([random.normal(size=(count, 2)), random.integers(1, 3, count)])


@pytest.mark.parametrize("count", [20, 3000])
def test_nothing_moves_between_samples_of_one_table(count):
    assert not any(moved_columns(rows(0), rows(seed, count)) for seed in range(1, 30))


@pytest.mark.parametrize(
    ("column", "change", "measure"),
    [
        (1, lambda values: values + 1, "median"),
        (0, lambda values: values * 3, "percentile"),
        (0, lambda values: np.where(np.arange(len(values)) % 4, values, np.nan), "missing share"),
        (2, lambda values: np.where(values == 1, 0, values), "share of"),
    ],
)
def test_the_changed_column_alone_is_named_with_how_it_moved(column, change, measure):
    now = rows(1)
    now[:, column] = change(now[:, column])
    (moved,) = moved_columns(rows(0), now)
    assert moved["column"] == NAMES[column]
    assert measure in moved["measure"]


def test_clusters_that_change_in_size_are_named_with_their_shares():
    random = np.random.default_rng(0)
    before, now = (
        random.normal(size=(3000, 2)) + 30 * (random.random((3000, 1)) < share) for share in (0.5, 0.9)
    )
    moved = drift.moved_clusters(
        LocalSDCOR().fit(before).model_, Cells.of_numbers(before), Cells.of_numbers(now)
    )
    assert sorted(round(each["share_now"], 1) for each in moved) == [0.1, 0.9]
