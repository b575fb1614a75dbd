import tracemalloc
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from benchmarks.method_tables import STRAY, documents, fit
from sdcor_spark.errors import InputError
from sdcor_spark.methods.graph_cut import Graph, _coarsened, coarse_cut, fine_cut, refined
from tests.methods.saving import reloaded

pytestmark = pytest.mark.filterwarnings("error")


@cache
def corpus():
    return documents((700, 200, 60, 30), strays=15)


@cache
def corpus_model(**settings):
    return fit("micropartition", corpus()[0], **settings)


def removed(model, rows):
    return model.detector.kept.search.nearest(model.scaled(rows), 1).distance[:, 0] > 0


def cliques(sizes):
    """Joined by faint edges."""
    label = np.repeat(np.arange(len(sizes)), sizes)
    return sparse.csr_matrix(np.where(label == label[:, None], 1.0, 0.001) - np.eye(len(label))), label


@given(st.integers(0, 2**32), st.booleans(), st.integers(2, 15))
def test_refinement_never_lowers_the_objective_or_empties_a_part(seed, normalised, parts):
    random = np.random.default_rng(seed)
    weights = np.triu(random.random((30, 30)) * (random.random((30, 30)) < 0.3), 1)
    weights += weights.T
    graph, start = Graph.of(sparse.csr_matrix(weights), normalised), np.arange(30) % parts

    def objective(labels):
        members = [labels == part for part in range(parts)]
        return sum(weights[np.ix_(inside, inside)].sum() / graph.mass[inside].sum() for inside in members)

    labels = refined(graph, start)
    assert set(labels) == set(start)
    assert graph.objective(labels) == pytest.approx(objective(labels))
    assert objective(labels) >= objective(start)


def test_refinement_brings_misplaced_vertices_home():
    edges, label = cliques([20, 10])
    start = label.copy()
    start[[0, 1, 29]] ^= 1
    assert refined(Graph.of(edges, normalised=True), start).tolist() == label.tolist()


@pytest.mark.parametrize("parts", [3, None])
def test_the_cut_follows_parts_of_very_unequal_size(parts):
    edges, label = cliques([350, 40, 12])
    assert adjusted_rand_score(label, coarse_cut(Graph.of(edges, normalised=True), parts, 0)) == 1


def test_the_fine_cut_leaves_a_faintly_linked_vertex_alone():
    edges, _ = cliques([8, 8, 8, 1])
    part = fine_cut(Graph.of(edges, normalised=False), 6)
    assert len(set(part)) == 6
    assert (part == part[-1]).sum() == 1


def test_a_star_is_coarsened_in_few_levels():
    spokes = sparse.csr_matrix((np.ones(999), (np.zeros(999), np.arange(1, 1_000))), (1_000, 1_000))
    levels, coarsest = _coarsened(Graph.of(spokes + spokes.T, normalised=False), 250)
    assert len(coarsest.mass) == 250
    assert len(levels) < 20


@pytest.mark.parametrize("settings", [{}, {"similarity": "jaccard"}], ids=str)
def test_strays_are_removed_and_flagged_and_unequal_topics_recovered(settings):
    (rows, label), model = corpus(), corpus_model(**settings)
    verdicts, stray = model.score(rows), label == STRAY
    assert adjusted_rand_score(label[~stray], verdicts.cluster[~stray]) > 0.99
    assert removed(model, rows)[stray].mean() >= 0.8
    assert removed(model, rows)[~stray].mean() < 0.2
    assert verdicts.flagged[stray].mean() >= 0.9
    assert verdicts.flagged[~stray].mean() < 0.01


def test_ratio_association_isolates_more_strays_than_the_normalised_cut():
    rows, label = corpus()
    counts = [
        removed(corpus_model(**each), rows[label == STRAY]).sum()
        for each in ({}, {"objective": "normalised"})
    ]
    assert counts[0] > counts[1]


def test_a_loose_cluster_is_not_removed_for_being_loose():
    random = np.random.default_rng(0)
    table = np.vstack([random.normal(0, 0.1, (850, 4)), random.normal(20, 2, (150, 4))])
    model = fit("micropartition", table)
    assert removed(model, table[850:]).mean() < 0.4
    assert model.detector.clusters == 2


def test_sparse_rows_score_the_same_alone_and_after_saving():
    rows, model = corpus()[0][:30], corpus_model()
    together = model.score(rows)
    for other in (reloaded(model), model.for_scoring()):
        alone = [other.score(rows[row : row + 1]) for row in range(30)]
        assert [each.score[0] for each in alone] == together.score.tolist()
        assert [each.cluster[0] for each in alone] == together.cluster.tolist()
    assert model.score(rows[:0]).score.shape == (0,)


def test_two_billion_sparse_columns_cost_no_memory():
    rows = corpus()[0][:300]
    wide = sparse.csr_matrix((rows.data, rows.indices * 100_000, rows.indptr), (300, 2 * 10**9))
    expected = fit("micropartition", rows).score(rows).score
    tracemalloc.start()
    scores = fit("micropartition", wide).score(wide).score
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    np.testing.assert_array_equal(scores, expected)


def test_common_empty_rows_and_gaps_are_ordinary_but_infinite_and_unrelated_rows_are_not():
    rows = sparse.vstack([documents((300,), strays=0)[0], sparse.csr_matrix((700, 20_000))]).tolil()
    rows[0, 5], rows[1, 5], rows[999, 19_999] = np.inf, np.nan, 1
    verdicts = fit("micropartition", rows.tocsr()).score(rows.tocsr())
    assert np.isfinite(verdicts.score).all()
    assert verdicts.flagged[[0, 1, 999]].tolist() == [True, False, True]
    assert verdicts.flagged.sum() < 10


def test_a_model_of_sparse_rows_refuses_dense_ones():
    with pytest.raises(InputError, match="learnt from sparse rows"):
        corpus_model().score(corpus()[0][:2].toarray())
