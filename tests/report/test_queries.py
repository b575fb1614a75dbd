"""Each query that a page prints, run as it is printed."""

import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

from sdcor_spark import scan
from tests.report import tables


def printed(output):
    """For each finding on the page: its id, the rows that it claims, and its query if it has one."""
    found = {}
    for part in (output / "report.html").read_text().split('<details class="finding')[1:]:
        part = part.partition("</details>")[0].replace("<wbr>", "")
        name = re.search(r"Its id is <code><bdi>(.*?)</bdi>", part, re.S)[1]
        rows = re.search(r'<span class="rows">([\d,]+) rows?<', part)[1]
        query = re.search(r"<pre><code>(.*?)</code>", part, re.S)
        found[unescape(name)] = int(rows.replace(",", "")), query and unescape(query[1])
    return found


def assert_counts_agree(spark, findings):
    claimed = {name: rows for name, (rows, query) in findings.items() if query}
    assert {name: len(spark.sql(findings[name][1]).collect()) for name in claimed} == claimed


@pytest.mark.parametrize("name", ["hostile", "no_reasons"])
def test_each_findings_query_returns_exactly_its_rows(spark, scanned, name):
    findings = printed(scanned(name))
    assert findings
    assert all(query for _, query in findings.values())
    assert_counts_agree(spark, findings)


def test_the_hostile_table_has_each_sort_of_query(scanned):
    assert {name.partition(":")[0] for name in printed(scanned("hostile"))} >= {
        *("negative", "high", "filler", "words", "duplicate")
    }


def test_so_it_does_with_groups_a_key_a_rule_other_names_and_only_flagged_rows(spark, tmp_path):
    tables.hostile()[:3000].to_parquet(tmp_path / "in.parquet")
    output = tmp_path / "it's `out` [1] {a,b} 100%"
    names = {"reasons_col": "why `not`", "prediction_col": "is odd"}
    stated = {"key": ["id"], "rules": {"small": "`a.b` < 1000"}, "group_by": ["shop"]}
    summary = scan(spark, str(tmp_path / "in.parquet"), str(output), keep="flagged", **names, **stated)
    findings = printed(output)
    assert {"duplicate:id", "rule:small", "high:a.b", f"negative:{tables.SQL}"} <= findings.keys()
    has_query = {each["id"]: each["flagged"] for each in summary["findings"]}
    assert {name: bool(query) for name, (_, query) in findings.items()} == has_query
    assert not all(has_query.values())
    assert_counts_agree(spark, findings)
    assert "Every flagged row and its score" in (output / "report.html").read_text()


def test_in_a_table_larger_than_its_sample_a_common_fault_is_counted_exactly(spark, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"weight": random.normal(50, 5, 120_000), "code": [f"C-{n:06}" for n in range(120_000)]}
    )
    table.loc[random.random(len(table)) < 0.03, "weight"] = -999
    table.loc[random.random(len(table)) < 0.05, "code"] = "N/A"
    table.to_parquet(tmp_path / "in.parquet")
    scan(spark, str(tmp_path / "in.parquet"), str(tmp_path / "out"))
    findings = printed(tmp_path / "out")
    assert findings["filler:weight=-999"][0] == (table.weight == -999).sum()
    assert findings["placeholders:code"][0] == (table.code == "N/A").sum()
    assert_counts_agree(spark, findings)


def test_the_rows_that_got_no_score_have_a_query(spark, tmp_path):
    table = tables.calm()
    table[:200] = None
    table.to_parquet(tmp_path / "in.parquet")
    scan(spark, str(tmp_path / "in.parquet"), str(tmp_path / "out"))
    page = (tmp_path / "out/report.html").read_text()
    assert "200 rows could not be scored" in page.partition("</h1>")[0]
    assert "no number in bytes, seconds" in page
    assert spark.sql(unescape(re.search(r"<pre><code>(.*?)</code>", page, re.S)[1])).count() == 200


def test_each_examples_key_matches_one_written_row(spark, scanned):
    output = scanned("grouped")
    findings = json.loads((output / "summary.json").read_text())["findings"]
    examples = [row for each in findings for row in each["examples"]]
    scores = spark.read.parquet(str(output / "scores")).toPandas()
    assert examples
    for example in examples:
        is_match = [scores[name].astype(str) == value for name, value in example["keys"].items()]
        assert sum(map(all, zip(*is_match, strict=True))) == 1
