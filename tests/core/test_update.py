import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Categorical, Features, Numeric
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.core.synthetic import Blobs
from sdcor_spark.model.fitting import fit_model
from sdcor_spark.model.passes import ArrayDataset, OnlySample
from sdcor_spark.model.updating import updated
from tests.methods.saving import saved

SETTINGS = SDCORSettings()
BLOBS = Blobs(columns=5, clusters=2)


def fitted(rows):
    return fit_model(SDCORDetector, SETTINGS, ArrayDataset.of(rows, SETTINGS))


def after(model, days, forget=0.0):
    for rows in days:
        model = updated(model, ArrayDataset.of(rows, SETTINGS), forget=forget).model
    return model


def day(number, segment_rows=0):
    return np.concatenate([BLOBS.rows(3000, number)[0], segment(segment_rows, number)])


def segment(rows, seed=99):
    return np.random.default_rng(seed).normal(-30, 1, (rows, 5))


def saved_bytes(model):
    return sum(array.nbytes for array in saved(model)[1].values())


@pytest.mark.parametrize("name", ["shuttle", "mammography", "annthyroid", "magic_gamma"])
def test_ten_daily_updates_come_within_a_hundredth_of_one_fit(labelled_data, name):
    losses = []
    for order in range(3):
        table = pd.read_parquet(labelled_data / "adbench" / f"{name}.parquet").sample(
            frac=1, random_state=order
        )
        labels, rows = table.pop("label"), table.to_numpy(float)
        first, *later = np.array_split(rows, 11)
        daily, once = after(fitted(first), later), fitted(rows)
        assert daily.rows == once.rows
        losses.append(
            roc_auc_score(labels, once.score(rows).score) - roc_auc_score(labels, daily.score(rows).score)
        )
    assert np.mean(losses) < 0.01


def test_the_model_stops_growing_and_keeps_its_flags_over_many_updates():
    early = after(fitted(day(0)), map(day, range(1, 6)))
    late = after(early, map(day, range(6, 40)))
    assert saved_bytes(late) < 1.1 * saved_bytes(early)
    rows, labels = BLOBS.rows(20_000, 50)
    assert (late.score(rows).flagged != labels).mean() < 0.001


@pytest.mark.parametrize("rows_a_day", [250, 1000, 6000])
def test_a_lasting_new_segment_becomes_normal(rows_a_day):
    model = after(fitted(day(0)), [day(1), day(2, rows_a_day), day(3, rows_a_day)])
    assert model.score(segment(500)).flagged.all()
    model = after(model, [day(4, rows_a_day)])
    assert model.score(segment(500)).flagged.mean() < 0.01
    assert after(model, [day(5, rows_a_day)]).detector.clusters == 3


@pytest.mark.parametrize("burst_rows", [100, 1000, 9000])
def test_a_one_day_burst_never_becomes_normal(burst_rows):
    model = fitted(day(0))
    rows, labels = BLOBS.rows(5000, 50)
    for today in [day(1, burst_rows), day(2), day(3), day(4)]:
        model = after(model, [today])
        assert model.score(segment(500)).flagged.all()
        assert (model.score(rows).flagged != labels).mean() < 0.002


def test_lasting_noise_does_not_become_a_cluster():
    random = np.random.default_rng(0)
    noise = random.uniform(-60, 90, (6, 300, 5))
    model = after(fitted(day(0)), [np.concatenate([day(number), noise[number]]) for number in range(1, 6)])
    assert model.score(noise[0]).flagged.mean() > 0.99


def test_forgetting_drops_a_segment_that_has_gone():
    start, days = fitted(day(0, 1500)), [day(number) for number in range(1, 10)]
    assert after(start, days).score(segment(500)).flagged.mean() < 0.01
    assert after(start, days, forget=0.5).score(segment(500)).flagged.all()


