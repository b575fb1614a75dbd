"""What the manual of release 0.1.0 showed must keep working. Never bring these copies up to date."""

import json
import pkgutil
import shlex

import numpy as np
import pandas as pd
import pytest

from sdcor_spark.job.cli.arguments import parse

METHODS = ["SDCOR", "SDO", "SDOclust", "MicroPartition", "KNN", "LOF", "Parzen", "KMeans", "DBSCAN"]
NAMES = [
    *["scan", "fit", "score", "update", "GateTripped", "InputError"],
    *(form.format(method) for method in METHODS for form in ("{}", "{}Model", "local.Local{}")),
    *["core.synthetic.Blobs", "job.cli.main", "spark.storage.storage_for", "report.words.reason"],
    *(
        f"report.plots.{name}"
        for name in "labelled_data k_distances sample_clusters swarm_costs retained_set rows_by_chunk".split()  # noqa: SIM905
        + "accuracy_by_chunk means regenerated_points scored_rows top_outliers".split()  # noqa: SIM905
    ),
]
COMMANDS = """
scan orders.parquet --output out --report-rows 0
scan orders.parquet --output out --no-report --method sdo --master sc://host:15002
scan hdfs:///lake/orders "--where=day = '2026-03-01'" --output=hdfs:///scans --overwrite --fail-above=0.02
compare in.parquet --methods sdcor,sdo,knn --label label
report out --report-rows 5
fit orders --where "day < '2026-03-01'" --output baseline
score orders --model baseline/model --output scans/2026-03-01 --fail-above 0.02
update orders --model baseline/model --output baseline --overwrite --forget 0.02
"""
CONFIG = """
output = "scans/orders"
features = ["amount", "items"]
overwrite = true
top-reasons = 3
fail-above = 0.02

[options]
decimal = ","
"""


@pytest.fixture
def rows():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=["amount", "items"])
    table.loc[0, "amount"] = 50
    return table


@pytest.mark.parametrize("name", NAMES)
def test_a_released_name_is_still_there(name):
    module, _, member = f"sdcor_spark.{name}".rpartition(".")
    assert callable(pkgutil.resolve_name(f"{module}:{member}"))


@pytest.mark.parametrize("command", COMMANDS.strip().splitlines())
def test_a_released_command_is_still_understood(command):
    assert parse(shlex.split(command)).paths


def test_a_released_config_file_is_still_understood(tmp_path):
    (tmp_path / "scan.toml").write_text(CONFIG)
    assert parse(["scan", "in", "--config", str(tmp_path / "scan.toml")]).options["top_reasons"] == 3


def test_the_released_examples_of_the_job(spark, rows, tmp_path):
    from sdcor_spark import fit, scan, score, update
    from sdcor_spark.spark.storage import storage_for

    source, out, baseline = (str(tmp_path / name) for name in ("orders.parquet", "out", "baseline"))
    rows.to_parquet(source)
    summary = scan(spark, source, out, features=["amount", "items"], overwrite=True)
    assert json.loads(json.dumps({key: summary[key] for key in ("rows", "flagged", "output")}))["rows"] == 600
    assert score(spark, source, f"{out}/model", f"{out}2", fail_above=0.02)["flagged"] == summary["flagged"]
    fit(spark, source, baseline)
    assert update(spark, source, f"{baseline}/model", baseline, overwrite=True)["already_learnt"]
    storage = storage_for(spark, out)
    assert storage.exists(f"{out}/report.html")
    assert "<html" in storage.read_bytes(f"{out}/report.html").decode()


def test_the_released_examples_of_the_estimators(spark, rows, tmp_path):
    from sdcor_spark import SDCOR, SDCORModel, SDOclust
    from sdcor_spark.report import plots, words
    from sdcor_spark.report.clusion import plot_clusion

    df = spark.createDataFrame(rows)
    model = SDCOR(inputCols=["amount", "items"], topReasons=2).fit(df)
    flagged = model.transform(df).where("is_outlier").orderBy("outlier_score", ascending=False)
    assert words.reason(flagged.first().outlier_reasons[0]).startswith("amount is 50")
    reason = (
        flagged.selectExpr("inline(outlier_reasons)").selectExpr("column", "value", "round(expected)").first()
    )
    assert reason[:2] == ("amount", 50)
    model.write().overwrite().save(str(tmp_path / "model"))
    assert SDCORModel.load(str(tmp_path / "model")).update(df.limit(500)).summary.rows == 1100
    assert SDOclust().fit(df).transform(df).first().is_outlier
    plots.top_outliers(model, df, n=50).figure.savefig(tmp_path / "top.png")
    plot_clusion(model.fitted.model)


def test_the_released_examples_without_spark(rows):
    from sdcor_spark.local import LocalKNN, LocalSDCOR
    from sdcor_spark.report.clusion import plot_clusion

    detector = LocalSDCOR(random_state=0).fit(rows)
    assert detector.score_samples(rows).argmin() == 0
    assert (detector.predict(rows)[0], detector.verdicts(rows).cluster[1], detector.n_clusters_) == (-1, 0, 1)
    assert detector.explain(rows)[0][0]["column"] == "amount"
    assert LocalKNN(knn_score="mean").fit(rows).score_samples(rows).argmin() == 0
    plot_clusion(detector.model_, rows=rows.to_numpy())

    searched = LocalSDCOR(eps_search="pso", swarm_rounds=2).fit(rows)
    assert LocalSDCOR(**searched.chosen_settings_).fit(rows).chosen_settings_ == searched.chosen_settings_
    seeding = searched.model_.detector.history.seeding
    assert min(len(seeding.k_distances), len(seeding.swarm_costs)) > 0
