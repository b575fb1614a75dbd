import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

import sdcor_spark
from sdcor_spark import InputError, scan, score
from sdcor_spark.job import reporting
from sdcor_spark.methods import METHODS
from tests.report import tables

DOCUMENTS = ("report.html", "report.json", "summary.json")


def read(output, name="report.json"):
    return json.loads((output / name).read_text())


@pytest.fixture
def copied(scanned, tmp_path):
    return shutil.copytree(scanned("clean"), tmp_path / "out")


@pytest.fixture
def small(tmp_path):
    tables.orders(400).to_parquet(tmp_path / "small.parquet", index=False)
    return str(tmp_path / "small.parquet")


def assert_shows_no_row(output, table):
    text = "".join((output / name).read_text() for name in DOCUMENTS)
    assert "A-7" not in text
    assert "9412" not in text
    assert not re.search('class="(dots|ring|pin)', text)
    numbers = set(map(float, re.findall(r"\d+\.\d+", text)))
    assert not numbers & set(table[["items", "amount", "distance"]].to_numpy().ravel())
    assert read(output)["map"]["rows"] is None
    assert min(count for *_, count in read(output)["map"]["cells"]) >= 5


def test_with_no_rows_asked_for_no_file_shows_one(scanned):
    assert_shows_no_row(scanned("private"), tables.orders())
    assert read(scanned("drifted_private"), "summary.json")["drift"]["columns"]
    assert_shows_no_row(scanned("drifted_private"), tables.drifted())


@pytest.mark.parametrize("afterwards", [False, True])
def test_with_no_rows_asked_for_no_rare_value_shows(spark, tmp_path, afterwards):
    def table(name, people):
        random = np.random.default_rng(0)
        rows = pd.DataFrame(random.normal(size=(len(people), 2)), columns=["a", "b"])
        rows.loc[0, "a"] = 50
        rows.assign(person=people, plan="basic").to_parquet(path := tmp_path / f"{name}.parquet")
        return str(path)

    def shown(run, *paths, **options):
        output = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        run(spark, *paths, str(output), report_rows=20 * afterwards, **options)
        if afterwards:
            assert "-of-example" in (output / "report.html").read_text()
            reporting.rebuild(str(output), report_rows=0)
        text = "".join((output / name).read_text() for name in DOCUMENTS)
        assert "-of-example" not in text
        return output, text

    people = [f"p{number}-of-example" for number in range(176)]
    typical, text = shown(scan, table("typical", np.resize(people, 3000)))
    assert "basic" in text
    _, text = shown(score, table("drifted", people[:1] * 17 + people[1:20]), str(typical))
    assert "share of one rare category" in text
    grouped, _ = shown(scan, table("grouped", np.resize(people[:110], 6600)), group_by=["person"])
    shown(score, table("one_group", people[:1] * 17), str(grouped))


def test_times_are_shown_plainly(spark, tmp_path):
    amounts = np.append(np.random.default_rng(0).normal(size=399), 50)
    # A time names its row only if it tells the rows apart.
    times = pd.date_range("2020-01-02 03:04:05", periods=400, freq="min", tz="UTC")
    table = pd.DataFrame({"amount": amounts, "at": times})
    table.to_parquet(tmp_path / "table.parquet", coerce_timestamps="us")
    scan(spark, str(tmp_path / "table.parquet"), str(tmp_path / "out"))
    rest = (tmp_path / "out" / "report.html").read_text().partition("</header>")[2]
    assert re.search(r"2020-01-0[12] \d\d:\d\d:05(?!\.)", rest)


def test_rebuilding_with_no_rows_takes_them_out_of_every_file(copied):
    assert "A-70000" in (copied / "report.html").read_text()
    reporting.rebuild(str(copied), report_rows=0)
    assert_shows_no_row(copied, tables.orders())


def test_rebuilding_with_fewer_rows_loses_none_and_more_are_refused(copied, scanned, tmp_path):
    reporting.rebuild(copied.as_uri(), report_rows=2)
    assert set(re.findall(r"A-7\d+", (copied / "report.html").read_text())) == {"A-70000", "A-70001"}
    assert read(copied) == read(scanned("clean"))
    with pytest.raises(InputError, match="kept 20 top rows"):
        reporting.rebuild(shutil.copytree(scanned("drifted"), tmp_path / "drifted"), report_rows=21)


