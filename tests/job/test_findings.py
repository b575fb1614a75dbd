import numpy as np
import pytest

from sdcor_spark import fit, scan, score
from sdcor_spark.job.summary_text import closing_text
from tests.table.shop import orders


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    table = orders().assign(reference=[f"R-{number}" for number in range(8_000)])
    table.loc[:6, "price"] *= -1
    table.loc[10:11, "country"] = "Frnce"
    table.loc[1000:2999, "weight"] = -999.0
    table["rating"] = np.random.default_rng(0).normal(np.where(table.index >= 7_880, 90, 10))
    path = tmp_path_factory.mktemp("findings") / "orders.parquet"
    table.to_parquet(path, coerce_timestamps="us")
    return path


@pytest.fixture(scope="module")
def summary(spark, source):
    return scan(spark, source, source.parent / "out", key=["reference"])


def test_flagged_rows_are_grouped_by_cause_with_a_few_examples(summary):
    first = summary["findings"][0]
    assert (first["id"], first["text"], first["rows"]) == (
        "negative:price",
        "price is negative; it almost never is",
        7,
    )
    assert {each["keys"]["reference"] for each in first["examples"]} < {f"R-{number}" for number in range(7)}
    assert len(first["examples"]) == 5
    assert {each["id"]: each["rows"] for each in summary["findings"]}["misspelt:country"] == 2
    assert sum(each["rows"] for each in summary["findings"] if each["flagged"]) == summary["flagged"] < 20


def test_a_filler_and_a_small_segment_are_named_and_not_flagged(summary):
    notes = {each["kind"]: each for each in summary["findings"] if not each["flagged"]}
    assert (notes["filler"]["id"], notes["filler"]["rows"]) == ("filler:weight=-999", 2_000)
    assert notes["segment"]["columns"] == ["rating"]


def test_the_closing_text_and_the_report_lead_with_the_findings(summary, source):
    assert "[negative:price] price is negative; it almost never is (7 rows)" in closing_text(summary)
    assert "-999" in closing_text(summary)
    page = (source.parent / "out/report.html").read_text()
    assert page.index("price is negative; it almost never is") < page.index("The most unusual rows")


def test_with_no_report_rows_findings_show_no_row(spark, source, tmp_path):
    summary = scan(spark, source, tmp_path, report_rows=0)
    assert summary["findings"][0]["rows"] == 7
    for name in ("summary.json", "report.json", "report.html"):
        assert not any(text in (tmp_path / name).read_text() for text in ("R-1", "Frnce"))


def test_a_partition_key_is_no_measurement(spark, tmp_path):
    for batch in (1, 2, 3, 30):
        (tmp_path / f"t/batch={batch}").mkdir(parents=True)
        orders(300, batch)[["weight"]].to_parquet(tmp_path / f"t/batch={batch}/a.parquet")
    assert fit(spark, tmp_path / "t", tmp_path / "base", where="batch < 4")["left_out"] == {
        "batch": "a partition key"
    }
    assert (
        score(spark, tmp_path / "t", tmp_path / "base", tmp_path / "out", where="batch = 30")["flagged"] <= 1
    )
