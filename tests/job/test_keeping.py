"""`--keep flagged`, and `--to-table` with no connector. tests/lake has the connectors."""

import os
import random
import shutil
import sys
from contextlib import nullcontext
from decimal import Context, Decimal
from fractions import Fraction
from itertools import count, permutations
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sdcor_spark import InputError, scan, score
from sdcor_spark.job import runs as jobs
from sdcor_spark.job.options import Reading
from sdcor_spark.job.tables import opened
from sdcor_spark.job.to_table import ResultsTable, default_run_id, lossless, writer_for
from sdcor_spark.phases import Phases
from sdcor_spark.table.scoring.scorer import OutputColumns
from tests.job import results_tables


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
        results = ResultsTable(writer_for(spark, table, []), run_id, OutputColumns())
        results.write(f"file:{folder}", rows or len(ids))

    return run


@pytest.fixture(params=["catalog", "delta folder"])
def table(request, spark, quality, tmp_path):
    """Its name, and a function that reads it."""
    if request.param == "catalog":
        yield "quality.flags", lambda: spark.table("quality.flags").toPandas()
        spark.sql("DROP TABLE IF EXISTS quality.flags")
    else:
        deltalake, path = pytest.importorskip("deltalake"), str(tmp_path / "50% flags")
        uri = f"file://{quote(path)}"
        yield path, lambda: deltalake.DeltaTable(uri).to_pyarrow_dataset().to_table().to_pandas()


@pytest.fixture
def runs(spark, table, tmp_path):
    name, _ = table

    def read():
        if "/" not in name:
            return results_tables.read_by_spark(spark, name)
        from deltalake import DeltaTable

        return DeltaTable(f"file://{quote(name)}").to_pyarrow_dataset().to_table().to_pylist()

    return results_tables.Runs(spark, name, tmp_path, read)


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


@pytest.mark.parametrize("as_frame", [False, True])
def test_the_same_command_on_a_new_load_keeps_the_earlier_rows(spark, orders, tmp_path, as_frame):
    def run_id(rows=None):
        if rows is not None:
            rows.to_parquet(tmp_path / "load.parquet")
        load = str(tmp_path / "load.parquet")
        source = spark.read.parquet(load).where("id >= 0") if as_frame else load
        with opened(spark, source, Reading(), None, Phases()) as table:
            return default_run_id(spark, table, None, str(tmp_path / "out"))

    rows = pd.read_parquet(orders)
    assert run_id(rows[:1000]) == run_id() != run_id(rows[1000:])


def test_runs_may_differ_in_their_columns(table, commit):
    name, read = table
    commit(name, "manual__2026-03-01T02:30:00+00:00", [1, 2], shop=["a", "b"])
    commit(name, "b", [3], share=[0.5])
    rows = read().sort_values("id")
    assert ids_by_run(rows) == {"manual__2026-03-01T02:30:00+00:00": [1, 2], "b": [3]}
    assert (list(rows.shop.isna()), list(rows.share.notna())) == ([False, False, True],) * 2


def test_no_value_changes_on_its_way_into_the_table(runs):
    results_tables.assert_no_value_changes(runs)


def test_the_table_gains_columns_and_fields(runs):
    whole_reasons = "outlier_reasons" if "/" in runs.table else "outlier_reasons_v2"
    results_tables.assert_new_columns_and_fields_are_added(runs, whole_reasons)


def test_a_users_own_table_is_never_taken(spark, runs):
    def make(frame, is_partitioned):
        keys = ["run_id"] if is_partitioned else []
        if "/" not in runs.table:
            return frame.write.partitionBy(keys).saveAsTable(runs.table, mode="overwrite")
        from deltalake import write_deltalake

        shutil.rmtree(runs.table, ignore_errors=True)
        return write_deltalake(f"file://{quote(runs.table)}", frame.toArrow(), partition_by=keys)

    results_tables.assert_only_our_tables_are_taken(runs, make)


@pytest.mark.parametrize("table", ["catalog"], indirect=True)
def test_a_table_that_is_handed_over_is_taken_and_pads_no_text(spark, runs):
    spark.sql(
        "CREATE TABLE quality.flags (country char(3), run_id string) USING parquet PARTITIONED BY (run_id) "
        "TBLPROPERTIES ('sdcor.results' = 'true')"
    )
    runs.commit("a", {"country": "'FRA'"})
    with pytest.raises(InputError, match=r"char\(3\)"):
        runs.commit("a", {"country": "'DE'"})
    assert runs.rows()["a"]["country"] == "FRA"


@pytest.mark.parametrize("table", ["catalog"], indirect=True)
def test_a_new_table_does_not_take_on_the_inputs_padding(spark, orders, runs, tmp_path):
    spark.sql("CREATE TABLE quality.padded (amount double, country char(3)) USING parquet")
    spark.read.parquet(orders).selectExpr("amount", "'FRA'").write.insertInto("quality.padded")
    scan(spark, "quality.padded", tmp_path / "out", to_table=runs.table, run_id="a", report=False)
    runs.commit("a", {"country": "'DE'"})
    assert runs.rows()["a"]["country"] == "DE"


