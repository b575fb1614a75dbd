"""Keys, rules and references in `scan` and `score`, against the breaches that pandas finds."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from sdcor_spark import GateTripped, InputError, scan, score
from sdcor_spark.constraints import direct
from sdcor_spark.job.cli import main
from sdcor_spark.job.summary_text import closing_text
from sdcor_spark.spark.conf import configured
from tests.constraints.orders import (
    RULES,
    expected,
    found,
    ids_of,
    known,
    orders,
    scores_in,
    write,
    write_customers,
)
from tests.examples import ROOT

TABLE = orders()
EXPECTED = expected(TABLE)
COUNTS = {name: len(places) for name, places in EXPECTED.items()}
BREACHING = TABLE.place.isin(np.concatenate(list(EXPECTED.values())))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("constraints")


@pytest.fixture(scope="module")
def source(folder):
    return write(TABLE, folder / "orders")


@pytest.fixture(scope="module")
def options(folder):
    return known(write_customers(folder / "customers.parquet"))


@pytest.fixture(scope="module")
def summary(spark, source, folder, options):
    return scan(spark, source, folder / "out", **options)


@pytest.fixture(scope="module")
def unconstrained(spark, source, folder, summary):
    """The same model's result with nothing stated."""
    return score(spark, source, folder / "out", folder / "plain", report=False)


def test_every_breach_is_a_reason_and_is_counted(summary, folder):
    scores = scores_in(folder / "out")
    assert summary["reader"] == "pyarrow"
    assert found(scores) == EXPECTED
    assert summary["breaches"] == COUNTS
    assert scores.is_outlier[BREACHING].all()
    assert scores.is_outlier.sum() == summary["flagged"]
    assert (scores.is_outlier == (scores.outlier_score > summary["threshold"])).all()
    assert {each["id"]: each["rows"] for each in summary["findings"][:4]} == COUNTS


def test_the_model_holds_no_constraint_and_other_rows_are_unchanged(summary, unconstrained, folder):
    scores, plain = scores_in(folder / "out"), scores_in(folder / "plain")
    assert not found(plain)
    assert "breaches" not in unconstrained
    assert pq.read_table(folder / "out/scores").schema == pq.read_table(folder / "plain/scores").schema
    pd.testing.assert_frame_equal(scores[~BREACHING], plain[~BREACHING])
    pd.testing.assert_frame_equal(scores[TABLE.columns], plain[TABLE.columns])
    learnt = [(each["id"], each["rows"]) for each in summary["findings"][4:]]
    assert learnt == [(each["id"], each["rows"]) for each in unconstrained["findings"]]


def test_a_rows_breaches_come_before_its_learnt_faults(summary, folder):
    assert ids_of(scores_in(folder / "out").outlier_reasons[0]) == [*EXPECTED, "high:amount"]


def test_a_finding_shows_the_values_that_breach(summary, folder):
    [orphans] = [each for each in summary["findings"] if each["kind"] == "orphan"]
    assert orphans["examples"][0]["keys"] == {"order_id": str(2**60), "customer_id": "500"}
    assert "The rule in_order is broken (ordered <= shipped)" in closing_text(summary)
    page = (folder / "out/report.html").read_text()
    assert "ordered &lt;= shipped" in page
    assert "Another row has the same order_id (5 rows" in page.partition("</header>")[0]


@pytest.mark.parametrize("route", ["asked for", "too many breaches", "too many keys"])
def test_sparks_reader_gives_the_same_result(
    spark, source, folder, options, summary, route, tmp_path, monkeypatch
):
    monkeypatch.setattr(direct, "MOST_BREACHES", 2 if route == "too many keys" else 50)
    reader = "spark" if route == "asked for" else "auto"
    again = score(spark, source, folder / "out", tmp_path, reader=reader, report=False, **options)
    assert (again["reader"], again["breaches"]) == ("spark", COUNTS)
    pd.testing.assert_frame_equal(scores_in(tmp_path), scores_in(folder / "out"))


def test_sparks_writer_gives_the_same_breaches(spark, source, folder, options, summary, tmp_path):
    with_a_map = spark.read.parquet(source).withColumn("tags", F.create_map(F.lit("a"), "place"))
    again = score(spark, with_a_map, folder / "out", tmp_path, keep="flagged", report=False, **options)
    scores = scores_in(tmp_path)
    assert found(scores) == EXPECTED
    assert again["flagged"] == len(scores) == summary["flagged"]
    assert list(scores) == [*TABLE, "tags", "outlier_score", "is_outlier", "cluster", "outlier_reasons"]


def test_a_key_is_unique_among_the_rows_read_and_flagged_rows_reach_a_table(spark, source, options, tmp_path):

    pytest.importorskip("deltalake")
    keeping = {"keep": "flagged", "to_table": str(tmp_path / "quarantine"), "report": False}
    scan(spark, source, tmp_path / "out", where="place > 0", group_by=["store"], **keeping, **options)
    rows = pd.read_parquet(tmp_path / "quarantine").sort_values("place")
    assert found(rows) == expected(TABLE[1:])
    assert rows.is_outlier.all()
    assert found(rows)["duplicate:order_id"] == [7, 2_998, 2_999]


