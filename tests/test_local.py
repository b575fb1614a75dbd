import pickle
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from sdcor_spark import InputError
from sdcor_spark.core.synthetic import Blobs
from sdcor_spark.local import LocalSDCOR

CLEAN = Blobs(columns=6, clusters=3, outliers=0)


@pytest.fixture(scope="module")
def detector():
    return LocalSDCOR().fit(CLEAN.rows(6000)[0])


@parametrize_with_checks([LocalSDCOR()])
def test_scikit_learns_estimator_checks(estimator, check):
    # These two expect outliers in clean Gaussian blobs, where the default threshold rightly finds none.
    if check.func.__name__ in ("check_outliers_train", "check_outliers_fit_predict"):
        estimator = LocalSDCOR(contamination=0.1)
    check(estimator)


def test_it_runs_without_importing_pyspark():
    program = (
        "import sys, numpy; from sdcor_spark.local import LocalSDCOR;"
        "LocalSDCOR().fit_predict(numpy.random.rand(200, 2)); sys.exit('pyspark' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_one_seed_gives_one_model_and_it_survives_pickling():
    rows = Blobs(columns=3).rows(70_000)[0]
    first, again, other = (LocalSDCOR(random_state=seed).fit(rows) for seed in (1, 1, 2))
    assert_array_equal(first.score_samples(rows), pickle.loads(pickle.dumps(again)).score_samples(rows))
    assert not np.array_equal(first.score_samples(rows), other.score_samples(rows))


def test_every_row_is_counted_once():
    miniclusters = LocalSDCOR().fit(Blobs(columns=3).rows(120_000)[0]).model_.detector.miniclusters
    counted = sum(member.moments.count for member in miniclusters.members) + miniclusters.retained.count
    assert counted == pytest.approx(120_000)


def test_a_memory_mapped_array_is_never_loaded_whole(tmp_path):
    rows, labels = Blobs().rows(200_000)
    mapped = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.float32, (20 * len(rows), 10))
    mapped.reshape(20, -1, 10)[:] = rows
    tracemalloc.start()
    fitted = LocalSDCOR().fit(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 2
    assert roc_auc_score(labels, -fitted.score_samples(mapped[: len(rows)])) > 0.999


def test_a_row_scores_the_same_alone_as_in_a_batch_and_no_rows_give_no_scores(detector):
    rows = CLEAN.rows(40, 1)[0]
    rows[::3, 2], rows[5, 0] = np.nan, 500
    assert_allclose([detector.score_samples(row[None])[0] for row in rows], detector.score_samples(rows))
    assert [detector.predict(row[None])[0] for row in rows] == detector.predict(rows).tolist()
    assert detector.score_samples(rows[:0]).shape == (0,)


def test_the_first_reason_names_the_broken_column_and_expects_its_true_value(detector):
    random = np.random.default_rng(0)
    true = CLEAN.rows(1000, 2)[0]
    rows, broken = true.copy(), random.integers(6, size=1000)
    rows[np.arange(1000), broken] += random.choice([-1, 1], 1000) * random.uniform(12, 20, 1000)
    firsts = [reasons[0] for reasons in detector.explain(rows)]
    assert np.mean([first["column"] for first in firsts] == broken) >= 0.95
    assert np.median(np.abs([first["expected"] for first in firsts] - true[np.arange(1000), broken])) < 1
    assert detector.explain(true[:5]) == [None] * 5


def test_a_row_that_breaks_only_a_correlation_gets_both_columns():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 5)), columns=list("abcde"))
    table["d"] = table["b"] + 0.1 * table["d"]
    table.loc[0] = [0.5, 1.0, -0.5, -1.0, 0.3]
    reasons = LocalSDCOR(top_reasons=2).fit(table).explain(table)[0]
    assert {each["column"]: round(each["expected"]) for each in reasons} == {"b": -1, "d": 1}
    assert sum(each["share"] for each in reasons) > 0.95


