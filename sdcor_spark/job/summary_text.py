"""The short summary that a command ends with."""

from collections.abc import Iterator, Mapping
from typing import Any

from sdcor_spark.report import words
from sdcor_spark.table.summary import listed

_SHOWN = 5


def closing_text(summary: Mapping[str, Any]) -> str:
    return "\n".join(map(printable, _lines(summary)))


def printable(text: str) -> str:
    """Names and values come from the table, and must not break a log line or steer a terminal."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def gate_text(summary: Mapping[str, Any]) -> str:
    if alerts := summary.get("alerts"):
        # A lake's alerts come worst first, and a table's oldest first.
        shown, place = (alerts[:_SHOWN], "table") if "tables" in summary else (alerts[-_SHOWN:], "period")
        latest = " ".join(f"{each[place]}: {each['text']}" for each in shown)
        return f"{words.count(len(alerts), 'alert')} on {summary['input']}. {latest}"
    if summary["gate"].get("breached"):
        return words.breached(summary)
    if emptied := summary["gate"]["gone_null"]:
        return f"Filled at the fit, and now missing or almost all null: {listed(emptied)}."
    share, limit = words.percent(summary["flagged_share"]), words.percent(summary["gate"]["fail_above"])
    if summary["gate"]["doubled"]:
        return f"More than {limit} of the rows are copies of others, as if they were loaded twice."
    moved = [each["column"] for each in summary.get("drift", {}).get("columns", [])]
    blamed = list(summary["blamed"])[:1]
    cause = f" Moved: {listed(moved)}." if moved else f" Most often to blame: {blamed[0]}." if blamed else ""
    return f"{share} of the rows are flagged, which is above the limit of {limit}.{cause}"


def _lines(summary: Mapping[str, Any]) -> Iterator[str]:
    rows, seconds = words.count(summary["rows"], "row"), f"{summary['seconds']:.1f} s"
    if "flagged" in summary:
        share = words.percent(summary["flagged_share"])
        yield f"Flagged {summary['flagged']:,} of {rows} ({share}) in {seconds}."
    elif summary.get("already_learnt"):
        yield "The model has already learnt from these rows, and is unchanged."
    elif summary.get("held_back"):
        yield "Far more of these rows are flagged than usual. They are held back; --accept learns them."
    else:
        yield f"The model has learnt from {rows}; this took {seconds}."
    yield from (f"  {name:<10} {text}" for name, text in _facts(summary).items() if text)
    if findings := summary.get("findings"):
        yield "Findings:"
        faults, notes = ([each for each in findings if each["flagged"] is flags] for flags in (True, False))
        for finding in faults[:_SHOWN] + notes[:_SHOWN]:
            yield f"  [{finding['id']}] {words.finding(finding)}"
            examples = finding["examples"][: _SHOWN if len(faults) == 1 else 1] if finding["flagged"] else []
            yield from (f"      {text}" for text in map(words.example, examples) if text)
        if more := len(faults[_SHOWN:] + notes[_SHOWN:]):
            yield f"  and {more:,} more in summary.json"
    if moved := summary.get("drift", {}).get("columns"):
        yield "Moved since the fit:"
        yield from (f"  {words.moved(column)}" for column in moved[:_SHOWN])
    if summary.get("to_table"):
        yield f"Wrote run {summary['run_id']} to {summary['to_table']}"
    yield f"Wrote {summary['output']}"


def _facts(summary: Mapping[str, Any]) -> dict[str, str]:
    clusters = [words.count(summary["clusters"], "cluster")] if summary["clusters"] else []
    facts = {
        "Model": ", ".join([summary["method"], *clusters, f"threshold {words.number(summary['threshold'])}"]),
        "Features": listed(summary["features"]),
        "Left out": listed([f"{name} ({why})" for name, why in summary["left_out"].items()]),
        "Reader": f"{summary['reader']}. {summary['reader_reason']}",
    }
    if met := [name for name, rows in summary.get("breaches", {}).items() if not rows]:
        facts["No breach"] = listed(met)
    if summary["group_by"]:
        facts["Groups"] = f"{summary['groups']:,} with their own baseline, by {listed(summary['group_by'])}"
    if summary.get("unscored"):
        facts["Unscored"] = f"{words.count(summary['unscored'], 'row')} with no usable value"
    if summary.get("auroc") is not None:
        facts["Accuracy"] = (
            f"AUROC {summary['auroc']:.3f}, average precision {summary['average_precision']:.3f}"
        )
    elif "auroc" in summary:
        facts["Accuracy"] = (
            f"not measured, because {summary['label']} does not hold both outliers and normal rows"
        )
    if drift := summary.get("drift"):
        clusters = [str(each["cluster"]) for each in drift["clusters"]]
        facts["At the fit"] = f"{words.percent(drift['flagged_share_at_fit'])} flagged"
        facts["Resized"] = f"cluster{'s' * (len(clusters) > 1)} {listed(clusters)}" if clusters else ""
    return facts
