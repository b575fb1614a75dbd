"""What every method in the registry must do with no settings."""

import pickle
from functools import cache

import numpy as np
import pytest

from benchmarks.method_tables import fit
from sdcor_spark.methods import METHODS, method_named
from tests.methods.saving import reloaded

ROWS = 1_500

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


def normal(rows=ROWS, width=3, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, width))


def two_clusters(rows=ROWS, width=6, seed=0):
    table = normal(rows, width, seed)
    table[1::3] += 10
    return table


def constant_column():
    table = np.c_[normal(), np.full(ROWS, 7.0)]
    table[0] = [0, 0, 0, 8]
    return table


def sum_of_two_columns():
    table = normal(width=2) @ [[1, 0, 1], [0, 1, 1]]
    table[0] = [2, 2, -4]  # each value is ordinary
    return table


def huge_beside_tiny():
    table = normal() * [1, 1e-6, 1] + [1e9, 0, 0]
    table[0, 1] = 2e-5
    return table


def mostly_zeros():
    table = normal() + 5
    table[: int(0.7 * ROWS)] = 0
    table[0] = [30, -20, 5]
    return table


def five_rows_repeated():
    table = np.tile(normal(5), (ROWS // 5, 1))
    table[0] = table[:5].mean(axis=0)
    return table


def one_row_repeated():
    table = np.ones((ROWS, 6))
    table[0, 2] = 2
    return table


def fifty_rows():
    table = normal(50)
    table[0] = [12, -12, 12]
    return table


def one_column():
    table = normal(width=1)
    table[0] = 15
    return table


def one_absurd_value():
    table = two_clusters()
    table[0, 3] = 1e300
    return table


AWKWARD = [
    constant_column,
    sum_of_two_columns,
    huge_beside_tiny,
    mostly_zeros,
    five_rows_repeated,
    one_row_repeated,
    fifty_rows,
    one_column,
    one_absurd_value,
]


def with_gaps(table, share=0.1):
    return np.where(np.random.default_rng(1).random(table.shape) < share, np.nan, table)


@cache
def plain_model(method):
    return fit(method, two_clusters())


def assert_same(verdicts, expected, chosen=slice(None), tolerance=0.0):
    np.testing.assert_allclose(verdicts.score, expected.score[chosen], rtol=tolerance, atol=tolerance)
    np.testing.assert_array_equal(verdicts.flagged, expected.flagged[chosen])
    np.testing.assert_array_equal(verdicts.cluster, expected.cluster[chosen])
    for name, values in expected.extras.items():
        np.testing.assert_array_equal(verdicts.extras[name], values[chosen])


@pytest.mark.parametrize("make", AWKWARD)
def test_the_planted_row_of_an_awkward_table_is_top_and_flagged(method, make):
    table = make()
    verdicts = fit(method, table).score(table)
    assert np.isfinite(verdicts.score).all()
    assert verdicts.score[0] > verdicts.score[1:].max()
    assert verdicts.flagged[0]
    assert verdicts.flagged[1:].sum() <= max(2, 0.03 * len(table))


@pytest.mark.parametrize(
    "table", [normal(20, 60), normal(10, 2), np.ones((40, 5))], ids=["wide", "ten", "same"]
)
def test_a_degenerate_table_gives_finite_scores_and_few_flags(method, table):
    verdicts = fit(method, table).score(table)
    assert np.isfinite(verdicts.score).all()
    assert verdicts.flagged.sum() <= 2


def test_a_tight_majority_does_not_put_the_threshold_beyond_every_row(method):
    table = normal(width=2)
    table[::5], table[0] = 5_000 + 1_000 * table[::5], 100_000
    flagged = fit(method, table).score(table).flagged
    assert flagged[0]
    assert flagged.mean() < 0.03


def test_clean_rows_are_seldom_flagged_whether_or_not_they_were_in_the_sample(method):
    seen, unseen = (plain_model(method).score(two_clusters(seed=seed)) for seed in (0, 1))
    assert max(seen.flagged.mean(), unseen.flagged.mean()) < 0.02
    assert seen.score.mean() == pytest.approx(unseen.score.mean(), rel=0.04)


@pytest.mark.parametrize("width", [3, 6])
def test_a_gap_makes_no_outlier_and_hides_none(method, width):
    table = two_clusters(width=width)
    table[::5, 1] = np.nan
    table[0, 2] = -15
    verdicts = fit(method, table).score(table)
    assert verdicts.flagged[0]
    assert verdicts.flagged[5::5].mean() < 0.01


def test_a_value_in_a_mostly_empty_column_makes_no_outlier(method):
    table = normal()
    table[150:, 0] = np.nan
    assert fit(method, table).score(normal(seed=1)).flagged.mean() < 0.05


def test_it_learns_when_no_row_is_whole(method):
    table = two_clusters()
    table[np.arange(ROWS), np.random.default_rng(0).integers(1, 6, ROWS)] = np.nan
    table[0, 0] = -20
    verdicts = fit(method, table).score(table)
    assert verdicts.score.argmax() == 0
    assert verdicts.flagged[0]
    assert verdicts.flagged.mean() < 0.02


def test_an_infinite_value_is_flagged_and_an_empty_row_has_no_distance(method):
    table = two_clusters()
    table[0, 0], table[1, :2], table[2] = np.inf, [-np.inf, np.nan], np.nan
    verdicts = fit(method, table).score(table)
    checked = method == "sdcor"  # which flags nulls where they are rare
    assert verdicts.flagged[:3].tolist() == [True, True, checked]
    assert np.isnan(verdicts.score).nonzero()[0].tolist() == ([] if checked else [2])
    assert not np.isinf(verdicts.score).any()
    assert verdicts.flagged.mean() < 0.02


@pytest.mark.parametrize("decimals", [0, 12], ids=["tied", "untied"])
@pytest.mark.parametrize("width", [3, 6])
def test_a_row_gets_the_same_verdict_alone_as_in_a_batch(method, width, decimals):
    table = with_gaps(two_clusters(600, width).round(decimals))
    model = fit(method, table[:500])
    together = model.score(table)
    for row in range(0, len(table), 13):
        assert_same(model.score(table[row : row + 1]), together, [row], tolerance=1e-7)


def test_an_empty_batch_gives_an_empty_result(method):
    assert plain_model(method).score(np.empty((0, 6))).score.shape == (0,)


def test_it_scores_the_same_after_saving_after_shipping_and_after_a_rerun(method):
    model, table = plain_model(method), with_gaps(1.2 * two_clusters(300, seed=2))
    expected = model.score(table)
    assert_same(reloaded(model).score(table), expected, tolerance=1e-12)
    assert_same(pickle.loads(pickle.dumps(model.for_scoring())).score(table), expected, tolerance=1e-12)
    assert_same(fit(method, two_clusters()).score(table), expected, tolerance=1e-12)


def test_clusters_are_numbered_from_zero_and_never_span_two_blobs(method):
    model = plain_model(method)
    cluster = model.score(two_clusters()).cluster
    assert set(cluster) - {-1} == set(range(model.detector.clusters))
    assert set(cluster[1::3]) & set(cluster[::3]) <= {-1}


def test_contamination_flags_that_share(method):
    table = two_clusters()
    assert fit(method, table, contamination=0.05).score(table).flagged.mean() == pytest.approx(
        0.05, abs=0.002
    )


def test_the_chosen_settings_can_be_given_back(method):
    chosen = plain_model(method).detector.chosen_settings()
    assert fit(method, two_clusters(), **chosen).detector.chosen_settings() == chosen


def test_a_setting_has_one_type_in_every_method_and_each_method_knows_its_name():
    kinds = {}
    for name in METHODS:
        assert method_named(name).name == name
        for setting in method_named(name).settings_class.described():
            assert kinds.setdefault(setting.name, setting.kind) is setting.kind
