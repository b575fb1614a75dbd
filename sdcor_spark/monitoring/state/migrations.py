"""From the ledgers of earlier releases to the present format, one step for each."""

import math
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

Document = dict[str, Any]

_HOURS = {"hour": 1, "day": 24, "week": 168}


def _from_format_1(old: Document) -> Document:
    """It has no censuses, and its rows' hashes no longer compare, so the next run reads its periods again."""
    last = datetime.fromisoformat(old["periods"][-1]["start"])
    until = (last + timedelta(hours=_HOURS[old["every"]])).isoformat()
    periods = list(map(_period_from_format_1, old["periods"]))
    kept = ("table", "clock", "every", "choices", "keep_periods", "model", "unlearnt")
    return {name: old[name] for name in (*kept, "reported", "finished", "unposted", "changed", "version")} | {
        "address": None,
        "zone": old["clock"]["zone"],
        "preferences": {"report_rows": 20 if old["shows_values"] else 0},
        "roles": {"calendar": old["calendar"]},
        "periods": periods,
        "acceptances": _acceptances_from_format_1(old, periods),
        "index": {"files": None},
        "origin": {},
        "layout": {},
        **dict.fromkeys(["until", "last_cut", "watched_from"], until),
        **dict.fromkeys(["usual_segments", "censuses"]),
        **dict.fromkeys(["untimed", "untimed_judged", "looks"], 0),
        **{name: [] for name in ("rewrites", "seen_changes", "stale", "posted")},
    }


def _period_from_format_1(old: Document) -> Document:
    readings, rows = old["readings"], old["rows"]
    deviations = {
        name.partition(":")[2]: each[0] for name, each in readings.items() if name.startswith("deviation:")
    }
    alerts = [
        each
        | {
            "side": _side(old, each["measure"]),
            "status": "accepted" if old["status"] == "accepted" else "alerted",
            "impact": 1.0,
            "since": {"period": each["period"], "id": each["id"]},
        }
        for each in old["alerts"]
    ]
    # Changes of the schema were alerts without being breaches.
    said = (name for each in alerts for name in (each["measure"], *each["effects"]))
    breaches = list(dict.fromkeys([*old["breaches"], *said]))
    kept = ("start", "rows", "schema", "findings", "status", "bands", "flagged", "unscored", "has_report")
    return {name: old[name] for name in kept} | {
        "measurements": {name: each for name, each in readings.items() if not name.startswith("deviation:")},
        "numbers": {name: [each, *[math.nan] * 5] for name, each in deviations.items()},
        "categories": {
            name: {
                value: round(share * rows * (1 - readings[f"nulls:{name}"][0]))
                for value, share in shares.items()
            }
            for name, shares in old["categories"].items()
        },
        "alerts": alerts,
        "breaches": breaches,
        "steps": [] if old["status"] == "alerted" else breaches,
        "is_in_model": old["status"] != "alerted",
        **{
            "contents": None,
            "unreadable": None,
            "unchecked": None,
            "only_breaching": 0,
            "holidays": 0,
            "age": 0,
            "versions": [],
            **{name: {} for name in ("segments", "formats", "modes", "length_deviations", "placeholders")},
            "times": [],
            "early": [],
        },
    }


def _side(period: Document, measure: str) -> str:
    if measure == "rows" and not period["rows"]:
        return "empty"
    band = period["bands"].get(measure)
    return (
        "low"
        if measure.startswith("vanished:") or (band and period["readings"][measure][0] < band[0])
        else "high"
    )


def _acceptances_from_format_1(old: Document, periods: list[Document]) -> list[Document]:
    """Those that could no longer be undone were kept only as a list of ids, and as each period's status."""
    alerts = [alert for each in periods for alert in each["alerts"] if alert["status"] == "accepted"]
    undoable = {name for each in old["acceptances"] for name in (*each["periods"], *each["findings"])}
    earlier: Document = {
        "periods": [each["period"] for each in alerts if each["period"] not in undoable],
        "findings": [name for name in old["muted"] if name not in undoable],
        **{"latest": "", "model": None, "unlearnt": []},
    }
    return [
        {
            "alerts": [
                [alert["period"], alert["id"], alert["side"]]
                for alert in alerts
                if alert["period"] in each["periods"]
            ],
            "rewrites": [],
            "mutes": [[name, _muted_sides(old["periods"], name), None] for name in each["findings"]],
            "cleared": each["periods"],
            **{name: each[name] for name in ("latest", "model", "unlearnt")},
        }
        for each in (earlier, *old["acceptances"])
        if each["periods"] or each["findings"]
    ]


def _muted_sides(periods: list[Document], name: str) -> list[str]:
    """Where its measure has left its band. If it has not lately, either side, but no empty period."""
    bands = (
        (each, each["bands"][name]) for each in periods if name in each["bands"] and each["status"] != "past"
    )
    sides = {
        _side(each, name) for each, (low, _, high) in bands if not low <= each["readings"][name][0] <= high
    }
    return sorted(sides) or ["high", "low"]


MIGRATIONS: dict[int, Callable[[Document], Document]] = {1: _from_format_1}
