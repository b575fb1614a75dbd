"""The findings in the order in which the page shows them: the worst first, and each column's together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sdcor_spark.columns.sql_text import quoted
from sdcor_spark.report import words
from sdcor_spark.storage.paths import escape_glob
from sdcor_spark.table.scoring.breaches import BREACH_KINDS
from sdcor_spark.table.scoring.findings import SEVERE_KINDS, finding_id

Finding = dict[str, Any]

# What a finding of an earlier release does not say.
_DEFAULTS: Finding = {"estimated": False, "query": None, "problems": {}}
# A fault that is not flagged may be a habit of the table, so it leads only with this share of the rows.
_WIDESPREAD = 0.1


@dataclass(frozen=True)
class Group:
    """The findings that flag one column's cells, or else a single finding."""

    column: str | None
    findings: list[Finding]

    @property
    def rows(self) -> int:
        return sum(each["rows"] for each in self.findings)


def ranked(report: Mapping[str, Any]) -> list[Finding]:
    """The most urgent first, and of those the one with the most rows."""
    findings = [
        _DEFAULTS | {"severe": each["kind"] in SEVERE_KINDS} | each
        for each in report["summary"].get("findings", [])
    ]
    findings.sort(key=lambda each: (_urgency(each, report["summary"]["rows"]), each["rows"]), reverse=True)
    return [
        each
        | {
            "place": place,
            "query": None if each["estimated"] else whole_query(report, each["query"], each["flagged"]),
            "examples": [_example(row, each) for row in each["examples"]],
        }
        for place, each in enumerate(findings, 1)
    ]


def _urgency(finding: Finding, table_rows: int) -> int:
    if is_breach(finding):
        return 4
    if finding["severe"]:
        return 3 if finding["flagged"] or finding["rows"] >= _WIDESPREAD * table_rows else 2
    return 1 if finding["flagged"] else 0


def grouped(findings: Sequence[Finding]) -> list[Group]:
    groups: dict[str | int, Group] = {}
    for each in findings:
        column = each["columns"][0] if each["flagged"] and each["columns"] and not is_breach(each) else None
        groups.setdefault(each["place"] if column is None else column, Group(column, [])).findings.append(
            each
        )
    return list(groups.values())


def is_breach(finding: Mapping[str, Any]) -> bool:
    return finding["flagged"] and finding["kind"] in BREACH_KINDS


def whole_query(report: Mapping[str, Any], query: str | None, of_flagged_rows: bool) -> str | None:
    """None where the rows were not kept."""
    are_kept = report.get("scores") and (of_flagged_rows or report["summary"].get("keep") != "flagged")
    if not (query and are_kept):
        return None
    return f"WITH scores AS (SELECT * FROM parquet.{quoted(escape_glob(report['scores']))})\n{query}"


def _example(row: Mapping[str, Any], finding: Mapping[str, Any]) -> dict[str, Any]:
    """`also` holds the reasons that its cells do not show."""
    cells = row.get("cells", [])
    shown = {each["column"] for each in cells}
    reasons = words.worth_saying(row.get("reasons") or [])
    if is_breach(finding):
        also = [each for each in reasons if finding_id(each["kind"], each["column"]) != finding["id"]]
    else:
        also = [each for each in reasons if each["column"] not in shown]
    return {"names": row["keys"], "cells": cells, "expected": row.get("expected"), "also": also}
