"""The contents of `summary.json`."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from sdcor_spark.columns.group_keys import key_values
from sdcor_spark.errors import InputError
from sdcor_spark.job.outcome import Outcome
from sdcor_spark.redact import redact
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.scoring.findings import COPIES

SUMMARY = "summary.json"
_GROUPS_LISTED = 20


def masked(facts: dict[str, Any]) -> dict[str, Any]:
    """Where a run read and wrote, without the credentials that an address may hold."""
    return {name: redact(fact) if isinstance(fact, str) else fact for name, fact in facts.items()}


def of_model(model: SavedModel) -> dict[str, Any]:
    summary = asdict(model.summary)
    del summary["seconds"]
    return summary


def of_scores(
    outcome: Outcome, fail_above: float | None, gone_null: Sequence[str] = (), fail_on_breach: bool = False
) -> dict[str, Any]:
    tally = outcome.tally
    share = tally.flagged / max(1, tally.rows)
    summary: dict[str, Any] = {
        "rows": tally.rows,
        "flagged": tally.flagged,
        "flagged_share": share,
        "unscored": tally.unscored,
        "threshold": outcome.scorer.threshold,
        "blamed": dict(tally.blamed.most_common()),
        "findings": outcome.findings(),
        "top": outcome.top_rows(),
    }
    if outcome.breaches:
        summary["breaches"] = outcome.breaching_rows()
    if outcome.label:
        summary |= {"label": outcome.label, "auroc": None, "average_precision": None} | tally.accuracy()
    if outcome.scorer.fitted.group_by:
        summary["rows_in_other_groups"] = tally.rows - tally.groups.rows.total()
        summary["most_flagged_groups"] = [
            {"group": key_values(key), "rows": tally.groups.rows[key], "flagged": flagged}
            for key, flagged in tally.groups.flagged.most_common(_GROUPS_LISTED)
        ]
    if fail_above is not None:
        if 0 < tally.rows == tally.unscored and not gone_null:
            raise InputError(
                "No row has a value in any numeric feature, so --fail-above has nothing to judge."
            )
        copies = sum(
            each["rows"] for each in summary["findings"] if each["id"] == COPIES and not each["flagged"]
        )
        is_doubled = copies > fail_above * tally.rows
        summary["gate"] = {
            "fail_above": fail_above,
            "tripped": share > fail_above or bool(gone_null) or is_doubled,
            "gone_null": list(gone_null),
            "doubled": is_doubled,
        }
    if fail_on_breach:
        gate = summary.get("gate", {"fail_above": None, "tripped": False, "gone_null": [], "doubled": False})
        breached = [name for name, rows in outcome.breaching_rows().items() if rows]
        summary["gate"] = gate | {"tripped": gate["tripped"] or bool(breached), "breached": breached}
    return summary


def as_json(summary: dict[str, Any], indent: int | None = 1) -> bytes:
    """Strict JSON, which has no infinite numbers: those become the text "inf" and "-inf"."""

    def strict(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: strict(each) for key, each in item.items()}
        if isinstance(item, list):
            return [strict(each) for each in item]
        return str(item) if isinstance(item, float) and not math.isfinite(item) else item

    with suppress(ValueError):  # Most have none, and are spared the search.
        return json.dumps(summary, indent=indent, ensure_ascii=False, allow_nan=False).encode()
    return json.dumps(strict(summary), indent=indent, ensure_ascii=False).encode()
