"""The commands as users run them, in the tests' own Spark session."""

import gc
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score, roc_auc_score

from sdcor_spark import GateTripped, InputError, scan, score
from sdcor_spark.core.synthetic import Blobs
from sdcor_spark.inputs.text import reading
from sdcor_spark.job import runs
from sdcor_spark.job.cli import main
from sdcor_spark.job.cli.arguments import parse

FEATURES = ["amount", "items", "weight"]


def orders(day, rows=3000):
    values, labels = Blobs(columns=3, clusters=2, outliers=0.005).rows(rows, day)
    return pd.DataFrame(values, columns=FEATURES).assign(order_id=np.arange(rows) + day * rows, label=labels)


def saved(table, path):
    table.to_parquet(path)
    return path


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture
def sdcor(spark, capsys):
    def run(*arguments):
        code = main([str(each) for each in arguments])
        return code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def first_day(tmp_path_factory):
    return saved(orders(0), tmp_path_factory.mktemp("in") / "day0.parquet")


@pytest.fixture(scope="module")
def scanned(spark, first_day, tmp_path_factory):
    output = tmp_path_factory.mktemp("out") / "scan"
    scan(spark, first_day, output, label="label")
    return output


def test_shuttle_with_no_settings(sdcor, labelled_data, tmp_path):
    code, out, err = sdcor(
        "scan", labelled_data / "paper/shuttle.parquet", "--label", "label", "--output", tmp_path
    )
    rows = pd.read_parquet(tmp_path / "scores")
    assert (code, len(rows)) == (0, 49_097)
    assert roc_auc_score(rows.label, rows.outlier_score) > 0.95
    assert re.search(r"f\d is [-\d,.]+; rows like it have about", out)
    assert re.fullmatch(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d [^\r\x1b\n]+\n){4,}", err)


def test_the_summary_agrees_with_the_scores(scanned):
    rows, summary = pd.read_parquet(scanned / "scores"), summary_of(scanned)
    assert (summary["rows"], summary["flagged"], summary["clusters"]) == (3000, rows.is_outlier.sum(), 2)
    assert summary["features"] == [*FEATURES, "order_id"]
    assert (rows.is_outlier == (rows.outlier_score > summary["threshold"])).all()
    assert summary["auroc"] == pytest.approx(roc_auc_score(rows.label, rows.outlier_score))
    assert summary["average_precision"] == pytest.approx(
        average_precision_score(rows.label, rows.outlier_score)
    )
    top = rows[rows.is_outlier].nlargest(20, "outlier_score")
    assert [row["keys"]["order_id"] for row in summary["top"]] == top.order_id.astype(str).tolist()
    assert max(len(reasons) for reasons in top.outlier_reasons) == 3
    assert sum(each["rows"] for each in summary["findings"] if each["flagged"]) == summary["flagged"]
    assert (
        summary["blamed"]
        == pd.Series([each[0]["column"] for each in rows.outlier_reasons.dropna()]).value_counts().to_dict()
    )


def test_both_readers_give_the_same_result_from_one_model_beyond_the_sample(spark, scanned, tmp_path):
    table = orders(1, 60_000)
    table.loc[:4, FEATURES] = np.nan
    large = saved(table, tmp_path / "large.parquet")
    direct, by_spark = (
        score(spark, large, scanned, tmp_path / reader, reader=reader, label="label")
        for reader in ("auto", "spark")
    )
    assert (direct["reader"], by_spark["reader"], direct["unscored"]) == ("pyarrow", "spark", 0)
    assert {each["id"]: each["rows"] for each in direct["findings"]}["null:amount"] == 5
    for name in ("rows", "flagged", "unscored", "blamed", "findings"):
        assert direct[name] == by_spark[name]
    assert [row["keys"] for row in direct["top"]] == [row["keys"] for row in by_spark["top"]]
    frames = [spark.read.parquet(str(tmp_path / reader / "scores")) for reader in ("auto", "spark")]
    assert frames[0].dtypes == frames[1].dtypes
    assert_allclose(
        *(frame.select("order_id", "outlier_score").toPandas().sort_values("order_id") for frame in frames)
    )


