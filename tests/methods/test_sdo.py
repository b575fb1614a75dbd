from functools import cache

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from benchmarks.method_tables import STRAY, fit, noisy_shape, rings
from sdcor_spark.core.source import Source
from sdcor_spark.methods.sdo import SDODetector, SDOSettings, count_visits, observer_count
from sdcor_spark.methods.sdoclust import observer_clusters
from sdcor_spark.model.fitting import fit_model
from sdcor_spark.model.passes import ArrayDataset

two_rings = cache(rings)


@pytest.fixture
def authors():
    return pytest.importorskip("sdoclust")


@pytest.mark.parametrize("method", ["sdo", "sdoclust", "knn", "lof", "parzen", "dbscan", "micropartition"])
def test_rows_between_two_rings_are_found(method):
    table, label = two_rings()
    verdicts = fit(method, table).score(table)
    assert roc_auc_score(label == STRAY, verdicts.score) >= 0.98
    assert verdicts.flagged[label == STRAY].mean() >= 0.8
    assert verdicts.flagged.mean() < 0.01


def test_sdoclust_finds_exactly_the_two_rings_and_is_unsure_between_them():
    table, label = two_rings()
    model = fit("sdoclust", table)
    verdicts = model.score(table)
    assert model.detector.clusters == 2
    assert adjusted_rand_score(label[label != STRAY], verdicts.cluster[label != STRAY]) == 1
    assert verdicts.extras["membership"][label != STRAY].min() == 1
    assert 0.6 <= verdicts.extras["membership"][label == STRAY].min() < 1


def test_visits_add_across_chunks():
    table = np.random.default_rng(0).normal(size=(900, 6))
    parts = [count_visits(table[:50], 5, part) for part in np.split(table, [1, 400])]
    np.testing.assert_array_equal(sum(parts), count_visits(table[:50], 5, table))
    assert sum(parts).sum() == 5 * len(table)


def test_only_a_full_pass_counts_the_rows_outside_the_sample():
    table = np.random.default_rng(0).normal(size=(70_000, 2))
    data = ArrayDataset.of(table, SDOSettings())
    partial, full = (fit_model(SDODetector, SDOSettings(full_pass=each), data) for each in (False, True))
    drawn = set(data.sample.matrix[:, 0])
    whole = np.vstack([data.sample.matrix, table[[value not in drawn for value in table[:, 0]]]])
    expected = SDODetector.fit(Source(len(table), full.scaled(whole)), SDOSettings()).points
    np.testing.assert_array_equal(full.detector.points, expected)
    assert not np.array_equal(partial.detector.points, expected)


def test_the_same_observers_give_the_authors_active_set_and_scores(authors):
    table = np.random.default_rng(0).normal(size=(2_000, 6))
    peer = authors.SDO(k=200, rseed=3).fit(table)
    sample = table[np.random.RandomState(3).permutation(len(table))]
    ours = SDODetector.fit(Source(len(table), sample), SDOSettings(observers=200))
    np.testing.assert_array_equal(ours.points, peer.O)
    np.testing.assert_allclose(ours.score(sample[200:]).score, peer.predict(sample[200:]))


def test_the_number_of_observers_follows_the_authors_formula(authors):
    table, _ = noisy_shape("moons", 2_000)
    drawn = len(authors.SDO(q=0).fit(table).O)
    assert observer_count(table, len(table)) == drawn


@pytest.mark.parametrize("shape", ["moons", "rings", "blobs"])
def test_sdoclust_clusters_as_well_as_the_authors_and_links_observers_as_they_do(authors, shape):
    table, label = noisy_shape(shape, 3_000)
    peer = authors.SDOclust().fit(table)
    ours, theirs = (
        adjusted_rand_score(label[label != STRAY], cluster[label != STRAY])
        for cluster in (fit("sdoclust", table).score(table).cluster, peer.predict(table))
    )
    assert ours >= theirs - 0.02
    linked = observer_clusters(peer.sdo.O)
    assert adjusted_rand_score(linked[linked >= 0], peer.ol) == 1


@pytest.mark.parametrize("neighbours", [1, 5])
@pytest.mark.parametrize("piles", [5, 20])
def test_no_common_row_is_left_without_observers(piles, neighbours):
    table = np.tile(np.random.default_rng(0).normal(size=(piles, 3)), (100, 1))
    for seed in range(5):
        assert not fit("sdo", table, seed=seed, neighbours=neighbours).score(table).flagged.any()


def test_coincident_observers_form_one_cluster_for_each_pile():
    assert observer_clusters(np.repeat([[0.0], [1.0]], [20, 30], axis=0)).tolist() == [1] * 20 + [0] * 30