def test_a_value_that_would_change_is_refused_before_the_fit(spark, orders, table, tmp_path, monkeypatch):
    name, read = table
    rows, options = spark.read.parquet(orders), {"keep": "flagged", "to_table": name, "report": False}
    scan(spark, rows.withColumn("price", F.lit(1)), tmp_path / "monday", **options)
    before, tuesday = read(), rows.withColumn("price", F.when(rows.id == 1999, 0.99).otherwise(1))
    for work in ("fit_table", "sample_for"):
        monkeypatch.setattr(jobs, work, pytest.fail)
    with pytest.raises(InputError, match="'price' is double in this run, and int in"):
        scan(spark, tuesday, tmp_path / "tuesday", **options)
    with pytest.raises(InputError, match="'price' is double in this run, and int in"):
        score(spark, tuesday, tmp_path / "monday", tmp_path / "tuesday", **options)
    assert not (tmp_path / "tuesday").exists()
    assert list(read().id) == list(before.id)


def test_a_number_is_let_through_only_if_the_cast_is_exact(spark):
    """Near each type's limits, against Python's exact fractions."""
    kinds = [T.ByteType(), T.IntegerType(), T.LongType(), T.FloatType(), T.DoubleType()]
    kinds += [T.DecimalType(*digits) for digits in ((5, 2), (20, 0), (38, 0), (38, 20), (10, 10))]
    limits = [1, 2**7, 2**24, 2**31, 2**53, 2**63, *(10**digits for digits in (3, 18, 20, 38))]
    steps, chance, exact = ["0", "1", "-1", "-0.01", "-0.001", "-1e-20"], random.Random(0), Context(prec=80)
    numbers = [exact.add(limit, Decimal(step)) for limit in limits for step in steps]
    texts = ["0", "3", "NaN", *(chance.choice(["", "-"]) + f"{number:f}" for number in numbers)]
    typed = spark.createDataFrame([(text,) for text in texts], "text string").coalesce(1)
    pairs = [pair for pair in permutations(kinds, 2) if lossless.is_convertible(*pair)]
    results = []
    for given, stored in pairs:
        values = f"try_cast(text AS {given.simpleString()})"
        cast = F.expr(f"try_cast({values} AS {stored.simpleString()})")
        results.append(F.struct(F.expr(values), cast, lossless._changes(F.expr(values), given, stored)))
    for row in typed.select(results).collect():
        for pair, (value, cast, would_change) in zip(pairs, row, strict=True):
            if value is not None and not would_change and value == value:
                assert cast is not None, (pair, value)
                assert Fraction(value) == Fraction(cast), (pair, value)
            elif value is not None and value == value and abs(value) <= 2**24:
                assert cast is None or Fraction(value) != Fraction(cast), (pair, value)
            elif value != value:
                assert would_change != (pair == (T.FloatType(), T.DoubleType()))


@pytest.mark.parametrize("table", ["catalog"], indirect=True)
def test_a_session_that_hides_its_settings_writes_the_table(spark, runs, monkeypatch):
    """As on Databricks serverless, where asking for one raises even with a default."""

    def hidden(conf, name, *default):
        if sys._getframe(1).f_globals["__name__"].startswith("pyspark"):
            return get(conf, name, *default)
        raise PySparkException(f"Configuration {name} is not available.")

    scores, get = runs.scores({"id": "1"}), type(spark.conf).get
    spark.conf.set("spark.sql.legacy.createHiveTableByDefault", "false")
    with monkeypatch.context() as patch:
        patch.setattr(type(spark.conf), "get", hidden)
        runs.prepare("a", {"id": "1"}).write(scores, 1)
    spark.conf.unset("spark.sql.legacy.createHiveTableByDefault")
    assert runs.rows()["a"]["id"] == 1


@pytest.mark.parametrize("table", ["catalog"], indirect=True)
@pytest.mark.parametrize(
    ("statement", "earlier", "winner"),
    [("PARTITION", 1, [3]), ("ADD IF", 0, [1, 2]), ("SET", 0, [1, 2]), ("PARTITION", 4, [3])],
    ids=["while it writes", "before it adds the partition", "before it points it", "before it tidies"],
)
def test_a_run_that_wakes_deletes_no_file_of_its_successor(
    spark, table, commit, monkeypatch, statement, earlier, winner
):
    name, read = table
    sql, matches, files = spark.sql, count(), []

    def pausing(text):
        if statement in text and next(matches) == earlier:
            monkeypatch.setattr(spark, "sql", sql)
            commit(name, "a", [3])
            files.extend(uri.removeprefix("file://") for uri in spark.table(name).inputFiles())
        return sql(text)

    monkeypatch.setattr(spark, "sql", pausing)
    with pytest.raises(InputError, match="meanwhile") if earlier == 1 else nullcontext():
        commit(name, "a", [1, 2])
    assert list(map(os.path.exists, files)) == [True]
    assert ids_by_run(read()) == {"a": winner}


def test_a_commit_that_fails_leaves_the_earlier_rows(table, commit):
    name, read = table
    commit(name, "a", [1, 2], amount=[1.5, 2.5])
    with pytest.raises(InputError, match="only 1 of its 2 rows"):
        commit(name, "a", [3], rows=2, amount=[1.5])
    with pytest.raises(InputError, match="amount"):
        commit(name, "a", [3], amount=["many"])
    assert ids_by_run(read()) == {"a": [1, 2]}


@pytest.mark.parametrize("table", ["catalog"], indirect=True)
def test_a_run_that_dies_before_the_catalog_knows_changes_no_row(spark, table, commit, monkeypatch):
    name, read = table
    commit(name, "a", [1, 2])
    sql = spark.sql

    def dying(statement):
        if "SET LOCATION" in statement:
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
        ({"to_table": "quality.people"}, "no text column run_id"),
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