def test_a_method_that_gives_no_reasons_gives_those_of_breaches(spark, options, tmp_path):
    TABLE.to_csv(tmp_path / "orders.csv", index=False)
    summary = scan(spark, tmp_path / "orders.csv", tmp_path / "out", method="kmeans", **options)
    scores = scores_in(tmp_path / "out")
    assert found(scores) == EXPECTED
    assert scores.is_outlier[1]
    assert scores.outlier_reasons[1] is None
    assert sum(each["rows"] for each in summary["findings"] if each["kind"] == "score") == (
        scores.is_outlier[~BREACHING].sum()
    )
    assert "Another row has the same order_id" in str(
        json.loads((tmp_path / "out/report.json").read_text())["top"]
    )


@pytest.mark.parametrize("format", ["format-1", "format-2"])
def test_a_model_of_an_earlier_format_takes_constraints(spark, format, tmp_path):
    saved = ROOT / "tests/spark/saved_models"
    day = pd.read_parquet(saved / "new_day.parquet")
    name = day.select_dtypes("float").columns[0]
    rules = {"small": f"{name} < {day[name].median()}"}
    model = saved / format / "orders/grouped_and_updated"
    summary = score(spark, saved / "new_day.parquet", model, tmp_path, rules=rules, ignore=[f"high:{name}"])
    assert summary["breaches"] == {"rule:small": (day[name] >= day[name].median()).sum()}


def test_the_gate_trips_on_a_breach_after_publishing(spark, source, folder, summary, tmp_path, capsys):
    (config := tmp_path / "scan.toml").write_text('fail-on-breach = true\n[rules]\nany = "amount > 0"')
    command = ["score", source, "--model", str(folder / "out"), "--output", str(tmp_path / "out")]
    command += ["--config", str(config), "--overwrite", "--quiet", "--fail-above", "0.5"]
    assert main(command) == 0
    assert "No breach  rule:any" in capsys.readouterr().out
    assert main([*command, "--rule", "small=amount <= 1000"]) == 3
    assert capsys.readouterr().err == "sdcor: Breached: rule:small (2 rows).\n"
    assert found(scores_in(tmp_path / "out")) == {"rule:small": [0, 1]}
    assert "above the limit" not in (tmp_path / "out/report.html").read_text()


def test_an_ignored_finding_is_silent_and_is_not_saved(spark, source, tmp_path):
    ignore = ["high:AMOUNT", "duplicate:order_id"]
    stated = {"key": ["order_id"], "rules": RULES, "fail_on_breach": True}
    with pytest.raises(GateTripped) as tripped:
        scan(spark, source, tmp_path / "out", ignore=ignore, report=False, **stated)
    scores = scores_in(tmp_path / "out")
    assert tripped.value.summary["gate"]["breached"] == ["rule:in_order", "rule:known_status"]
    assert ids_of(scores.outlier_reasons[0]) == ["rule:in_order", "rule:known_status"]
    assert not scores.is_outlier[1]
    assert "duplicate:order_id" not in found(scores)
    later = score(spark, source, tmp_path / "out", tmp_path / "later", report=False)
    assert "high:amount" in [each["id"] for each in later["findings"]]


def test_a_row_loaded_twice_is_one_finding_beside_a_key(spark, tmp_path):
    table = TABLE[["place", "amount"]].assign(order_id=TABLE.place, invoice_no=TABLE.place + 10_000)
    table.loc[2_990:2_992, ["order_id", "invoice_no"]] = table.loc[
        10:12, ["order_id", "invoice_no"]
    ].to_numpy()
    table.loc[2_999, "invoice_no"] = 10_500
    summary = scan(spark, write(table, tmp_path / "in"), tmp_path / "out", key=["order_id"], report=False)
    counts = {each["id"]: each["rows"] for each in summary["findings"]}
    assert (counts["duplicate:order_id"], counts["repeated:invoice_no"]) == (6, 2)
    assert ids_of(scores_in(tmp_path / "out").outlier_reasons[10]) == ["duplicate:order_id"]


@pytest.mark.parametrize("reader", ["auto", "spark"])
def test_a_rule_that_fails_on_a_value_is_named(spark, source, folder, summary, reader, tmp_path):
    rules = {"fine": "amount > 0", "ratio": "amount / (place - 2500) < 9"}
    with (
        configured(spark, {"spark.sql.ansi.enabled": "true"}),
        pytest.raises(InputError, match=r"rule ratio cannot be worked out.*try_divide"),
    ):
        score(spark, source, folder / "out", tmp_path / "out", rules=rules, reader=reader)
    assert not (tmp_path / "out").exists()


def test_the_output_never_replaces_a_table_that_is_referred_to(spark, source, folder, summary, tmp_path):
    shutil.copytree(folder / "out", tmp_path / "out")
    with pytest.raises(InputError, match="input"):
        scan(
            spark,
            source,
            tmp_path / "out",
            overwrite=True,
            references={"place": f"{tmp_path}/out/scores:place"},
        )
    assert found(scores_in(tmp_path / "out")) == EXPECTED


def test_a_gate_with_nothing_to_judge_is_refused(spark, source, tmp_path):
    with pytest.raises(InputError, match="nothing to judge"):
        scan(spark, source, tmp_path / "out", fail_on_breach=True)
