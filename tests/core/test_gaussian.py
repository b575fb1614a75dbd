import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, mahalanobis
from sklearn.decomposition import PCA

from sdcor_spark.core.reasons import gaussian_blame
from sdcor_spark.core.sdcor.miniclusters import offer
from sdcor_spark.core.stats.gaps import filled_from_neighbours
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.nearest import nearest
from sdcor_spark.core.stats.quantiles import quantile

SHAPES = {"seed": st.integers(0, 999), "width": st.integers(2, 9), "count": st.integers(1, 6)}


def some_gaussians(random, width, count):
    roots = random.normal(size=(count, width, width)) * random.uniform(0.2, 3, (count, 1, 1))
    return [
        Gaussian.of(random.normal(0, 6, width), root @ root.T + 0.1 * np.eye(width), 0.0) for root in roots
    ]


def with_gaps(random, rows, share):
    missing = random.random(rows.shape) < share
    missing[np.arange(len(rows)), random.integers(rows.shape[1], size=len(rows))] = False
    return np.where(missing, np.nan, rows)


def marginal_distance(gaussian, row):
    seen = ~np.isnan(row)
    return mahalanobis(row[seen], gaussian.mean[seen], np.linalg.inv(gaussian.covariance[np.ix_(seen, seen)]))


@given(order=st.sampled_from("CF"), **SHAPES)
def test_the_distance_and_the_nearest_gaussian_equal_scipys(seed, width, count, order):
    random = np.random.default_rng(seed)
    gaussians, rows = some_gaussians(random, width, count), random.normal(0, 6, (60, width))
    expected = np.hstack(
        [cdist(rows, [g.mean], "mahalanobis", VI=np.linalg.inv(g.covariance)) for g in gaussians]
    )
    found = nearest(gaussians, np.array(rows, order=order))
    assert_allclose(found.distance, expected.min(axis=1))
    assert_array_equal(found.index, expected.argmin(axis=1))


@given(share=st.sampled_from([0.1, 0.5, 0.9]), **SHAPES)
def test_a_row_with_gaps_gets_its_marginal_distance_plus_one_for_each_gap(seed, width, count, share):
    random = np.random.default_rng(seed)
    gaussians = some_gaussians(random, width, count)
    rows = with_gaps(random, random.normal(0, 6, (30, width)), share)
    # Small systems are solved one way when there are few of them, and another when there are many.
    assert_allclose(
        nearest(gaussians, np.tile(rows, (400, 1))).distance[:30], nearest(gaussians, rows).distance
    )
    marginal = np.array([min(marginal_distance(each, row) for each in gaussians) for row in rows])
    assert_allclose(
        nearest(gaussians, rows).distance ** 2, marginal**2 + np.isnan(rows).sum(axis=1), rtol=1e-7
    )


@given(share=st.sampled_from([0, 0.3]), **SHAPES)
def test_expected_values_and_strengths_equal_a_regression_on_the_other_columns(seed, width, count, share):
    random = np.random.default_rng(seed)
    gaussians = some_gaussians(random, width, count)
    rows, cluster = with_gaps(random, random.normal(0, 6, (8, width)), share), random.integers(count, size=8)
    blame = gaussian_blame(gaussians, rows, cluster)
    assert not blame.strength[np.isnan(rows)].any()
    for row, column in np.argwhere(~np.isnan(rows)):
        mean, covariance = gaussians[cluster[row]].mean, gaussians[cluster[row]].covariance
        others = ~np.isnan(rows[row]) & (np.arange(width) != column)
        slopes = np.linalg.solve(covariance[np.ix_(others, others)], covariance[others, column])
        expected = mean[column] + slopes @ (rows[row, others] - mean[others])
        variance = covariance[column, column] - slopes @ covariance[others, column]
        assert_allclose(blame.expected[row, column], expected, atol=1e-7)
        assert_allclose(
            blame.strength[row, column], (rows[row, column] - expected) ** 2 / variance, 1e-6, 1e-9
        )


@given(**SHAPES)
def test_the_moments_of_the_taken_rows_equal_numpys_for_each_nearest_gaussian(seed, width, count):
    random = np.random.default_rng(seed)
    rows, gaussians = random.normal(0, 6, (200, width)), some_gaussians(random, width, count)
    found = nearest(gaussians, rows)
    by_gaussian, taken = offer(gaussians, np.median(found.distance) / np.sqrt(width), rows)
    assert taken.sum() == 100
    assert by_gaussian.keys() == set(found.index[taken])
    for number, moments in by_gaussian.items():
        own = rows[taken & (found.index == number)]
        assert moments.count == len(own)
        assert_allclose(moments.mean, own.mean(axis=0))
        assert_allclose(moments.scatter, np.cov(own.T, ddof=0) * len(own), atol=1e-8)


def test_the_distance_over_leading_components_equals_whitened_pca():
    rows = np.random.default_rng(0).normal(size=(500, 5)) * [9, 5, 3, 0.5, 0.1]
    gaussian = Gaussian.of(rows.mean(axis=0), np.cov(rows.T), 0.0, variance_ratio=0.95)
    whitened = PCA(0.95, whiten=True).fit_transform(rows)
    assert gaussian.components == whitened.shape[1] == 3
    assert_allclose(nearest([gaussian, gaussian], rows).distance, np.linalg.norm(whitened, axis=1), rtol=1e-6)


def test_moments_of_completed_rows_keep_the_spread_of_the_missing_values():
    random = np.random.default_rng(0)
    covariance = np.array([[4, 1, 0], [1, 2, 0.5], [0, 0.5, 1]])
    gaussian = Gaussian.of(np.zeros(3), covariance, 0.0)
    rows = with_gaps(random, random.multivariate_normal(np.zeros(3), covariance, 20_000), 0.5)
    assert_allclose(gaussian.moments(rows).covariance, covariance, atol=0.25)


def test_a_gap_is_filled_from_the_rows_own_cluster_and_not_from_between_clusters():
    random = np.random.default_rng(0)
    whole = random.normal(size=(400, 3)) + random.choice([0, 50], (400, 1))
    rows = with_gaps(random, whole, 0.3)
    assert np.abs(filled_from_neighbours(rows, rows) - whole).max() < 10


@pytest.mark.parametrize("count", [1, 2, 7, 500])
def test_a_quantile_is_numpys(count):
    values = np.random.default_rng(count).normal(size=count).round(1)
    for share in (0, 0.05, 0.5, 0.99, 1):
        assert quantile(values, share) == pytest.approx(np.quantile(values, share), abs=1e-12)


@pytest.mark.parametrize("width", [3, 32, 33, 200])
def test_a_gaussian_of_several_strips_measures_as_a_plain_solve_does(width):
    random = np.random.default_rng(width)
    rows = random.normal(size=(3 * width, width)) @ random.normal(size=(width, width))
    gaussian = Gaussian.of(np.zeros(width), np.cov(rows.T), 0.1)
    expected = (rows * np.linalg.solve(gaussian.covariance, rows.T).T).sum(axis=1)
    np.testing.assert_allclose(gaussian.squared_distances(rows), expected, rtol=1e-8)
