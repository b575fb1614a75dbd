"""What has moved between the rows that a model learnt from and the rows that it now scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.model.model import Model

# A smaller change in a share of the rows is not worth a data owner's time, however certain it is.
_NOTABLE = 0.05
# Times the root of (1/n + 1/m): chance passes it for about one column in 20,000 (Kolmogorov and Smirnov).
_BEYOND_CHANCE = 2.3


def moved_columns(
    before: Floats, now: Floats, names: Sequence[str], levels: Sequence[Sequence[str]]
) -> list[dict[str, Any]]:
    """Most moved first. `levels` names the categories of the last columns.

    `change` is the largest difference in the share of rows that are missing, under some value, or in some
    category.
    """
    moved = []
    for number, name in enumerate(names):
        columns = before[:, number], now[:, number]
        old, new = (np.sort(column[~np.isnan(column)]) for column in columns)
        missing = [float(np.isnan(column).mean()) for column in columns]
        found = [
            _if_notable(name, "missing share", missing, abs(missing[1] - missing[0]), len(before), len(now))
        ]
        if len(old) and len(new):
            place = number - (len(names) - len(levels))
            found.append(
                _numbers(name, old, new) if place < 0 else _categories(name, old, new, levels[place])
            )
        moved += sorted(filter(None, found), key=lambda each: -each["change"])[:1]
    return sorted(moved, key=lambda each: -each["change"])


def moved_clusters(model: Model, before: Floats, now: Floats) -> list[dict[str, Any]]:
    """Clusters whose share of the rows has changed. A flagged row belongs to none."""
    shares = []
    for rows in (before, now):
        verdicts = model.score(rows)
        inside = verdicts.cluster[~verdicts.flagged & (verdicts.cluster >= 0)]
        shares.append(np.bincount(inside, minlength=model.detector.clusters) / len(rows))
    return [
        {"cluster": number, "share_at_fit": float(old), "share_now": float(new)}
        for number, (old, new) in enumerate(zip(*shares, strict=True))
        if abs(new - old) > _least_change(len(before), len(now))
    ]


def _numbers(name: str, old: Floats, new: Floats) -> dict[str, Any] | None:
    points = np.concatenate([old, new])
    under_old, under_new = (np.searchsorted(each, points, side="right") / len(each) for each in (old, new))
    # Of these three, the one that moved most shows a change of spread as well as one of level.
    measures = {"median": 0.5, "5th percentile": 0.05, "95th percentile": 0.95}
    values = {
        key: [float(each[int(q * (len(each) - 1))]) for each in (old, new)] for key, q in measures.items()
    }
    shift = {key: abs(pair[1] - pair[0]) * (2 if key == "median" else 1) for key, pair in values.items()}
    measure = max(shift, key=shift.__getitem__)
    return _if_notable(
        name, measure, values[measure], np.abs(under_old - under_new).max(), len(old), len(new)
    )


def _categories(name: str, old: Floats, new: Floats, levels: Sequence[str]) -> dict[str, Any] | None:
    shares = np.stack(
        [np.bincount(each.astype(int), minlength=len(levels) + 1) / len(each) for each in (old, new)]
    )
    change = np.abs(shares[1] - shares[0])
    code = int(change.argmax())
    measure = f"share of {levels[code - 1]!r}" if code else "share of new categories"
    return _if_notable(name, measure, shares[:, code].tolist(), change[code], len(old), len(new))


def _if_notable(
    name: str, measure: str, values: list[float], change: float, n: int, m: int
) -> dict[str, Any] | None:
    if change <= _least_change(n, m):
        return None
    return {
        "column": name,
        "measure": measure,
        "at_fit": values[0],
        "now": values[1],
        "change": float(change),
    }


def _least_change(n: int, m: int) -> float:
    return max(_NOTABLE, _BEYOND_CHANCE * (1 / n + 1 / m) ** 0.5)
