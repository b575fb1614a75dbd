"""Whether a scan's result needs anyone's attention, and why."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sdcor_spark.report import words
from sdcor_spark.report.page.findings import Finding, grouped, ranked

LARGE_SHARE = 0.05
# A rise since the fit counts when it is this many times the share then, and this many rows.
_RISE = 3
_FEWEST_ROWS = 20
# The verdict names this many findings, and the page unfolds them.
FINDINGS_NAMED = 5
# A column is named as a cause when its findings hold this share of the flagged rows.
_MAIN_COLUMN = 1 / 3


class Concern(NamedTuple):
    text: str
    anchor: str | None = None  # the part of the page that explains it


@dataclass(frozen=True)
class Verdict:
    level: str  # "calm", "look" or "attention"
    sentence: str
    concerns: list[Concern]

    @property
    def status(self) -> str:
        return {"calm": "Nothing found", "look": "Worth a look", "attention": "Needs attention"}[self.level]

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> "Verdict":
        summary = report["summary"]
        rows, flagged = summary["rows"], summary["flagged"]
        if not rows:
            return cls("attention", "The table has no rows, so nothing was checked.", [])
        if flagged:
            share, verb = words.percent(summary["flagged_share"]), "is" if flagged == 1 else "are"
            found = f"{flagged:,} of {words.count(rows, 'row')} ({share}) {verb} flagged as unusual"
        else:
            found = f"None of {words.count(rows, 'row')} is flagged as unusual"
        findings = ranked(report)
        severe, of_table = [each for each in findings if each["severe"]], list(_of_the_table(report))
        concerns = [*_main_column(findings, flagged), *of_table, *_of_findings(severe)]
        explained = [each for each in findings if each["flagged"] and each["columns"]]
        if severe:
            return cls("attention", f"{found}. The biggest problem: {_named(severe[0])}.", concerns)
        if of_table:
            others = [each for each in concerns if each != of_table[0] or each.anchor]
            return cls("attention", f"{found}. {of_table[0].text}", others)
        if explained:
            return cls("look", f"{found}. The commonest reason: {_named(explained[0])}.", concerns)
        if flagged:
            return cls("look", f"{found} and worth a look.", concerns)
        return cls("calm", f"{found}, and nothing needs attention.", [])


def _named(finding: Finding) -> str:
    return f"{words.clipped(finding['text'], 200)} ({words.rows_of(finding)})"


def _main_column(findings: Sequence[Finding], flagged: int) -> Iterator[Concern]:
    """One whose flags would otherwise look like several small findings."""
    groups = [each for each in grouped(findings) if each.column is not None]
    main = max(groups, key=lambda each: each.rows, default=None)
    if main and main.column and len(main.findings) > 1 and main.rows >= _MAIN_COLUMN * flagged:
        text = f"One column, {words.clipped(main.column)}, causes {main.rows:,} of the {flagged:,} flags."
        yield Concern(text, f"column-{main.findings[0]['place']}")


def _of_findings(severe: Sequence[Finding]) -> Iterator[Concern]:
    for each in severe[:FINDINGS_NAMED]:
        text = f"{words.clipped(each['text'], 200)} ({words.rows_of(each)}{_instance(each)})."
        yield Concern(text, f"finding-{each['place']}")
    if more := severe[FINDINGS_NAMED:]:
        yield Concern(f"And {words.count(len(more), 'more finding')} of plainly wrong values.", "findings")


def _instance(finding: Finding) -> str:
    """Its first odd value, where that says more than its title."""
    cells = finding["examples"][0]["cells"] if finding["examples"] else []
    if not cells or len(finding["columns"]) > 1 or finding["kind"] == "filler":
        return ""
    value = words.clipped(words.cell(cells[0]["value"]), 40)
    return f": {value}" if finding["rows"] == 1 else f", such as {value}"


def _of_the_table(report: Mapping[str, Any]) -> Iterator[Concern]:
    summary = report["summary"]
    yield from map(Concern, _of_the_share(report))
    yield from (Concern(text, "drift") for text in _of_drift(summary))
    if summary["unscored"] > LARGE_SHARE * summary["rows"]:
        rows = words.count(summary["unscored"], "row")
        yield Concern(f"{rows} could not be scored, for lack of any number.", "unchecked")


def _of_the_share(report: Mapping[str, Any]) -> Iterator[str]:
    share, gate = report["summary"]["flagged_share"], report["summary"].get("gate")
    if gate and gate.get("gone_null"):
        emptied = ", ".join(map(words.clipped, gate["gone_null"][:5]))
        yield f"Filled at the fit, and now missing or almost all null: {emptied}."
    elif gate and gate["fail_above"] is not None and share > gate["fail_above"]:
        yield f"The flagged share is above the limit of {words.percent(gate['fail_above'])}."
    elif share > LARGE_SHARE and not report["share_asked"]:
        yield f"More than {words.percent(LARGE_SHARE)} of the rows are flagged, which is a lot for outliers."


def _of_drift(summary: Mapping[str, Any]) -> Iterator[str]:
    share, drift = summary["flagged_share"], summary.get("drift")
    if drift:
        before = drift["flagged_share_at_fit"]
        if share > _RISE * before and (share - before) * summary["rows"] >= _FEWEST_ROWS:
            yield f"When the model was fitted, only {words.percent(before)} of the rows were flagged."
        if moved := drift["columns"]:
            most = words.clipped(moved[0]["column"])
            yield (
                f"The column {most} has changed since the model was fitted."
                if len(moved) == 1
                else f"{len(moved):,} columns have changed since the model was fitted, {most} most of all."
            )
        elif resized := drift["clusters"]:
            yield f"{words.count(len(resized), 'cluster')} grew or shrank since the model was fitted."
