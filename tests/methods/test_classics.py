"""The classic detectors against scikit-learn's, on the same sample."""

import tracemalloc

import numpy as np
import pytest
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KernelDensity, LocalOutlierFactor, NearestNeighbors

from benchmarks.method_tables import fit
from sdcor_spark.errors import InputError


@pytest.fixture(params=[2, 8], ids=["tree", "product"])
def tables(request):
    """A sample, and other rows that spread wider."""
    random = np.random.default_rng(0)
    centres = 12 * np.arange(3)[:, None] * np.ones(request.param)
    return [
        centres[np.arange(rows) % 3] + spread * random.normal(size=(rows, request.param))
        for rows, spread in ((600, 1), (200, 2))
    ]


def scores(method, tables, **settings):
    model = fit(method, tables[0], standardize=False, **settings)
    return [model.score(table).score for table in tables]


def assert_agree(ours, theirs, tolerance=1e-8):
    np.testing.assert_allclose(np.concatenate(ours), np.concatenate(theirs), rtol=tolerance, atol=tolerance)


def test_knn_gives_the_kth_distance_the_mean_distance_and_the_shortfall_within_a_radius(tables):
    peer = NearestNeighbors(n_neighbors=7, radius=2.0).fit(tables[0])
    distances = [peer.kneighbors(rows)[0] for rows in (None, tables[1])]
    assert_agree(scores("knn", tables, neighbours=7), [each[:, -1] for each in distances])
    assert_agree(scores("knn", tables, neighbours=7, knn_score="mean"), [each.mean(1) for each in distances])
    short = [[max(7 - len(near), 0) for near in peer.radius_neighbors(rows)[1]] for rows in (None, tables[1])]
    assert_agree(scores("knn", tables, neighbours=7, knn_score="radius", radius=2.0), short)


def test_lof_gives_the_local_outlier_factor(tables):
    peer = LocalOutlierFactor(n_neighbors=20, novelty=True).fit(tables[0])
    assert_agree(scores("lof", tables), [-peer.negative_outlier_factor_, -peer.score_samples(tables[1])])


@pytest.mark.parametrize(
    ("window", "kernel", "bandwidth"), [("gaussian", "gaussian", 1), ("box", "tophat", 4)]
)
def test_parzen_gives_the_negative_log_density_less_the_windows_height(tables, window, kernel, bandwidth):
    sample, others = tables

    def log_density(points, rows):
        # One leaf, since the peer's tree loses very small densities to rounding.
        return (
            KernelDensity(kernel=kernel, bandwidth=bandwidth, leaf_size=1000).fit(points).score_samples(rows)
        )

    own, new = scores("parzen", tables, window=window, bandwidth=bandwidth)
    height = log_density(sample[:1], sample[:1])
    expected = height - log_density(sample, others)
    empty = np.isinf(expected)
    assert_agree([new[~empty]], [expected[~empty]], 1e-5)
    assert (new[empty] > new[~empty].max()).all()
    assert_agree([own[:1]], [height - log_density(sample[1:], sample[:1])], 1e-5)


def test_kmeans_gives_the_distance_to_the_nearest_centre(tables):
    peer = KMeans(3, n_init=3, random_state=0).fit(tables[0])
    assert_agree(scores("kmeans", tables, n_clusters=3), [peer.transform(rows).min(1) for rows in tables])


def test_dbscan_gives_the_same_core_border_and_noise_rows_and_clusters(tables):
    sample, others = tables
    eps = 0.45 if sample.shape[1] == 2 else 2.2
    peer = DBSCAN(eps=eps, min_samples=8).fit(sample)
    role = np.where(peer.labels_ < 0, "noise", "border")
    role[peer.core_sample_indices_] = "core"
    assert set(role) == {"core", "border", "noise"}

    model = fit("dbscan", sample, standardize=False, eps=eps, min_pts=8)
    verdicts = model.score(sample)
    assert verdicts.extras["role"].tolist() == role.tolist()
    assert (verdicts.flagged == (role == "noise")).all()
    settled = role != "border"  # a border row may touch two clusters
    assert adjusted_rand_score(peer.labels_[settled], verdicts.cluster[settled]) == 1
    to_core = NearestNeighbors(n_neighbors=1).fit(peer.components_).kneighbors(others)[0][:, 0]
    new = model.score(others)
    assert_agree([new.score], [np.where(new.extras["role"] == "core", to_core.clip(max=eps), to_core)])


def test_many_neighbours_on_a_narrow_table_take_little_memory():
    table = np.random.default_rng(0).normal(size=(20_000, 1))
    model = fit("knn", table[:300], neighbours=200)
    tracemalloc.start()
    model.score(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 200 * len(table)  # less than the distances alone would take in one block


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("knn", {"radius": 1.0}, "knn_score=kth uses no radius"),
        ("knn", {"neighbours": 50}, "only 50 rows"),
        ("lof", {"neighbours": 60}, "only 50 rows"),
        ("kmeans", {"n_clusters": 51}, "50 distinct rows"),
        ("dbscan", {"eps": 1e-6}, "raise eps above"),
        ("dbscan", {"min_pts": 99}, "min_pts is 99"),
        ("sdo", {"observers": 51}, "there are 50 rows"),
        ("micropartition", {"similarity": "cosine"}, "needs sparse vectors"),
        ("micropartition", {"n_clusters": 60}, "distinct rows remain"),
        ("micropartition", {"tiny_rows": 100}, "lower one of them"),
    ],
)
def test_a_setting_that_cannot_be_served_is_refused(method, settings, message):
    with pytest.raises(InputError, match=message):
        fit(method, np.random.default_rng(0).normal(size=(50, 2)), **settings)
