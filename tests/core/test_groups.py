import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark.columns.cells import Cells
from sdcor_spark.local import LocalSDCOR
from sdcor_spark.model.groups import group_model, members


def baseline(own, others):
    overall = LocalSDCOR().fit(np.concatenate([own, others])).model_
    return group_model(overall, None, Cells.of_numbers(own), len(own), 0.0)


@given(st.lists(st.integers(0, 300), max_size=50))
def test_members_gives_each_group_its_rows_in_order(groups):
    found = {group: rows.tolist() for group, rows in members(np.array(groups, int))}
    assert found == {group: [row for row, each in enumerate(groups) if each == group] for group in groups}


def test_a_group_that_never_fills_a_column_keeps_its_baseline_for_the_others():
    random = np.random.default_rng(0)
    model = baseline(
        random.normal([20, np.nan], [10, 1], (400, 2)), random.normal([100, 5], [10, 1], (800, 2))
    )
    assert model.score(np.array([[100, np.nan], [20, np.nan], [20, 5]])).flagged.tolist() == [
        True,
        False,
        False,
    ]


def test_a_rare_flag_that_a_group_has_not_seen_is_no_outlier_but_a_true_constant_is_kept():
    random = np.random.default_rng(0)
    own = np.column_stack([random.normal(size=60), np.zeros(60), np.full(60, 19.0)])
    others = np.column_stack(
        [random.normal(size=2000), random.random(2000) < 0.03, random.choice([7, 19], 2000)]
    )
    assert baseline(own, others).score(np.array([[0.0, 1, 19], [0, 0, 7]])).flagged.tolist() == [False, True]
