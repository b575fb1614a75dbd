"""`--keep flagged`, and `--to-table` with no connector. tests/lake has the connectors."""

import os
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest

from sdcor_spark import InputError, scan, score
from sdcor_spark.job.to_table import Destination


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    values = np.random.default_rng(0).normal(size=(2000, 2))
    values[::400] += 30
    path = tmp_path_factory.mktemp("orders") / "orders.parquet"
    pd.DataFrame(values, columns=["amount", "unit price"]).assign(id=range(2000)).to_parquet(path)
    return str(path)


@pytest.fixture(scope="module")
def quality(spark):
    spark.sql("CREATE DATABASE quality")
    yield
    spark.sql("DROP DATABASE quality CASCADE")


@pytest.fixture
def commit(spark, tmp_path):
    """Commits rows to a table, as a scan that had flagged them would."""

    def run(table, run_id, ids, rows=None, **more):
        folder = tmp_path / f"scores-{len(os.listdir(tmp_path))}"
        folder.mkdir()
        frame = pd.DataFrame({"id": np.array(ids, np.int64), "is_outlier": np.ones(len(ids), bool), **more})
        frame.to_parquet(folder / "part.parquet")
        Destination.checked(spark, table, []).commit(f"file:{folder}", rows or len(ids), "is_outlier", run_id)

    return run


@pytest.fixture(params=["catalog", "delta folder"])
def table(request, spark, quality, tmp_path):
    """Its name, and a function that reads it."""
    if request.param == "catalog":
        yield "quality.flags", lambda: spark.table("quality.flags").toPandas()
        spark.sql("DROP TABLE quality.flags")
    else:
        deltalake, path = pytest.importorskip("deltalake"), str(tmp_path / "50% flags")
        uri = f"file://{quote(path)}"
        yield path, lambda: deltalake.DeltaTable(uri).to_pyarrow_dataset().to_table().to_pandas()


def ids_by_run(frame):
    return {run: sorted(rows.id) for run, rows in frame.groupby("run_id")}


@pytest.mark.parametrize("reader", ["auto", "spark"])
def test_only_flagged_rows_are_kept_and_the_summary_describes_all(spark, orders, tmp_path, reader):
    whole = scan(spark, orders, tmp_path / "all", reader=reader, report=False)
    kept = score(
        spark, orders, tmp_path / "all", tmp_path / "few", reader=reader, keep="flagged", report=False
    )
    scores = pd.read_parquet(tmp_path / "all/scores")
    flagged = scores[scores.is_outlier].reset_index(drop=True)
    assert 5 <= len(flagged) < 20
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "few/scores"), flagged)
    for name in ("rows", "flagged", "blamed", "top"):
        assert kept[name] == whole[name]


def test_a_repeated_scan_replaces_its_own_rows_in_the_table(spark, orders, table, tmp_path):
    name, read = table
    options = {"keep": "flagged", "to_table": name, "overwrite": True, "report": False}
    first = scan(spark, orders, tmp_path / "out", **options)
    assert len(read()) == first["flagged"]
    assert scan(spark, orders, tmp_path / "out", threshold=2, **options)["run_id"] == first["run_id"]
    flagged = sorted(pd.read_parquet(tmp_path / "out/scores").id)
    assert len(flagged) > first["flagged"] > 0
    assert ids_by_run(read()) == {first["run_id"]: flagged}
    scan(spark, orders, tmp_path / "out", threshold=1e9, **options)
    assert read().empty


def test_runs_may_differ_in_their_columns(table, commit):
    name, read = table
    commit(name, "manual__2026-03-01T02:30:00+00:00", [1, 2], shop=["a", "b"])
    commit(name, "b", [3], share=[0.5])
    rows = read().sort_values("id")
    assert ids_by_run(rows) == {"manual__2026-03-01T02:30:00+00:00": [1, 2], "b": [3]}
    assert (list(rows.shop.isna()), list(rows.share.notna())) == ([False, False, True],) * 2


def test_a_commit_that_fails_leaves_the_earlier_rows(table, commit):
    name, read = table
    commit(name, "a", [1, 2], amount=[1.5, 2.5])
    with pytest.raises(InputError, match="only 1 of its 2 rows"):
        commit(name, "a", [3], rows=2, amount=[1.5])
    with pytest.raises(InputError, match=r"amount|many"):
        commit(name, "a", [3], amount=["many"])
    assert ids_by_run(read()) == {"a": [1, 2]}


@pytest.mark.parametrize("table", ["catalog"], indirect=True)
def test_a_run_that_dies_before_the_catalog_knows_changes_no_row(spark, table, commit, monkeypatch):
    name, read = table
    commit(name, "a", [1, 2])
    sql = spark.sql

    def dying(statement):
        if "LOCATION" in statement:
            raise KeyboardInterrupt
        return sql(statement)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(spark, "sql", dying)
        commit(name, "a", [3])
    spark.catalog.refreshTable(name)
    assert ids_by_run(read()) == {"a": [1, 2]}
    commit(name, "a", [4])
    assert ids_by_run(read()) == {"a": [4]}
    (file,) = spark.table(name).inputFiles()
    assert len(os.listdir(file.removeprefix("file://").rsplit("/", 2)[0])) == 1


def test_the_inputs_own_run_id_is_kept_under_another_name(spark, orders, table, tmp_path):
    name, read = table
    source = spark.read.parquet(orders).selectExpr("*", "'theirs' AS run_id")
    scan(spark, source, tmp_path / "out", keep="flagged", to_table=name, run_id="ours", report=False)
    assert set(zip(read().run_id, read().input_run_id, strict=True)) == {("ours", "theirs")}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"to_table": "nowhere.flags"}, "no database nowhere"),
        ({"to_table": "quality.flags; DROP TABLE x"}, "not a table's name"),
        ({"to_table": "quality.people"}, "no column run_id"),
        ({"to_table": "TMP/out/flags"}, "lies inside"),
        ({"to_table": "TMP/"}, "contains"),
        ({"to_table": "TMP/mine"}, "not a Delta table"),
        ({"to_table": "quality.flags", "run_id": "a' OR '1"}, "run_id"),
        ({"to_table": "quality.flags", "run_id": ""}, "run_id"),
        ({"to_table": ""}, "to_table"),
    ],
)
def test_a_table_that_cannot_take_the_rows_is_refused_at_once(
    spark, orders, quality, tmp_path, options, cause
):
    spark.sql("CREATE TABLE IF NOT EXISTS quality.people (name string) USING parquet")
    (tmp_path / "mine").write_text("mine")
    options = {name: value.replace("TMP", str(tmp_path)) for name, value in options.items()}
    with pytest.raises(InputError, match=cause):
        scan(spark, orders, tmp_path / "out", **options)
    assert os.listdir(tmp_path) == ["mine"]


def test_an_output_that_names_a_table_points_to_to_table(spark, orders, quality, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"--to-table quality\.flags"):
        scan(spark, orders, "quality.flags")
    assert os.listdir(tmp_path) == []
    for output in ("./quality.flags", "scan.v2"):
        scan(spark, orders, output, report=False)
    assert sorted(os.listdir(tmp_path)) == ["quality.flags", "scan.v2"]


def test_a_views_output_may_lie_beside_its_file(spark, orders):
    spark.read.parquet(orders).createOrReplaceTempView("orders_view")
    assert scan(spark, "orders_view", f"{os.path.dirname(orders)}/out", report=False)["rows"] == 2000