def test_the_gate_passes_an_unchanged_day_and_names_a_shifted_column(sdcor, spark, scanned, tmp_path):
    gated = ["--model", scanned / "model", "--fail-above", 0.02, "--output"]
    assert sdcor("score", saved(orders(1), tmp_path / "1.parquet"), *gated, tmp_path / "1")[0] == 0
    assert summary_of(tmp_path / "1")["drift"]["columns"] == []

    shifted = saved(orders(2).eval("weight = weight + 8"), tmp_path / "2.parquet")
    code, out, err = sdcor("score", shifted, *gated, tmp_path / "2")
    assert code == 3
    assert err.splitlines()[-1].endswith("Moved: weight.")
    assert "weight: its median went from" in out
    assert len(pd.read_parquet(tmp_path / "2" / "scores")) == 3000
    with pytest.raises(GateTripped, match="above the limit of 0%"):
        scan(spark, shifted, tmp_path / "3", fail_above=0)


def test_fit_then_update_in_place_counts_a_retried_day_once(sdcor, first_day, tmp_path):
    out, second_day = tmp_path / "out", saved(orders(1), tmp_path / "day1.parquet")
    assert sdcor("fit", first_day, "--label", "label", "--output", out)[0] == 0
    assert not (out / "scores").exists()
    learnt = []
    for day in (second_day, second_day, first_day):
        assert sdcor("update", day, "--model", out / "model", "--output", out, "--overwrite")[0] == 0
        learnt.append((summary_of(out)["rows"], summary_of(out)["already_learnt"]))
    assert learnt == [(6000, False), (6000, True), (6000, True)]


def test_of_two_racing_updates_neither_is_lost_in_silence(sdcor, first_day, tmp_path, monkeypatch):
    out, days = tmp_path / "out", [saved(orders(day), tmp_path / f"{day}.parquet") for day in (1, 2)]
    in_place, real = ["--model", out, "--output", out, "--overwrite"], runs.update_table

    def after_a_whole_rival_run(*arguments):
        monkeypatch.undo()
        assert sdcor("update", days[1], *in_place)[0] == 0
        return real(*arguments)

    sdcor("fit", first_day, "--label", "label", "--output", out)
    monkeypatch.setattr(runs, "update_table", after_a_whole_rival_run)
    code, _, err = sdcor("update", days[0], *in_place)
    assert (code, summary_of(out)["rows"], summary_of(out)["input"]) == (2, 6000, str(days[1]))
    assert "Another run replaced" in err
    assert (sdcor("update", days[0], *in_place)[0], summary_of(out)["rows"]) == (0, 9000)


def test_a_day_with_no_rows_scores_to_an_empty_result(spark, scanned, first_day, tmp_path):
    summary = score(spark, first_day, scanned, tmp_path, where="order_id < 0", fail_above=0)
    assert (summary["rows"], summary["flagged"]) == (0, 0)
    assert "outlier_score" in spark.read.parquet(str(tmp_path / "scores")).columns


def test_a_day_with_no_values_neither_passes_the_gate_nor_is_learnt(sdcor, scanned, tmp_path):
    blank = saved(orders(1).assign(**dict.fromkeys(FEATURES, np.nan)), tmp_path / "blank.parquet")
    assert (
        sdcor("score", blank, "--fail-above", 0.02, "--model", scanned, "--output", tmp_path / "scored")[0]
        == 3
    )
    code, _, err = sdcor("update", blank, "--model", scanned, "--output", tmp_path / "out")
    assert (code, (tmp_path / "out").exists()) == (2, False)
    assert "has a value in any numeric feature" in err


def test_one_day_of_a_partitioned_table_is_read_directly(spark, scanned, tmp_path):
    pd.concat([orders(day).assign(day=day) for day in (1, 2)]).to_parquet(
        tmp_path / "in", partition_cols=["day"]
    )
    summary = score(spark, tmp_path / "in", scanned, tmp_path / "out", where="day = 2")
    rows = pd.read_parquet(tmp_path / "out" / "scores")
    assert (summary["reader"], summary["rows"]) == ("pyarrow", 3000)
    assert (rows.order_id.tolist(), set(rows.day)) == (orders(2).order_id.tolist(), {2})


