"""What has moved between the rows that a model learnt from and the rows that it now scores."""

from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.profile import ColumnProfile, Profile
from sdcor_spark.core.source import MIN_ROWS
from sdcor_spark.model.model import Model
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.sampling import Sample

# A smaller change in a share of the rows is not worth a data owner's time, however certain it is.
_NOTABLE = 0.05
# Times the root of (1/n + 1/m): chance passes it for about one column in 20,000 (Kolmogorov and Smirnov).
_BEYOND_CHANCE = 2.3
# Of these three, the one that moved most shows a change of spread as well as one of level.
_PERCENTILES = {"median": 0.5, "5th percentile": 0.05, "95th percentile": 0.95}
_WAS_FILLED, _ALMOST_NONE = 0.5, 0.05
_SAMPLED_ROWS = 1_000


class Move(NamedTuple):
    measure: str
    at_fit: float
    now: float
    change: float  # in the share of rows that are missing, under some value, or in some category


def drift(fitted: TableModel, now: Cells) -> dict[str, Any]:
    found: dict[str, Any] = {"flagged_share_at_fit": fitted.flagged_share, "columns": [], "clusters": []}
    if fitted.model.reference is None or not len(now):
        return found
    before = Cells(now.layout, fitted.model.reference)
    return found | {
        "columns": moved_columns(before, now),
        "clusters": moved_clusters(fitted.model, before, now),
    }


def moved_columns(before: Cells, now: Cells) -> list[dict[str, Any]]:
    """Most moved first."""
    old, new = (cells.profile(with_quantiles=True) for cells in (before, now))
    moves = [
        (new.names[place], _move(old.columns[place], new.columns[place])) for place in now.layout.unchanging
    ]
    moved = [{"column": name, **move._asdict()} for name, move in moves if move]
    return sorted(moved, key=lambda each: -each["change"])


def moved_clusters(model: Model, before: Cells, now: Cells) -> list[dict[str, Any]]:
    """Clusters whose share of the rows has changed. A flagged row belongs to none."""
    shares = []
    for rows in (before, now):
        verdicts = model.score(rows.matrix)
        inside = verdicts.cluster[~verdicts.flagged & (verdicts.cluster >= 0)]
        shares.append(np.bincount(inside, minlength=model.detector.clusters) / len(rows))
    return [
        {"cluster": number, "share_at_fit": float(old), "share_now": float(new)}
        for number, (old, new) in enumerate(zip(*shares, strict=True))
        if abs(new - old) > _least_change(len(before), len(now))
    ]


def gone_null(table: Table, fitted: TableModel, sample: Sample) -> list[str]:
    """The columns that were mostly filled at the fit and are now almost all null, or checked and gone."""
    if sample.table_rows < MIN_ROWS:
        return []
    spelt = {name.lower(): name for name in table.schema.names}
    was_filled = [name for name, share in fitted.filled.items() if share > _WAS_FILLED]
    names = {name: spelt[name.lower()] for name in was_filled if name.lower() in spelt}
    now = Profile.of(sample.rows, sketches=False).filled_shares()
    if others := [name for name in names.values() if name not in now]:
        rows = Sample.of(table, others, sample.table_rows, _SAMPLED_ROWS, 0).rows
        now |= Profile.of(rows, sketches=False).filled_shares()
    lost = [name for name in was_filled if name not in names and name in fitted.layout.optional]
    return lost + [name for name, here in names.items() if now[here] < _ALMOST_NONE]


def _move(old: ColumnProfile, new: ColumnProfile) -> Move | None:
    """The column's largest notable change."""
    then, now = old.missing / old.rows, new.missing / new.rows
    moves = [(Move("missing share", then, now, abs(now - then)), _least_change(old.rows, new.rows))]
    if old.filled and new.filled:
        compare = _numbers if old.numbers else _categories
        moves.append((compare(old, new), _least_change(old.filled, new.filled)))
    return max((move for move, least in moves if move.change > least), key=attrgetter("change"), default=None)


def _numbers(old: ColumnProfile, new: ColumnProfile) -> Move:
    assert old.numbers
    assert new.numbers
    sides = old.numbers.points, new.numbers.points
    points = np.concatenate(sides)
    under_old, under_new = (np.searchsorted(each, points, side="right") / len(each) for each in sides)
    values = {
        name: [float(each[int(share * (len(each) - 1))]) for each in sides]
        for name, share in _PERCENTILES.items()
    }
    shift = {name: abs(now - then) * (2 if name == "median" else 1) for name, (then, now) in values.items()}
    measure = max(shift, key=shift.__getitem__)
    return Move(measure, values[measure][0], values[measure][1], float(np.abs(under_old - under_new).max()))


def _categories(old: ColumnProfile, new: ColumnProfile) -> Move:
    assert old.values
    assert new.values
    known, found = old.values.categories, new.values.categories
    shares = {
        f"share of {spelling!r}": (rows / old.filled, found.get(key, ("", 0))[1] / new.filled)
        for key, (spelling, rows) in known.items()
    }
    then, now = (max(0.0, 1 - sum(pair[side] for pair in shares.values())) for side in (0, 1))
    shares = {"share of new categories": (then, now)} | shares
    measure = max(shares, key=lambda name: round(abs(shares[name][1] - shares[name][0]), 9))
    then, now = shares[measure]
    return Move(measure, then, now, abs(now - then))


def _least_change(n: float, m: float) -> float:
    return max(_NOTABLE, _BEYOND_CHANCE * (1 / n + 1 / m) ** 0.5)
