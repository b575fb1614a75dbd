import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.labelled import local_sdcor, read
from benchmarks.paper import AUTHORS, mean_auroc
from sdcor_spark.core.synthetic import Blobs
from sdcor_spark.local import LocalSDCOR
from tests.core.tables import clusters, judged

SEEDS = range(3)


def burst(random, width):
    table, _ = clusters(random, [np.zeros(width), np.full(width, 15)], outliers=0)
    tight = random.normal(np.resize([30, -20], width), 0.1, (80, width))
    return np.vstack([table, tight]), np.arange(len(table) + 80) >= len(table)


SHAPES = {
    "twelve segments on a grid": lambda random: clusters(random, 12 * np.array(list(np.ndindex(4, 3)))),
    "spreads that differ tenfold": lambda random: clusters(
        random, [[0, 0], [11, 11], [-90, -90]], [1, 1, 10]
    ),
    "a small sparse cluster": lambda random: clusters(
        random, [[0, 0, 0], [90, 0, 0]], [10, 1], shares=[0.2, 0.8]
    ),
    "six clusters in 60 columns": lambda random: clusters(random, random.normal(0, 3, (6, 60))),
    "a burst in 2 columns": lambda random: burst(random, 2),
    "a burst in 30 columns": lambda random: burst(random, 30),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shape", SHAPES)
def test_outliers_rank_first_in_shapes_that_one_gaussian_cannot_fit(shape, seed):
    table, planted = SHAPES[shape](np.random.default_rng(seed))
    assert average_precision_score(planted, judged(table, random_state=seed).score) >= 0.99


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("name", "noise"), [("testdata1", 0), ("testdata2", 0.5), ("testdata2", 1)])
def test_the_authors_clusters_are_found_under_uniform_noise(labelled_data, name, noise, seed):
    table, label = read(labelled_data / "paper" / f"{name}.parquet")
    scattered = np.random.default_rng(seed).uniform(table.min(0), table.max(0), (2 * len(table), 2))
    # Noise that falls inside a cluster is no outlier.
    scattered = scattered[KDTree(table[label == 0]).query(scattered)[0] > 1.5][: int(noise * len(table))]
    score = judged(np.vstack([table, scattered]), random_state=seed).score
    assert average_precision_score(np.append(label, np.ones(len(scattered))), score) >= 0.99


@pytest.mark.parametrize(("columns", "count"), [(10, 4), (5, 30), (200, 10)])
def test_the_generator_s_clusters_are_all_found(columns, count):
    assert LocalSDCOR().fit(Blobs(columns, count).rows(4_000)[0]).n_clusters_ == count


def test_a_bent_cluster_gets_two_gaussians_and_its_hollow_is_flagged():
    random = np.random.default_rng(0)
    along = random.uniform(-1, 1, 3_000)
    corner = np.column_stack([along.clip(0), (-along).clip(0)]) + random.normal(0, 0.03, (3_000, 2))
    fitted = LocalSDCOR().fit(corner)
    assert fitted.n_clusters_ == 2
    assert fitted.predict([[0.4, 0.4], [0.8, 0]]).tolist() == [-1, 1]


def test_a_uniform_column_is_one_cluster_and_expects_a_whole_number_near_its_mean():
    table = np.append(np.arange(200) % 10, 500)[:, None]
    assert LocalSDCOR().fit(table).explain(table)[-1][0]["expected"] in (4, 5)


def one_factor(random, rows):
    """Forty columns that are all correlated at 0.8."""
    return 2 * random.normal(size=(rows, 1)) + random.normal(size=(rows, 40))


def test_a_row_that_is_extreme_in_every_correlated_column_is_flagged_and_clean_rows_are_not():
    random = np.random.default_rng(0)
    fitted = LocalSDCOR().fit(table := one_factor(random, 20_000))
    assert np.mean(fitted.predict(table) == -1) <= 0.001
    assert np.mean(fitted.predict(12 + random.normal(size=(200, 40))) == -1) >= 0.95


def test_a_table_sorted_by_cluster_and_larger_than_the_sample_fits_as_well_as_a_shuffled_one():
    table, planted = clusters(np.random.default_rng(0), 30 * np.eye(4), rows=120_000)
    order = np.argsort(table.argmax(axis=1), kind="stable")
    fitted = LocalSDCOR().fit(table[order])
    assert fitted.n_clusters_ == 4
    assert average_precision_score(planted, fitted.verdicts(table).score) >= 0.99
    assert sum(cluster.count for cluster in fitted.model_.detector.final) == pytest.approx(
        len(table), rel=0.03
    )


@given(st.integers(0, 2**32))
def test_no_unit_origin_or_sign_changes_a_score(seed):
    random = np.random.default_rng(seed)
    table, _ = clusters(random, [[0, 0], [12, 5]], rows=200)
    kinds = [
        random.lognormal(size=len(table)),
        random.poisson(2, len(table)),
        random.random(len(table)) < 0.2,
    ]
    table = np.column_stack([table, *kinds])
    units = 10 ** random.uniform(-6, 6, 5) * random.choice([-1, 1], 5)
    moved = (table + random.uniform(-1e3, 1e3, 5)) * units
    np.testing.assert_allclose(judged(moved).score, judged(table).score, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "least"), [("shuttle", 0.97), ("annthyroid", 0.86), ("pageblocks", 0.93), ("vowels", 0.9)]
)
def test_the_defaults_rank_real_outliers_well(labelled_data, name, least):
    table, label = read(labelled_data / "adbench" / f"{name}.parquet")
    assert roc_auc_score(label, judged(table).score) >= least


@pytest.mark.parametrize("name", ["mammography", "adult", "shuttle", "forestcover", "testdata1"])
def test_the_authors_settings_reach_the_authors_auroc(labelled_data, name):
    assert mean_auroc(local_sdcor, labelled_data / "paper", name, 2) >= AUTHORS[name][-1] - 0.02