@pytest.mark.parametrize(("step", "reader"), [("1001us", "pyarrow"), ("1001ns", "spark")])
def test_pandas_nanoseconds_come_out_whole_through_either_reader(spark, tmp_path, step, reader):
    times = pd.date_range("1969-12-31 23:59:59.9999", periods=500, freq=step)
    table = orders(0, 500).assign(at=times, utc=times.tz_localize("UTC"))
    table.to_parquet(tmp_path / "in.parquet", version="2.6")
    summary = scan(spark, tmp_path / "in.parquet", tmp_path / "out", where="order_id >= 0")
    rows = pd.read_parquet(tmp_path / "out" / "scores")
    assert summary["reader"] == reader
    assert (pd.to_datetime(rows["at"]).tolist(), pd.to_datetime(rows.utc).tolist()) == (
        list(times),
        list(table.utc),
    )
    assert spark.read.parquet(str(tmp_path / "out" / "scores")).count() == 500


@pytest.mark.parametrize(("format", "parses"), [("csv", 0), ("json", 1)])
def test_text_is_seldom_parsed_after_its_check_and_nothing_stays_on_disk(
    spark, tmp_path, monkeypatch, format, parses
):
    source, reads, real = tmp_path / f"in.{format}", [], reading.content_of
    table = orders(0, 500)
    table.to_csv(source, index=False) if format == "csv" else table.to_json(
        source, orient="records", lines=True
    )
    monkeypatch.setattr(reading, "content_of", lambda *span: reads.append(span) or real(*span))
    summary = scan(spark, source, tmp_path / "out")
    assert (summary["reader"], summary["rows"], len(reads)) == ("pyarrow", 500, parses)
    assert scan(spark, source, tmp_path / "by spark", reader="spark")["reader"] == "spark"
    assert pd.read_parquet(tmp_path / "out/scores").equals(pd.read_parquet(tmp_path / "by spark/scores"))
    gc.collect()
    assert not list(Path(spark.sparkContext._temp_dir).glob("*/0-0.*"))
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


def test_a_config_file_gives_any_flag_and_flags_win(sdcor, first_day, tmp_path):
    config = tmp_path / "job.toml"
    config.write_text(
        f"input = '{first_day}'\noutput = '{tmp_path / 'out'}'\nfeatures = ['amount', 'items']\n"
        "where = 'order_id < 1000'\nthreshold = 99\nreport-rows = 0\n"
    )
    assert sdcor("scan", "--config", config, "--contamination", 0.05)[0] == 0
    summary = summary_of(tmp_path / "out")
    assert (summary["rows"], summary["flagged"], summary["features"], summary["top"]) == (
        1000,
        50,
        FEATURES[:2],
        [],
    )


def test_a_config_files_options_keep_the_dots_in_their_names(tmp_path):
    config = tmp_path / "job.toml"
    arguments = ["scan", "in", "--output", "out", "--config", str(config), "--option", "sep=;"]
    config.write_text("[options]\nssl.mode = 'require'\nsep = ','\n")
    assert parse(arguments).options["options"] == {"ssl.mode": "require", "sep": ";"}
    config.write_text("options = ['sep=,']")
    with pytest.raises(InputError, match="options must be a table"):
        parse(arguments)


def test_features_may_be_named_by_numbers_as_in_pandas(spark, tmp_path):
    table = saved(orders(0, 100).rename(columns={"amount": "0"}), tmp_path / "in.parquet")
    assert runs.fit(spark, table, tmp_path / "out", features=[0])["features"] == ["0"]


