import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from sdcor_spark.core.stats.prototypes import Prototypes
from sdcor_spark.local import LocalSDCOR


@pytest.mark.parametrize("width", [1, 3, 40])
def test_sparseness_is_the_kernel_density_that_scipys_distances_give(width):
    rows = np.random.default_rng(width).standard_t(4, (2_000, width)) * 5 + 20
    prototypes = Prototypes.of(rows, rows[:1_400])
    in_units = ((rows - prototypes.centre) / prototypes.unit).clip(-4, 4)
    squared = cdist(in_units, prototypes.points, "sqeuclidean") + prototypes.blur
    assert prototypes.weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(
        prototypes.log_sparseness(rows), -np.log(squared**-2 @ prototypes.weights), atol=1e-9
    )


def test_a_rare_class_along_a_clusters_long_axis_ranks_first_and_is_not_flagged():
    random = np.random.default_rng(0)
    size = np.concatenate([random.normal(0, 1, 5_000), random.normal(2.8, 0.3, 150)])
    rows = size[:, None] + random.normal(0, 0.5, (len(size), 12))
    verdicts = LocalSDCOR().fit(rows).verdicts(rows)
    assert roc_auc_score(np.arange(len(size)) >= 5_000, verdicts.score) > 0.95
    assert verdicts.flagged.mean() < 0.002