def test_a_gap_makes_no_outlier_and_hides_none():
    rows = CLEAN.rows(10_000)[0]
    gappy = np.arange(len(rows)) % 5 == 0
    rows[gappy, 1], rows[0, 3] = np.nan, rows[0, 3] + 15
    verdicts = LocalSDCOR().fit(rows).verdicts(rows)
    assert verdicts.flagged[gappy].mean() < 0.01
    assert verdicts.flagged[0]
    assert np.median(verdicts.score[gappy]) == pytest.approx(np.median(verdicts.score[~gappy]), rel=0.05)


def test_gaps_in_columns_that_never_vary_make_no_outlier():
    random = np.random.default_rng(0)
    rows = np.column_stack([random.normal(size=(4000, 2)), np.ones((4000, 40))])
    rows[::5, 2:] = np.nan
    assert LocalSDCOR().fit(rows).verdicts(rows).flagged[::5].mean() < 0.01


@pytest.mark.parametrize(("columns", "share"), [(6, 0.1), (40, 0.4)])
def test_it_fits_when_no_row_is_complete(columns, share):
    random = np.random.default_rng(0)
    rows, labels = Blobs(columns=columns, clusters=2).rows(5000)
    rows[random.random(rows.shape) < share] = np.nan
    rows[np.arange(len(rows)), random.integers(columns, size=len(rows))] = np.nan
    verdicts = LocalSDCOR().fit(rows).verdicts(rows)
    assert roc_auc_score(labels, verdicts.score) > 0.98
    assert verdicts.flagged[labels == 0].mean() < 0.01


def test_a_row_with_no_value_is_flagged_only_where_nulls_are_rare(detector):
    rows = CLEAN.rows(2000)[0]
    rows[::10] = np.nan
    verdicts = LocalSDCOR().fit(rows).verdicts(rows[:1])
    assert np.isnan(verdicts.score).all()
    assert not verdicts.flagged.any()
    assert detector.explain(rows[:1])[0][0]["kind"] == "null"


@pytest.mark.parametrize("wild", [np.inf, -np.inf, np.finfo(float).max])
def test_infinite_values_are_flagged_and_named_and_leave_the_model_alone(detector, wild):
    true = CLEAN.rows(6000)[0]
    rows = true.copy()
    rows[:600, 4] = wild
    poisoned = LocalSDCOR().fit(rows)
    verdicts = poisoned.verdicts(rows)
    assert np.isfinite(verdicts.score).all()
    assert verdicts.flagged[:600].all()
    assert_allclose(verdicts.score[600:], detector.verdicts(true).score[600:], atol=0.3)
    firsts = [reasons[0] for reasons in poisoned.explain(rows[:50])]
    assert {(first["column"], first["value"]) for first in firsts} == {(4, wild)}
    assert np.abs([first["expected"] for first in firsts] - true[:50, 4]).max() < 6


@pytest.mark.parametrize(
    ("settings", "shape", "message"),
    [
        ({"alpha": -1}, (50, 2), "alpha must be above 0"),
        ({"min_pts": 2.5}, (50, 2), "min_pts must be a whole number"),
        ({"threshold": 3, "contamination": 0.1}, (50, 2), "only one"),
        ({}, (4, 2), "only 4 rows"),
        ({}, (12, 2001), "limit is 2,000"),
    ],
)
def test_bad_settings_and_sizes_are_refused_by_name(settings, shape, message):
    with pytest.raises(InputError, match=message):
        LocalSDCOR(**settings).fit(np.ones(shape))


@pytest.mark.parametrize("named", [False, True])
def test_a_pickle_holds_the_saved_format_and_none_of_the_models_classes(named):
    rows = np.random.default_rng(0).normal(size=(500, 3))
    rows = pd.DataFrame(rows, columns=list("abc")) if named else rows
    detector = LocalSDCOR(random_state=0).fit(rows)
    pickled = pickle.dumps(detector)
    assert set(re.findall(rb"sdcor_spark[\w.]+", pickled)) == {
        b"sdcor_spark.local",
        b"sdcor_spark.storage.saved_model",
    }
    np.testing.assert_array_equal(pickle.loads(pickled).score_samples(rows), detector.score_samples(rows))
