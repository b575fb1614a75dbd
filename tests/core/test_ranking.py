import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from sdcor_spark.checks.failures import THRESHOLD
from sdcor_spark.core.stats.prototypes import Prototypes
from sdcor_spark.local import LocalSDCOR
from sdcor_spark.model.model import Model


@pytest.mark.parametrize("width", [1, 3, 40])
def test_sparseness_is_the_kernel_density_that_scipys_distances_give(width):
    rows = np.random.default_rng(width).standard_t(4, (2_000, width)) * 5 + 20
    prototypes = Prototypes.of(rows, rows[:1_400])
    in_units = ((rows - prototypes.centre) / prototypes.unit).clip(-4, 4)
    squared = cdist(in_units, prototypes.points, "sqeuclidean") + prototypes.blur
    assert prototypes.weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(
        prototypes.log_sparseness(rows), -np.log(squared**-2 @ prototypes.weights), atol=2e-3
    )


def test_a_rare_class_along_a_clusters_long_axis_ranks_first_and_is_not_flagged():
    random = np.random.default_rng(0)
    size = np.concatenate([random.normal(0, 1, 5_000), random.normal(2.8, 0.3, 150)])
    rows = size[:, None] + random.normal(0, 0.5, (len(size), 12))
    verdicts = LocalSDCOR().fit(rows).verdicts(rows)
    assert roc_auc_score(np.arange(len(size)) >= 5_000, verdicts.score) > 0.95
    assert verdicts.flagged.mean() < 0.002


@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (1e9, 1), (0, 1e-12), (1e3, 1e20)])
def test_single_precision_changes_no_flag_and_no_flagged_rows_score(offset, spread, monkeypatch):
    random = np.random.default_rng(1)
    fitted = LocalSDCOR().fit(offset + spread * random.normal(size=(4_000, 5)))
    # Their lengths sweep across the limit.
    rows = offset + spread * random.normal(size=(20_000, 5)) * np.linspace(0.5, 4, 20_000)[:, None]
    quick = fitted.verdicts(rows).score
    monkeypatch.setattr(Model, "_suits_single_precision", property(lambda _: False))
    exact = fitted.verdicts(rows).score
    flagged = exact > THRESHOLD
    assert 0.1 < flagged.mean() < 0.9
    assert ((quick > THRESHOLD) == flagged).all()
    np.testing.assert_allclose(quick[flagged], exact[flagged], rtol=1e-12)
    np.testing.assert_allclose(quick, exact, atol=1e-4)
