from functools import reduce
from operator import add

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sdcor_spark.core.stats.moments import Moments


@given(seed=st.integers(0, 999), width=st.integers(1, 6), cuts=st.lists(st.integers(0, 80), max_size=8))
def test_merged_moments_equal_sequential_moments_equal_numpy(seed, width, cuts):
    rows = np.random.default_rng(seed).normal(5, 3, (80, width))
    parts = [Moments.of(part) for part in np.split(rows, sorted(cuts))]
    sequential = reduce(add, (Moments.of(row[None]) for row in rows))
    for moments in (sequential, reduce(add, parts), reduce(lambda later, first: first + later, parts[::-1])):
        assert moments.count == 80
        assert_allclose(moments.mean, rows.mean(axis=0))
        assert_allclose(moments.covariance, np.atleast_2d(np.cov(rows.T)), atol=1e-10)


def test_a_small_spread_survives_beside_a_large_mean():
    rows = 1e9 + np.random.default_rng(0).normal(0, 1e-2, (1000, 1))
    merged = reduce(add, map(Moments.of, np.split(rows, 10)))
    assert_allclose(merged.covariance[0, 0], np.var(rows - 1e9, ddof=1), rtol=1e-4)


def test_weighted_moments_are_those_of_repeated_rows():
    rows = np.random.default_rng(0).normal(size=(20, 3))
    assert_allclose(Moments.of(rows).weighted(3).covariance, np.cov(np.tile(rows, (3, 1)).T))
