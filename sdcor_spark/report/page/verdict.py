"""Whether a scan's result needs anyone's attention, and why."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sdcor_spark.report import words

LARGE_SHARE = 0.05
# A rise since the fit counts when it is this many times the share then, and this many rows.
_RISE = 3
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Verdict:
    level: str  # "calm", "look" or "attention"
    sentence: str
    concerns: list[str]

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> "Verdict":
        summary = report["summary"]
        rows, flagged, concerns = summary["rows"], summary["flagged"], list(_concerns(report))
        if not rows:
            return cls("attention", "The table has no rows, so nothing was checked.", [])
        if flagged:
            share, verb = words.percent(summary["flagged_share"]), "is" if flagged == 1 else "are"
            found = f"{flagged:,} of {words.count(rows, 'row')} ({share}) {verb} flagged as unusual"
        else:
            found = f"None of {words.count(rows, 'row')} is flagged as unusual"
        if concerns:
            joint = "and" if flagged else "but"
            return cls("attention", f"{found}, {joint} the table needs attention.", concerns)
        if flagged:
            return cls("look", f"{found} and worth a look; nothing else needs attention.", [])
        return cls("calm", f"{found}, and nothing needs attention.", [])


def _concerns(report: Mapping[str, Any]) -> Iterator[str]:
    summary, bars = report["summary"], report["bars"]
    share, gate, drift = summary["flagged_share"], summary.get("gate"), summary.get("drift")
    if any(summary.get("breaches", {}).values()):
        yield words.breached(summary)
    if gate and gate.get("gone_null"):
        emptied = ", ".join(map(words.clipped, gate["gone_null"][:5]))
        yield f"Filled at the fit, and now almost all null: {emptied}."
    elif gate and gate["fail_above"] is not None and share > gate["fail_above"]:
        yield f"The flagged share is above the limit of {words.percent(gate['fail_above'])}."
    elif share > LARGE_SHARE and not report["share_asked"]:
        yield f"More than {words.percent(LARGE_SHARE)} of the rows are flagged, which is a lot for outliers."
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
    for each in summary.get("findings", []):
        if each["kind"] in ("filler", "words", "encoding", "formats"):
            yield f"{words.clipped(each['text'], 200)}."
    if summary["unscored"]:
        yield f"{words.count(summary['unscored'], 'row')} had no usable number, and got no score."
    if bars and bars["off_the_scale"]:
        rows = words.count(bars["off_the_scale"], "row")
        yield f"{rows} scored off the scale, as an infinite value or a change in a constant column does."
