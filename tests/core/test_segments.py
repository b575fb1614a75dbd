import numpy as np
import pytest

from benchmarks.shapes import SHAPES, junk_among_amounts, segments
from sdcor_spark.local import LocalSDCOR
from tests.core.tables import judged


@pytest.mark.parametrize("name", [name for name in SHAPES if name != "junk among amounts"])
def test_planted_rows_are_flagged_and_no_segment_is(name):
    table, planted = SHAPES[name]()
    flagged = judged(table).flagged
    assert flagged[planted].mean() >= 0.95
    assert flagged[~planted].mean() <= 0.001


def test_a_small_segment_is_a_cluster_that_ranks_high_and_one_never_seen_is_flagged():
    table, _ = segments([99.4, 0.6])
    fitted = LocalSDCOR().fit(table)
    verdicts = fitted.verdicts(table)
    small = verdicts.cluster == 1
    assert small.mean() == pytest.approx(0.006, abs=0.001)
    assert np.median(verdicts.score[small]) > np.quantile(verdicts.score[~small], 0.999)
    assert fitted.verdicts(-table[small]).flagged.all()


@pytest.mark.parametrize("seed", range(3))
def test_junk_among_skewed_amounts_is_mostly_flagged(seed):
    table, junk = junk_among_amounts(seed)
    flagged = judged(table, random_state=seed).flagged
    assert flagged[junk].mean() >= 0.5
    assert flagged[~junk].mean() <= 0.002


@pytest.mark.parametrize("jitter", [0, 0.05])
def test_a_value_that_many_rows_repeat_is_a_level_of_its_column(jitter):
    random = np.random.default_rng(0)
    table = random.normal(size=(8_000, 3))
    table[:80, 0] = random.normal(9, jitter, 80)
    table[80, 0] = 90
    flagged = judged(table).flagged
    assert flagged[80]
    assert not flagged[:80].any()
