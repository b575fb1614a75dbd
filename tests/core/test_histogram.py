import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from sdcor_spark.core.stats.histogram import MAX_BINS, ScoreHistogram


def counted(scores, labels, parts):
    total = ScoreHistogram.empty()
    for own, theirs in zip(np.array_split(scores, parts), np.array_split(labels, parts), strict=True):
        total += ScoreHistogram.empty().counting(own[theirs == 0], 0).counting(own[theirs == 1], 1)
    return total


@given(seed=st.integers(0, 999), parts=st.integers(1, 5), decimals=st.integers(0, 4))
def test_accuracy_from_merged_counts_equals_scikit_learns_with_ties_and_negative_scores(
    seed, parts, decimals
):
    labels = np.arange(200) % 7 == 0
    scores = (np.random.default_rng(seed).normal(size=200) + labels).round(decimals) + 0.0
    histogram = counted(scores, labels, parts)
    assert histogram.auroc() == pytest.approx(roc_auc_score(labels, scores))
    assert histogram.average_precision() == pytest.approx(average_precision_score(labels, scores))
    assert histogram.scores.tolist() == np.unique(scores).tolist()


def test_many_scores_take_bounded_bins_and_lose_almost_no_accuracy():
    random = np.random.default_rng(0)
    labels = random.random(400_000) < 0.01
    scores = random.lognormal(labels * 2.0)
    histogram = counted(scores, labels, 4)
    assert len(histogram.keys) <= MAX_BINS
    assert histogram.counts.sum() == len(scores)
    assert histogram.auroc() == pytest.approx(roc_auc_score(labels, scores), abs=1e-5)
    assert histogram.average_precision() == pytest.approx(average_precision_score(labels, scores), abs=1e-3)
