import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics

from sdcor_spark import SDCOR, InputError, SDCORModel
from sdcor_spark.core.synthetic import Blobs
from sdcor_spark.local import LocalKNN, LocalSDCOR
from sdcor_spark.report import plots
from sdcor_spark.report.plots import inputs as plots_inputs
from tests.report import tables

matplotlib.use("Agg")
ROWS, LABELS = Blobs(columns=2, clusters=3).rows(6000)
OF_ROWS = ("scored_rows", "top_outliers")
OF_LABELS = ("labelled_data", "accuracy_by_chunk")
OF_HISTORY = ("sample_clusters", "k_distances", "swarm_costs", "rows_by_chunk", "accuracy_by_chunk")


def draw(name, model, rows=ROWS, labels=LABELS, **options):
    arguments = [rows, labels] if name in OF_LABELS else [rows] if name in OF_ROWS else []
    ax = Figure().subplots()
    assert getattr(plots, name)(model, *arguments, ax=ax, **options) is ax
    return ax


def points(ax):
    return {each.get_label(): np.asarray(each.get_offsets()) for each in ax.collections}


def lines(ax):
    return {each.get_label(): np.asarray(each.get_ydata()) for each in ax.lines}


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.fixture(scope="module")
def model():
    return LocalSDCOR(random_state=0, eps_search="pso", swarm_rounds=3, swarm_particles=3).fit(ROWS)


@pytest.fixture(scope="module")
def history(model):
    return model.model_.detector.history


def test_labelled_data_parts_the_rows_by_label(model):
    drawn = points(draw("labelled_data", model))
    assert_close(drawn["Outlier"], ROWS[LABELS == 1])
    assert_close(drawn["Normal"], ROWS[LABELS == 0])


def test_sample_clusters_draws_what_dbscan_found_in_the_columns_own_units(model, history):
    drawn, rows = points(draw("sample_clusters", model)), model.model_.scaling.invert(history.seeding.rows)
    assert_close(drawn["Noise"], rows[history.seeding.labels == -1])
    assert_close(drawn["Cluster 1"], rows[history.seeding.labels == 1])


@pytest.mark.parametrize("chunk", [None, 1])
def test_retained_set_draws_the_undecided_rows_and_the_centres(model, history, chunk):
    drawn, invert = points(draw("retained_set", model, chunk=chunk)), model.model_.scaling.invert
    state = history.steps[chunk] if chunk else history.last
    assert_close(drawn["Retained rows"], invert(state.retained.rows))
    assert_close(drawn["Minicluster centres"], invert(np.array([each.mean for each in state.gaussians])))


def test_means_and_regenerated_points_lie_on_their_clusters(model):
    means, regenerated = (points(draw(name, model)) for name in ("means", "regenerated_points"))
    cluster = model.verdicts(ROWS).cluster
    for number, final in enumerate(means["Final means"]):
        own = ROWS[(cluster == number) & (LABELS == 0)]
        for found in (final, means[f"Cluster {number}"][0], regenerated[f"Cluster {number}"].mean(axis=0)):
            np.testing.assert_allclose(found, own.mean(axis=0), atol=0.3)
        np.testing.assert_allclose(regenerated[f"Cluster {number}"].std(axis=0), own.std(axis=0), rtol=0.25)


def test_scored_rows_are_sized_by_score_times_the_factor(model):
    verdicts = model.verdicts(ROWS)
    single, double = (draw("scored_rows", model, size_factor=each).collections[0] for each in (1, 2))
    assert_close(single.get_offsets(), ROWS[verdicts.cluster == 0])
    assert np.corrcoef(single.get_sizes(), verdicts.score[verdicts.cluster == 0])[0, 1] > 0.999
    assert_close(double.get_sizes(), 2 * single.get_sizes())


def test_top_outliers_come_from_all_rows_though_the_others_are_sampled(model, monkeypatch):
    monkeypatch.setattr(plots_inputs, "MOST_ROWS", 100)
    drawn = points(draw("top_outliers", model, n=7))
    assert_close(drawn["Top outliers"], ROWS[np.argsort(model.score_samples(ROWS))[:7]])
    assert 90 < len(drawn["Other rows"]) <= 100


def test_the_search_plots_draw_the_distances_eps_and_costs(model, history):
    distances, eps = lines(draw("k_distances", model)).values()
    assert_close(distances, sorted(history.seeding.k_distances, reverse=True))
    assert_close(eps, model.chosen_settings_["eps"])
    assert_close(lines(draw("swarm_costs", model))["Best cost"], history.seeding.swarm_costs)


def test_absorbed_and_retained_rows_add_up_to_the_table(model):
    drawn = lines(draw("rows_by_chunk", model))
    total = drawn["Absorbed"] + drawn["Retained"]
    assert (np.diff(total) > 0).all()
    assert total[-1] == pytest.approx(len(ROWS))


