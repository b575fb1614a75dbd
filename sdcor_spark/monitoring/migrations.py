"""From the ledgers of earlier releases to the present format, one step for each."""

from collections.abc import Callable
from typing import Any

Document = dict[str, Any]


def _from_format_1(old: Document) -> Document:
    new = {name: value for name, value in old.items() if name not in ("candidate", "muted", "shows_values")}
    new["report_rows"] = 20 if old["shows_values"] else 0
    # Rows are hashed in another way now, so the next run reads the last period again.
    new["contents"] = None
    new["periods"] = [
        {name: value for name, value in each.items() if name != "readings"}
        | {"measurements": each["readings"]}
        for each in old["periods"]
    ]
    undoable = {name for each in old["acceptances"] for name in each["findings"]}
    if lasting := [name for name in old["muted"] if name not in undoable]:
        first = {"periods": [], "findings": lasting, "latest": "", "model": None, "unlearnt": []}
        new["acceptances"] = [first, *old["acceptances"]]
    return new


MIGRATIONS: dict[int, Callable[[Document], Document]] = {1: _from_format_1}