def test_the_command_rebuilds_the_same_page_from_a_zip_with_no_java_or_matplotlib(copied, scanned, tmp_path):
    (copied / "report.html").unlink()
    root = Path(sdcor_spark.__file__).parents[1]
    archive = shutil.make_archive(tmp_path / "package", "zip", root, "sdcor_spark")
    program = (
        "import sys; from sdcor_spark.job import cli; code = cli.main(['report', 'out']);"
        "assert '.zip' in cli.__file__ and 'matplotlib' not in sys.modules; sys.exit(code)"
    )
    environment = os.environ | {"PYTHONPATH": archive, "PATH": "", "JAVA_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    # Its queries now read the copy.
    original = (scanned("clean") / "report.html").read_text()
    moved = original.replace(f"{scanned('clean')}/scores", f"{copied}/scores")
    assert (copied / "report.html").read_text() == moved != original


@pytest.mark.parametrize(("content", "message"), [(None, "holds no report.json"), ("[1", "is damaged")])
def test_a_folder_with_no_usable_contents_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "report.json").write_text(content)
    with pytest.raises(InputError, match=message):
        reporting.rebuild(str(tmp_path))


def test_a_skipped_report_can_be_drawn_later_and_overwritten(spark, small, tmp_path):
    output = tmp_path / "out"
    scan(spark, small, str(output), report=False)
    assert not (output / "report.html").exists()
    reporting.rebuild(str(output))
    assert "A-70000" in (output / "report.html").read_text()
    assert "report" in scan(spark, small, str(output), overwrite=True)["phases"]


def test_a_failure_in_drawing_keeps_the_scores(spark, small, tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "sdcor_spark.report.page.render", None)
    scan(spark, small, str(tmp_path / "out"))
    assert (
        len(pd.read_parquet(tmp_path / "out/scores")) == read(tmp_path / "out", "summary.json")["rows"] == 400
    )
    assert "The report could not be written" in caplog.text


@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("sdcor", "knn")])
def test_every_other_method_gets_a_report_with_a_map(spark, small, tmp_path, method):
    scan(spark, small, str(tmp_path / "out"), method=method, label="wrong")
    assert 'id="map"' in (tmp_path / "out/report.html").read_text()


def test_sparse_rows_get_a_report_with_no_map(spark, tmp_path):
    random = np.random.default_rng(0)
    words = [sorted(set(row % 2 * 20 + random.integers(20, size=8))) for row in range(200)]
    rows = [(Vectors.sparse(5000, each, [1.0] * len(each)),) for each in words]
    spark.createDataFrame(rows, ["words"]).write.parquet(str(tmp_path / "in"))
    scan(spark, str(tmp_path / "in"), str(tmp_path / "out"), method="micropartition", contamination=0.05)
    page = (tmp_path / "out/report.html").read_text()
    assert 'id="top"' in page
    assert 'id="map"' not in page


def test_the_figures_agree_with_the_written_scores(scanned):
    report, scores = read(scanned("clean")), pd.read_parquet(scanned("clean") / "scores")
    bars = report["bars"]
    assert (sum(bars["counts"]), sum(bars["counts"][bars["normal_bars"] :])) == (
        6000,
        scores.is_outlier.sum(),
    )
    assert [each["rows"] for each in report["segments"]] == scores.groupby("cluster").size().tolist()
    cells = {line["column"]: line["cells"] for line in report["profile"]}
    normal = scores[~scores.is_outlier].groupby("cluster")
    shown = [float(middle) for middle, _ in cells["amount"]]
    np.testing.assert_allclose(shown, normal.amount.median(), rtol=0.02)
    assert [cell[0] for cell in cells["channel"]] == normal.channel.first().tolist()


def test_the_largest_report_stays_under_five_megabytes(spark, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2500, 4))).add_prefix("<" * 500)
    keys = {f"{'&' * 200} {name} id": [f"{'<' * 200}{row}" for row in table.index] for name in "abc"}
    table.assign(**keys).to_parquet(tmp_path / "in.parquet")
    scan(spark, str(tmp_path / "in.parquet"), str(tmp_path / "out"), contamination=0.5, report_rows=1000)
    assert len(read(tmp_path / "out")["top"]) == 1000
    assert (tmp_path / "out/report.html").stat().st_size < 5_000_000