def test_a_lasting_new_category_becomes_normal_and_a_passing_one_does_not():
    def with_codes(number, new_share):
        rows = day(number)
        return np.column_stack([rows, np.where(np.arange(len(rows)) < new_share * len(rows), 2.0, 1.0)])

    def dataset(rows, *levels):
        layout = Features((Numeric("v", 5),), (Categorical("kind", levels),))
        return OnlySample(len(rows), Cells(layout, np.random.default_rng(0).permutation(rows)))

    def flagged_after(shares):
        model = fit_model(SDCORDetector, SETTINGS, dataset(with_codes(0, 0), "old"))
        for number, share in enumerate(shares, 1):
            model = updated(model, dataset(with_codes(number, share), "old", "new")).model
        return model.score(with_codes(9, 1)).flagged.mean()

    assert flagged_after([0.3, 0.3, 0.3]) < 0.03
    assert flagged_after([0.3, 0, 0]) > 0.9


@pytest.mark.parametrize(("rows", "shift"), [(1000, 5), (5000, 6), (60_000, 4)])
def test_one_shifted_day_close_to_a_cluster_changes_no_verdict(rows, shift):
    random = np.random.default_rng(0)
    model, bad_day = (
        fitted(random.normal(size=(5000, 3))),
        random.normal(size=(rows, 3)) + np.array([shift, 0, 0]),
    )
    later = after(model, [bad_day, *random.normal(size=(3, 500, 3))])
    assert later.score(bad_day).flagged.mean() == pytest.approx(model.score(bad_day).flagged.mean(), abs=0.1)


def test_a_constant_column_that_starts_to_vary_hides_no_other_column():
    random = np.random.default_rng(0)
    model = fitted(random.normal([100, 5, 0], [10, 1, 0], (1000, 3)))
    first, *later = random.normal([100, 5, 50], [10, 1, 5], (4, 500, 3))
    model = after(updated(model, ArrayDataset.of(first, SETTINGS), accept=True).model, later)
    assert model.score(np.array([[100.0, 5, 50], [1000, 5, 50]])).flagged.tolist() == [False, True]


@pytest.mark.parametrize("rows_a_day", [5, 9, 10])
def test_an_accepted_shift_is_learnt_from_a_few_rows_a_day_and_stays_learnt(rows_a_day):
    random = np.random.default_rng(0)
    model, flagged = fitted(random.normal(size=(300, 2))), []
    for rows in random.normal(10, 1, (90 // rows_a_day, rows_a_day, 2)):
        model = updated(model, OnlySample(len(rows), Cells.of_numbers(rows)), accept=True).model
        flagged.append(model.score(random.normal(10, 1, (200, 2))).flagged.mean())
    assert flagged[-1] < 0.05
    assert model.score(np.array([[0.0, -8]])).flagged[0]


def test_days_of_skewed_amounts_are_learnt_and_keep_few_flags():
    days = np.random.default_rng(0).lognormal(3, 1, (6, 3_000, 3))
    model = after(fitted(days[0]), days[1:5])
    assert (model.rows, model.detector.clusters) == (15_000, fitted(days[0]).detector.clusters)
    assert model.score(days[5]).flagged.mean() < 0.005
    assert model.score(np.array([[20.0, 20, 20_000]])).flagged[0]


@pytest.mark.parametrize("first_rows", [1000, 5000])
@pytest.mark.parametrize("new_rows", [1000, 80_000])
def test_no_flagged_row_is_learnt_though_it_lies_inside_a_cluster(first_rows, new_rows):
    """A quantity just below zero is near the others."""
    random = np.random.default_rng(0)

    def rows(count):
        return np.column_stack([random.normal(size=count), random.uniform(size=count)])

    first, new = rows(first_rows), rows(new_rows)
    new[: new_rows // 25] = 1.5, -0.01
    grown = after(fitted(first), [new])

    assert not (grown.reference[:, 1] < 0).any()
    assert grown.profile.columns[1].negatives == 0
    moments = [each.moments for each in grown.detector.miniclusters.members]
    mean = grown.scaling.invert(sum(moments[1:], moments[0]).mean)
    assert grown.score(np.array([[1.5, -0.01]])).flagged[0]
    assert mean[1] == pytest.approx(np.concatenate([first, new[new_rows // 25 :]])[:, 1].mean(), abs=0.002)