def test_accuracy_ends_at_the_fitted_models_own(model, history):
    noisy = LABELS | (np.arange(len(LABELS)) % 100 == 0)
    drawn, verdicts = lines(draw("accuracy_by_chunk", model, labels=noisy)), model.verdicts(ROWS)
    assert {name: values[-1] for name, values in drawn.items()} == pytest.approx(
        {
            "AUROC": metrics.roc_auc_score(noisy, verdicts.score),
            "Average precision": metrics.average_precision_score(noisy, verdicts.score),
            "Precision": noisy[verdicts.flagged].mean(),
            "Recall": verdicts.flagged[noisy == 1].mean(),
            "F1": metrics.f1_score(noisy, verdicts.flagged),
        }
    )
    assert len(drawn["AUROC"]) == len(history.steps)
    assert drawn["AUROC"][0] != drawn["AUROC"][-1]


@pytest.fixture(scope="module", params=[1, 3], ids=["one column", "three columns"])
def messy(request):
    table = tables.messy()[[tables.DOLLARS, tables.MARKUP, tables.LONG][: request.param]][:800]
    fitted = LocalSDCOR(random_state=0, eps_search="pso", swarm_rounds=2, swarm_particles=2).fit(table)
    return fitted, table.assign(wrong=table.index < 12)


@pytest.mark.parametrize("name", plots.__all__)
def test_every_plot_of_a_messy_table_renders_with_plain_labels(messy, name):
    ax = draw(name, *messy, "wrong")
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=20)
    assert 0 < len(ax.get_xlabel()) < 100
    assert 0 < len(ax.get_ylabel()) < 100
    assert all(np.isfinite(each).all() for each in points(ax).values())


def test_a_name_with_dollar_signs_is_not_typeset_and_a_wild_row_is_owned_up_to():
    table = pd.DataFrame(ROWS[:500], columns=[r"$\frac{a$", "<b>"])
    ax = plots.scored_rows(LocalKNN(random_state=0).fit(table), table.replace(ROWS[0, 0], 1e12))
    ax.figure.canvas.draw()
    assert (ax.get_xlabel(), ax.get_ylabel()) == tuple(table.columns)
    assert ax.get_legend().get_title().get_text().startswith("1 far point")
    assert ax.get_xlim()[1] < 1000


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("means", {"model": LocalSDCOR()}, "call fit first"),
        ("retained_set", {"chunk": 999}, "no chunk 999"),
        ("scored_rows", {"rows": ROWS[:, :1]}, "has 2 columns"),
        ("scored_rows", {"rows": ROWS[:0]}, "no row"),
        ("scored_rows", {"size_factor": 0}, "above 0"),
        ("top_outliers", {"n": 0}, "from 1 to"),
        ("labelled_data", {"labels": "label"}, "no column 'label'"),
        ("labelled_data", {"labels": LABELS[:5]}, "5 labels for 6,000 rows"),
        ("labelled_data", {"labels": LABELS - 1}, "1 or True"),
        ("accuracy_by_chunk", {"labels": 0 * LABELS}, "both outliers and normal"),
    ],
)
def test_a_call_that_cannot_be_drawn_says_why(model, name, changes, message):
    with pytest.raises(InputError, match=message):
        draw(name, **{"model": model} | changes)


def test_a_stage_that_the_fit_did_not_have_is_refused():
    with pytest.raises(InputError, match="the method is knn"):
        draw("means", LocalKNN().fit(ROWS[:100]))
    with pytest.raises(InputError, match="swarm did not run"):
        draw("swarm_costs", LocalSDCOR().fit(ROWS[:100]))


def test_a_spark_model_draws_any_form_of_rows_and_needs_its_history_only_for_some(spark, model, tmp_path):
    table = pd.DataFrame(ROWS, columns=["a.b", "c"]).assign(wrong=LABELS)[:1500]
    table.to_parquet(tmp_path / "rows.parquet")
    frame = spark.read.parquet(str(tmp_path / "rows.parquet"))
    fitted = SDCOR(inputCols=["a.b", "c"]).fit(frame)
    forms = [(frame, "wrong"), (table, "wrong"), (ROWS[:1500], LABELS[:1500])]
    for front, rows, labels in [(model, frame, "wrong"), *((fitted, *form) for form in forms)]:
        assert_close(
            points(draw("labelled_data", front, rows, labels))["Outlier"], ROWS[:1500][table.wrong == 1]
        )
    tops = [points(draw("top_outliers", fitted, rows, n=5))["Top outliers"] for rows, _ in forms]
    assert_close(tops[1:], [tops[0]] * 2)
    assert len(points(draw("sample_clusters", fitted))) >= 3

    fitted.save(str(tmp_path / "model"))
    loaded = SDCORModel.load(str(tmp_path / "model"))
    for name in plots.__all__:
        if name in OF_HISTORY:
            with pytest.raises(InputError, match="needs the history"):
                draw(name, loaded)
        else:
            assert points(draw(name, loaded))
