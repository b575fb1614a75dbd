import numpy as np
import pytest
from scipy.stats import lognorm, norm

from sdcor_spark.checks.failures import THRESHOLD
from sdcor_spark.checks.log_scale import LogScale
from sdcor_spark.checks.tails import tail_of

SHARES = np.linspace(0, 1, 200_001)[1:-1]


@pytest.mark.parametrize("sigma", [0.5, 1, 1.5])
def test_a_log_normal_tail_ends_soon_after_its_own_far_quantile(sigma):
    tail = tail_of(lognorm.ppf(SHARES, sigma) - 1, len(SHARES), 1e-4)
    assert 1e-5 < lognorm.sf(tail.end + 1, sigma) <= 1e-4
    assert tail.score(np.array([tail.end])) == pytest.approx(THRESHOLD)


@pytest.mark.parametrize("rows", [50, 500, 50_000])
def test_a_normal_tail_ends_near_one_place_however_few_the_rows(rows):
    assert 4 < tail_of(norm.ppf((np.arange(rows) + 0.5) / rows), rows, 1e-4).end < 5.5


def test_one_wild_value_does_not_stretch_a_tail_of_ties():
    assert tail_of(np.append(np.repeat([0.0, 1.0], 2_000), 999_999), 4_001, 1e-4).end < 10


def test_the_log_scale_makes_a_shifted_log_normal_column_normal_and_turns_back():
    values = (7 + lognorm.ppf(SHARES, 1))[:, None]
    scale = LogScale.of(values)
    assert np.corrcoef(scale.apply(values)[:, 0], norm.ppf(SHARES))[0, 1] > 0.999
    np.testing.assert_allclose(scale.invert(0, scale.apply(values)[:, 0]), values[:, 0])
