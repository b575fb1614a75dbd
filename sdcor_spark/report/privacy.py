"""What `--report-rows 0` takes out of the summary and the report: single rows, and every rare value.

It works on their JSON, so that `sdcor report` can do the same to a result that is already published.
"""

from typing import Any

from sdcor_spark.report import words

WITHHELD = "(withheld)"
_FEWEST_ROWS = 50
_LEAST_SHARE = 0.01


def is_common(holders: float, rows: int) -> bool:
    """Whether so many of a table's rows hold a value that showing it points at nobody."""
    return holders >= max(_FEWEST_ROWS, _LEAST_SHARE * rows)


def private_summary(summary: dict[str, Any], rows_learnt: int) -> dict[str, Any]:
    rows = summary["rows"]
    private: dict[str, Any] = with_alerts_withheld(summary) | {"top": []}
    if findings := summary.get("findings"):
        private["findings"] = [
            # A query for rows that are not flagged may name their values.
            each | {"examples": [], "query": each.get("query") if each["flagged"] else None}
            for each in findings
            if each["kind"] != "filler" or is_common(each["rows"], rows)
        ]
    if drift := summary.get("drift"):
        private["drift"] = drift | {"columns": [_moved(each, rows, rows_learnt) for each in drift["columns"]]}
    if groups := summary.get("most_flagged_groups"):
        private["most_flagged_groups"] = [
            each if is_common(each["rows"], rows) else each | {"group": [WITHHELD]} for each in groups
        ]
    return private


def with_alerts_withheld(summary: dict[str, Any]) -> dict[str, Any]:
    """A monitored period's summary has alerts, and does not say which of their words are safe."""
    if "alerts" not in summary:
        return summary
    withheld = {"text": WITHHELD, "value": None, "low": None, "high": None}
    return summary | {"alerts": [each | withheld for each in summary["alerts"]]}


def private_report(report: dict[str, Any]) -> dict[str, Any]:
    rows, segments = report["summary"]["rows"], report["segments"]
    is_grouped = report["segment_kind"] == "group"
    return report | {
        "summary": private_summary(report["summary"], report["rows_learnt"]),
        "top": [],
        "private": True,
        "map": report["map"] and report["map"] | {"rows": None},
        "segments": [
            each | {"name": WITHHELD} if is_grouped and not is_common(each["rows"], rows) else each
            for each in segments
        ],
        "profile": [line | {"cells": _typical(line, segments, rows)} for line in report["profile"]],
    }


def _typical(line: dict[str, Any], segments: list[dict[str, Any]], rows: int) -> list[Any]:
    # A report of release 0.1.0 does not say how many rows hold each value, so none of its values stays.
    shares = line.get("shares", [0] * len(segments))
    return [
        cell
        if not cell or is_common(share * (segment["rows"] - segment["flagged"]), rows)
        else [WITHHELD, ""]
        for cell, share, segment in zip(line["cells"], shares, segments, strict=True)
    ]


def _moved(column: dict[str, Any], rows: int, rows_learnt: int) -> dict[str, Any]:
    """A median is some row's own value, so it keeps only the digits that show the change."""
    then, now = float(column["at_fit"]), float(column["now"])
    change = abs(now - then) or abs(now)
    blurred = column | {"at_fit": words.rounded(then, change), "now": words.rounded(now, change)}
    names_a_category = column["measure"].startswith(("share of '", 'share of "'))
    if names_a_category and not (is_common(then * rows_learnt, rows_learnt) or is_common(now * rows, rows)):
        return blurred | {"measure": "share of one rare category"}
    return blurred