def test_an_existing_output_is_replaced_only_with_overwrite(sdcor, first_day, tmp_path):
    assert sdcor("scan", first_day, "--output", tmp_path)[0] == 0
    assert sdcor("scan", first_day, "--output", tmp_path, "--features", "items")[0] == 2
    assert len(summary_of(tmp_path)["features"]) > 1
    assert sdcor("scan", first_day, "--output", tmp_path, "--features", "items", "--overwrite")[0] == 0
    assert summary_of(tmp_path)["features"] == ["items"]


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (None, [], "No file, folder or table matches"),
        (orders(0, 50), ["--features", "amont"], "no column 'amont'.*Did you mean 'amount'"),
        (orders(0, 50), ["--label", "truth"], "no column 'truth'"),
        (orders(0, 50), ["--label", "weight"], "The label 'weight' holds"),
        (orders(0, 50), ["--label", "label", "--features", "label"], "'label' is the label"),
        (orders(0, 50), ["--group-by", "weight"], "'weight' holds fractions"),
        (orders(0, 50).assign(is_outlier=1), [], "already a column named 'is_outlier'.*--prediction-col"),
        (orders(0, 0), [], "has no rows"),
        (orders(0, 50), ["--where", ""], "where must be a condition"),
        (orders(0, 3), [], "only 3 rows"),
        (orders(0, 50), ["--alpha", "-1"], "alpha must be above 0"),
        (orders(0, 50), ["--contamination", "nan"], "contamination must be above 0"),
        (orders(0, 50), ["--eps", "wide"], "invalid float value"),
        (orders(0, 50), ["--min-ptz", "4"], "no flag '--min-ptz'. Did you mean '--min-pts'"),
        (orders(0, 50), ["--method", "lof", "--top-reasons", "2"], "lof cannot use '--top-reasons'"),
        (orders(0, 50), ["--config", "job.toml"], "no key .* 'fail-abov'. Did you mean 'fail-above'"),
    ],
)
def test_bad_input_gives_one_line_and_exit_code_2_and_writes_nothing(
    sdcor, tmp_path, monkeypatch, table, flags, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.toml").write_text("fail-abov = 0.1")
    if table is not None:
        saved(table, "in.parquet")
    before = set(tmp_path.iterdir())
    code, out, err = sdcor("scan", "in.parquet", "--output", "new/out", "--quiet", *flags)
    assert (code, out) == (2, "")
    assert re.fullmatch(f"sdcor: .*{message}.*\n", err)
    assert set(tmp_path.iterdir()) == before


def test_text_from_the_table_cannot_steer_the_terminal(sdcor, tmp_path):
    table = saved(orders(0).rename(columns={"amount": "a\x1b[2J\nb"}), tmp_path / "in.parquet")
    assert r"a\x1b[2J\nb, items" in sdcor("scan", table, "--output", tmp_path / "out")[1]


def test_generate_then_evaluate_then_compare(sdcor, tmp_path):
    table = tmp_path / "table"
    assert sdcor("generate", table, "--rows", 2501, "--columns", 4, "--files", 2)[0] == 0
    assert pd.read_parquet(table).shape == (2501, 5)

    code, out, err = sdcor("evaluate", table, "--label", "label", "--runs", 2)
    measures = {
        line[:17].strip(): [float(each) for each in line[17:].split()] for line in out.splitlines()[1:]
    }
    assert list(measures) == ["AUROC", "average precision", "precision", "recall", "F1", "seconds"]
    assert (code, measures["AUROC"]) == (0, pytest.approx([1, 0], abs=1e-3))
    assert "Run 2 of 2" in err

    code, out, _ = sdcor("compare", table, "--label", "label", "--methods", "sdcor,knn")
    assert code == 0
    assert re.search(r"^knn +[\d.]+ +\d+ +(1.000|0.99\d)", out, re.MULTILINE)
    assert re.search(r"top 25 rows:\n.*\nsdcor +100% +[6-9]\d%|100% +100%", out)


def test_a_table_keeps_a_cluster_column_of_its_own(spark, tmp_path):
    table = orders(0, 300).assign(Cluster=["east", "west"] * 150)
    table.to_parquet(tmp_path / "rows.parquet")
    scan(spark, tmp_path / "rows.parquet", tmp_path / "out")
    scores = pd.read_parquet(tmp_path / "out/scores")
    assert scores.Cluster.tolist() == table.Cluster.tolist()
    assert scores.outlier_cluster.min() == 0
