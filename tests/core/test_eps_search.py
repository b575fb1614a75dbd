import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score, davies_bouldin_score

from benchmarks.labelled import read
from sdcor_spark.core.sdcor.eps_search import knee
from sdcor_spark.core.sdcor.swarm import clustering_cost
from sdcor_spark.core.stats.dbscan import NOISE, dbscan, k_distances
from sdcor_spark.errors import InputError
from sdcor_spark.local import LocalSDCOR
from tests.core.tables import clusters

SEARCHES = ["auto", "kdistance", "pso"]
QUICK = {"swarm_particles": 4, "swarm_rounds": 3}
TABLE, _ = clusters(np.random.default_rng(0), [[0, 0], [15, 0], [0, 25]], [1, 1, 2], rows=1_500)


@pytest.mark.parametrize("search", ["kdistance", "pso"])
@pytest.mark.parametrize("name", ["testdata1", "testdata2"])
def test_both_searches_find_the_authors_four_clusters(labelled_data, name, search):
    table, _ = read(labelled_data / "paper" / f"{name}.parquet")
    assert LocalSDCOR(eps_search=search).fit(table).n_clusters_ == 4


@pytest.mark.parametrize("rate", [None, 0.5])
@pytest.mark.parametrize("search", SEARCHES)
def test_chosen_settings_pasted_back_give_the_same_scores(search, rate):
    searched = LocalSDCOR(eps_search=search, sample_rate=rate, **QUICK).fit(TABLE)
    manual = LocalSDCOR(**searched.chosen_settings_).fit(TABLE)
    np.testing.assert_array_equal(manual.score_samples(TABLE), searched.score_samples(TABLE))


@pytest.mark.parametrize("manual", [{"eps": 0.25}, {"min_pts": 11}, {"eps": 0.25, "min_pts": 11}])
@pytest.mark.parametrize("search", SEARCHES)
def test_manual_values_win(search, manual):
    chosen = LocalSDCOR(eps_search=search, **manual, **QUICK).fit(TABLE).chosen_settings_
    assert manual.items() <= chosen.items()


def test_the_history_keeps_the_swarm_s_falling_costs_and_the_k_distances():
    fitted = LocalSDCOR(eps_search="pso", swarm_rounds=6).fit(TABLE)
    seeding = fitted.model_.detector.history.seeding
    assert len(seeding.swarm_costs) == 6
    assert np.isfinite(seeding.swarm_costs).all()
    assert (np.diff(seeding.swarm_costs) <= 0).all()
    expected = np.sort(cdist(seeding.rows, seeding.rows))[:, fitted.chosen_settings_["min_pts"] - 1]
    np.testing.assert_allclose(seeding.k_distances, expected, atol=1e-6)


def test_settings_that_find_no_cluster_are_refused_with_a_remedy():
    with pytest.raises(InputError, match="raise eps"):
        LocalSDCOR(eps=1e-5, min_pts=50).fit(TABLE)


def test_the_knee_is_where_the_curve_turns_up_despite_a_wild_row():
    curve = np.concatenate([np.linspace(1, 2, 900), np.linspace(2, 30, 99), [1e9]])
    assert knee(np.random.default_rng(0).permutation(curve)) == pytest.approx(2)


def test_the_swarm_s_cost_is_the_sum_of_the_published_indices():
    rows = np.array([[0.0], [2], [10], [14], [100]])
    labels = np.array([0, 0, 1, 1, NOISE])
    cs_index = (2 + 4 + 0) / (11 + 11 + 88)
    expected = davies_bouldin_score(rows, labels) + cs_index + 1 / 5
    assert clustering_cost(rows, cdist(rows, rows), labels) == pytest.approx(expected)
    assert clustering_cost(rows, cdist(rows, rows), np.array([0, 0, 1, 1, 1])) == np.inf


@given(st.integers(0, 2**32), st.floats(0.1, 1), st.integers(2, 12))
def test_dbscan_agrees_with_scikit_learn(seed, eps, min_pts):
    rows = np.random.default_rng(seed).normal(size=(150, 2))
    labels, theirs = dbscan(rows, eps, min_pts), DBSCAN(eps, min_samples=min_pts).fit_predict(rows)
    np.testing.assert_array_equal(labels == NOISE, theirs == NOISE)
    core = k_distances(rows, min_pts) <= eps  # a border row may go to either neighbour
    assert adjusted_rand_score(labels[core], theirs[core]) == 1
