"""What normal rows look like, in the columns' own units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints, squared_norms
from sdcor_spark.report import words

# Fewer rows than this would give away their own values.
FEWEST_ROWS = 20
MOST_COLUMNS = 200
_QUANTILES = np.array([[0.1], [0.5], [0.9]])
_NEIGHBOURS = 15
_REASONS = 3
_FAR = 1e6


def profile(
    rows: Floats, segment: Ints, segments: int, names: Sequence[str], levels: Sequence[Sequence[str]]
) -> list[dict[str, Any]]:
    """A line for each column and a cell for each segment. Columns that tell segments apart come first.

    `levels` names the categories of the last columns. `shares` says how much of its segment each cell
    speaks for.
    """
    width = len(names) - len(levels)
    parts = [rows[segment == number] for number in range(segments)]
    low, middle, high = np.stack([_quantiles(part[:, :width]) for part in parts], axis=1)
    apart = np.fmax.reduce(middle) - np.fmin.reduce(middle)
    telling = np.nan_to_num(apart / (apart + np.nansum(high - low, axis=0) + np.finfo(float).tiny))
    numeric = np.argsort(-telling.round(1), kind="stable")[:MOST_COLUMNS]
    lines = [
        {
            "column": names[i],
            "cells": list(map(_number_cell, low[:, i], middle[:, i], high[:, i])),
            "shares": [1.0] * segments,
        }
        for i in numeric
    ]
    for i, known in enumerate(levels[: MOST_COLUMNS - len(lines)], width):
        cells, shares = zip(*(_category_cell(part[:, i], known) for part in parts), strict=True)
        lines.append({"column": names[i], "cells": list(cells), "shares": list(shares)})
    return lines


def likely_reasons(
    rows: Floats, scaled: Floats, normal: Floats, normal_scaled: Floats, names: Sequence[str]
) -> list[list[dict[str, Any]]]:
    """For a method that gives no reasons: where each row differs most from its nearest normal rows."""
    found = []
    near, lengths = scaled.clip(-_FAR, _FAR), squared_norms(normal_scaled)
    for row, place, point in zip(rows, scaled, near, strict=True):
        distances = lengths - 2 * normal_scaled @ point
        if len(point) > 1:
            # The worst value would pick the rows that are most extreme its way, which are not like this one.
            worst = np.abs(point - normal_scaled[distances.argmin()]).argmax()
            distances -= normal_scaled[:, worst] * (normal_scaled[:, worst] - 2 * point[worst])
        nearest = np.argpartition(distances, _NEIGHBOURS)[:_NEIGHBOURS]
        strength = (place - np.median(normal_scaled[nearest], axis=0)) ** 2
        strength[np.isnan(row[: len(place)]) | np.isnan(normal[nearest, : len(place)]).all(axis=0)] = 0
        found.append(
            [
                {
                    "column": names[i],
                    "value": float(row[i]),
                    "expected": float(np.nanmedian(normal[nearest, i])),
                    "share": float(strength[i] / strength.sum()),
                    "category": None,
                }
                for i in np.argsort(-strength)[:_REASONS]
                if strength[i]
            ]
        )
    return found


def _quantiles(rows: Floats) -> Floats:
    """Of each column's finite values, or NaN where they are too few. NumPy's own loops over the columns."""
    if len(rows) < FEWEST_ROWS:
        return np.full((len(_QUANTILES), rows.shape[1]), np.nan)
    finite = np.isfinite(rows)
    ordered, counts = np.sort(np.where(finite, rows, np.nan), axis=0), finite.sum(axis=0)
    found = np.take_along_axis(ordered, (_QUANTILES * (counts - 1)).round().astype(int), axis=0)
    return np.where(counts >= FEWEST_ROWS, found, np.nan)


def _number_cell(low: float, middle: float, high: float) -> list[str] | None:
    if np.isnan(middle):
        return None
    if low == high:
        return [words.ungrouped(words.number(middle, 6)), "nearly always"]
    spread = high / 2 - low / 2
    lower, typical, upper = (
        words.ungrouped(words.number(words.rounded(float(each), spread), 12)) for each in (low, middle, high)
    )
    return [typical, f"{lower} to {upper}"]


def _category_cell(codes: Floats, levels: Sequence[str]) -> tuple[list[str] | None, float]:
    counts = np.bincount(codes[codes > 0].astype(int), minlength=1)
    if counts.max() < FEWEST_ROWS // 2:
        return None, 0.0
    share = float(counts.max() / len(codes))
    return [levels[int(counts.argmax()) - 1], f"in {words.percent(share)} of rows"], share
