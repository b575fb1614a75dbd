"""The arithmetic behind the page, with no JVM."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

from sdcor_spark.core.stats.histogram import INLIER, OUTLIER, UNLABELLED, ScoreHistogram
from sdcor_spark.core.synthetic import Blobs
from sdcor_spark.local import LocalSDCOR
from sdcor_spark.report import style, words
from sdcor_spark.report.page.axes import Axis
from sdcor_spark.report.page.distribution import label_curves, score_bars
from sdcor_spark.report.page.profiles import likely_reasons, profile
from sdcor_spark.report.page.verdict import Verdict
from sdcor_spark.report.projection import Plane, frame

scores = st.floats(-1e3, 1e3).map(lambda value: round(value, 6) + 0.0)


@given(st.lists(scores | st.just(1e30), min_size=1, max_size=50), scores)
def test_the_bars_hold_every_score_on_its_side_of_the_threshold(values, threshold):
    bars = score_bars(ScoreHistogram.empty().counting(np.array(values), UNLABELLED), threshold)
    assert len(bars["counts"]) <= 63
    assert sum(bars["counts"]) == len(values)
    assert sum(bars["counts"][bars["normal_bars"] :]) == sum(value > threshold for value in values)


def test_the_thinned_roc_curve_keeps_its_area():
    random = np.random.default_rng(0)
    normal, odd = random.normal(size=20_000), random.normal(1.5, size=500)
    curves = label_curves(ScoreHistogram.empty().counting(normal, INLIER).counting(odd, OUTLIER))
    x, y = np.array(curves["false_rate"]), np.array(curves["recall"])
    assert len(x) <= 300
    expected = roc_auc_score([0] * len(normal) + [1] * len(odd), np.concatenate([normal, odd]))
    assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(expected, abs=0.002)


@given(st.floats(-1e6, 1e6), st.floats(0.01, 1e6), st.integers(-20, 20))
def test_an_axis_has_a_few_distinct_ticks_inside_it(low, span, power):
    axis = Axis.even("", low * 10.0**power, (low + span) * 10.0**power)
    assert 1 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 6
    assert all(0 <= axis.at(value) <= 100 for value, _ in axis.ticks)


def test_wide_rows_go_on_their_principal_components():
    rows, _ = Blobs(columns=30, clusters=3, outliers=0).rows(600)
    model = LocalSDCOR(random_state=0).fit(rows).model_
    points = Plane(model, rows, list(map(str, range(30)))).place(rows)
    for found, expected in zip(points.T, PCA(2).fit_transform(model.scaled(rows)).T, strict=True):
        assert abs(np.corrcoef(found, expected)[0, 1]) > 0.999


def test_a_frame_takes_in_near_points_and_not_wild_ones():
    usual = np.random.default_rng(0).random((500, 2))
    low, high = frame(usual, np.array([[1.6, 0.5], [0.5, 1e30]]), reach=1)
    assert (low < 0).all()
    assert 1.6 < high[0] < 2
    assert 1 < high[1] < 1.2


def test_a_profile_passes_over_gaps_and_keeps_a_small_segment_to_itself():
    rows = np.append(np.arange(101.0), [np.nan, np.inf, 5, 6])[:, None]
    (line,) = profile(rows, np.repeat([0, 1], [103, 2]), 2, ["x"], [])
    assert line["cells"] == [["50", "10 to 90"], None]


def test_a_likely_reason_expects_what_similar_rows_have():
    along = np.linspace(0, 10, 101)
    normal, odd = np.column_stack([along, along, 2 * along]), np.array([[3, 3, 500.0]])
    ((first, *_),) = likely_reasons(odd, odd, normal, normal, "abc")
    assert (first["column"], first["value"], first["expected"]) == ("c", 500, pytest.approx(6))


@pytest.mark.parametrize(
    ("changes", "concern"),
    [
        ({}, None),
        ({"gate": {"fail_above": 0.01, "tripped": True}}, "above the limit of 1%"),
        ({"flagged_share": 0.2}, "More than 5%"),
        ({"drift": {"flagged_share_at_fit": 0.001, "columns": [], "clusters": []}}, "only 0.1%"),
        ({"drift": {"flagged_share_at_fit": 0.015, "columns": [], "clusters": []}}, None),
        ({"drift": {"flagged_share_at_fit": 0.02, "columns": [], "clusters": [{}]}}, "1 cluster grew"),
    ],
)
def test_the_verdict_asks_for_attention_only_with_a_cause(changes, concern):
    summary = {"rows": 10_000, "flagged": 200, "flagged_share": 0.02, "unscored": 0} | changes
    verdict = Verdict.of({"summary": summary, "bars": None, "share_asked": None})
    assert verdict.level == ("attention" if concern else "look")
    assert (concern or "worth a look") in verdict.sentence


def test_nearly_all_is_not_called_all():
    assert [words.percent(share) for share in (0.994, 0.999, 1)] == ["99%", "over 99%", "100%"]


def test_clusters_differ_in_colour_or_marker_and_never_look_like_outliers():
    looks = {(style.colour(number), style.marker(number)) for number in range(-1, 40)}
    assert len(looks) == 41
    assert style.OUTLIER not in {colour for colour, _ in looks}
