from dataclasses import replace

import numpy as np
import pytest

from sdcor_spark.core.sdcor.finalise import finalise, regenerated
from sdcor_spark.core.sdcor.fold import digest, merge
from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.core.sdcor.regularisation import Regulariser
from sdcor_spark.core.sdcor.retained import MAX_RETAINED_ROWS, RetainedSet
from sdcor_spark.core.sdcor.segments import with_segments
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.core.stats.moments import Moments


def blob(centre, spread=1.0, rows=200):
    return np.random.default_rng(rows).normal(centre, spread, (rows, 2))


def seeded(*groups, **settings):
    """One parent for each group of rows. DBSCAN on the retained set has radius 1 and min_pts 10."""
    allowance = Regulariser.of(groups[0], standardized=False)
    model = Miniclusters(SDCORSettings(**settings), 2.0, 10, allowance, (), (), RetainedSet.empty(2))
    members = tuple(model.minicluster_of(Moments.of(rows), number) for number, rows in enumerate(groups))
    return replace(model, members=members, limits=tuple(each.gaussian.log_determinant for each in members))


def digested(model, rows, seed=0):
    return digest(model.gaussians, model.settings.alpha, np.array(rows, float), np.random.default_rng(seed))


def folded(model, rows):
    return merge(model, digested(model, rows))


def counts(model):
    return [member.moments.count for member in model.members]


def with_minicluster(model, rows):
    return replace(model, members=(*model.members, model.minicluster_of(Moments.of(rows), 0)))


def test_a_row_joins_its_nearest_minicluster_or_is_retained():
    model = folded(seeded(blob(0), blob(20)), [[1, 1], [20, 21], [19, 20], [10, 10]])
    assert counts(model) == [201, 202]
    assert model.retained.rows.tolist() == [[10, 10]]
    np.testing.assert_allclose(model.members[0].moments.mean, np.vstack([blob(0), [1, 1]]).mean(axis=0))


def test_membership_over_the_leading_components_ignores_the_thin_one():
    flat, off_the_line = blob(0, [10, 0.1]), [[0, 5]]
    assert counts(folded(seeded(flat), off_the_line)) == [200]
    assert counts(folded(seeded(flat, variance_ratio=0.9), off_the_line)) == [201]


def test_a_retained_row_is_taken_once_its_minicluster_has_grown_toward_it():
    model = folded(seeded(blob(0)), [[3.6, 0]])
    assert model.retained.count == 1
    model = folded(model, np.tile([[2.4, 0], [-2.4, 0]], (100, 1)))
    assert (counts(model), model.retained.count) == ([401], 0)


@pytest.fixture
def any_distance(monkeypatch):
    monkeypatch.setattr("sdcor_spark.core.sdcor.growth._REACH", np.inf)


def test_a_dense_part_far_from_every_parent_stays_retained_to_become_a_segment():
    model = folded(seeded(blob(0)), blob([30, 0], 0.1, 100))
    assert (counts(model), model.retained.count) == ([200], 100)
    assert [member.parent for member in with_segments(model).members] == [0, 1]


def test_a_dense_part_of_the_retained_set_becomes_a_minicluster_of_the_nearest_parent(any_distance):
    model = folded(seeded(blob(0), blob(20)), blob(28, 0.3, 100))
    assert [member.parent for member in model.members] == [0, 1, 1]
    assert (counts(model), model.retained.count) == ([200, 200, 100], 0)


def test_a_new_minicluster_is_offered_the_rows_that_dbscan_left_as_noise(any_distance):
    line, beyond = np.column_stack([np.linspace(10, 20, 200), blob(0, 0.05)[:, 1]]), [21.5, 0]
    assert counts(folded(seeded(blob(0)), np.vstack([line, beyond]))) == [200, 201]


def test_a_dense_part_over_its_parent_s_limit_is_split_into_the_fewest_parts_within_it(any_distance):
    square = np.random.default_rng(0).uniform([10, 0], [16, 3], (600, 2))  # 1.5 times the parent's area
    model = folded(seeded(blob(0)), square)
    assert len(model.members) == 3
    assert all(member.gaussian.log_determinant <= model.limits[0] for member in model.members[1:])
    assert sorted(member.moments.mean[0] for member in model.members[1:]) == pytest.approx(
        [11.5, 14.5], abs=0.3
    )


def test_a_dense_part_that_no_split_brings_within_the_limit_stays_retained(any_distance):
    model = folded(seeded(blob(0, 0.1)), np.random.default_rng(0).uniform(10, 15, (600, 2)))
    assert (counts(model), model.retained.count) == ([200], 600)


def test_a_part_far_thinner_than_its_parent_stays_retained(any_distance):
    patch = blob(10, 0.5, 30)
    assert len(folded(seeded(blob(0)), patch).members) == 2
    assert len(folded(seeded(blob(0, rows=5_000)), patch).members) == 1


def test_a_singular_part_stays_retained(any_distance):
    model = folded(replace(seeded(blob(0)), min_pts=2), [[10, 10], [10, 10.1]])
    assert (counts(model), model.retained.count) == ([200], 2)


def test_the_retained_set_is_bounded_and_keeps_its_true_count():
    scattered = np.random.default_rng(0).uniform(100, 10_000, (30_000, 2))
    retained = folded(seeded(blob(0)), scattered).retained
    assert (len(retained.rows), retained.count) == (MAX_RETAINED_ROWS, 30_000)
    np.testing.assert_allclose(retained.rows.mean(axis=0), scattered.mean(axis=0), rtol=0.05)


def test_digests_merge_to_the_same_result_in_any_order():
    model = seeded(blob(0), blob(8))
    one, two, three = (digested(model, blob(4, 5, 2_000 + number), number) for number in range(3))
    left, right = (one + two) + three, three + (two + one)
    for number in range(2):
        np.testing.assert_allclose(left.absorbed[number].scatter, right.absorbed[number].scatter)
    assert left.retained.count == right.retained.count > MAX_RETAINED_ROWS
    assert sorted(left.retained.rows.tolist()) == sorted(right.retained.rows.tolist())


def test_neighbouring_miniclusters_become_one_final_cluster_that_covers_both():
    (final,) = finalise(with_minicluster(seeded(blob(0), beta=10.0), blob([3, 0], rows=100)))
    both = np.vstack([blob(0), blob([3, 0], rows=100)])
    assert final.count == 300
    np.testing.assert_allclose(final.gaussian.mean, both.mean(axis=0))
    np.testing.assert_allclose(final.gaussian.covariance, np.cov(both.T), atol=0.15)


def test_beta_prunes_the_regenerated_points():
    kept = {}
    for beta in (1.0, 10.0):
        model = with_minicluster(seeded(blob(0), beta=beta), blob(0, rows=100))
        kept[beta] = len(regenerated(model, model.members))
    assert kept[1.0] / kept[10.0] == pytest.approx(1 - np.exp(-1), abs=0.03)


@pytest.mark.parametrize("burst", [blob([3, 0], 0.1, 10), blob(0, 5)], ids=["rare", "swollen"])
def test_a_burst_does_not_pull_its_parent(burst):
    model = seeded(blob(0))
    (final,) = finalise(with_minicluster(model, burst))
    np.testing.assert_array_equal(final.gaussian.covariance, model.members[0].gaussian.covariance)
