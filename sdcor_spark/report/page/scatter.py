"""The report's map, as whole-number places on a square."""

from typing import Any

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.report.projection import Plane, frame

SIDE = 1000
# Rows beyond the map are drawn this far inside it.
EDGE = 25
# A cell with fewer rows is left blank, so that cells show no single row.
FEWEST_IN_CELL = 5
_MOST_POINTS = 2_500
_MOST_FLAGGED = 400


def scatter(
    plane: Plane, rows: Floats, segment: Ints, flagged: Bools, usual: Bools, top: Floats
) -> dict[str, Any]:
    """`rows` are a shuffled sample, and the `usual` ones set the frame. Single rows are only under "rows"."""
    points, top_points = plane.place(rows), plane.place(top)
    low, high = frame(points[usual], np.concatenate([points, top_points]), reach=1)

    def on_square(found: Floats) -> Ints:
        return ((found - low) / (high - low) * SIDE).clip(EDGE, SIDE - EDGE).round().astype(int)

    places, numbers = on_square(points), np.unique(segment[~flagged]).tolist()
    normal, normal_segment = places[~flagged], segment[~flagged]
    cells = int(np.clip(np.sqrt(len(normal) / 3), 8, 40))
    return {
        "labels": plane.labels,
        "width": plane.width,
        "corners": [low.tolist(), high.tolist()],
        "cell_side": SIDE / cells,
        "cells": _cells(normal, normal_segment, cells),
        "centres": [
            [number, *np.median(own, axis=0).round(-1).tolist()]
            for number in numbers
            if number >= 0 and len(own := normal[normal_segment == number]) >= 2 * FEWEST_IN_CELL
        ],
        "rows": {
            "normal": [
                [number, normal[:_MOST_POINTS][normal_segment[:_MOST_POINTS] == number].tolist()]
                for number in numbers
            ],
            "flagged": places[flagged & ~np.isin(points[:, 0], top_points[:, 0])][:_MOST_FLAGGED].tolist(),
            "top": on_square(top_points).tolist(),
        },
    }


def _cells(places: Ints, segment: Ints, cells: int) -> list[list[int]]:
    """Column, line, commonest segment and count of each cell that has enough rows."""
    x, y = np.minimum(places * cells // SIDE, cells - 1).T
    counts = np.zeros((cells, cells, segment.max(initial=-1) + 2), int)
    np.add.at(counts, (x, y, segment + 1), 1)
    x, y = np.nonzero(counts.sum(axis=2) >= FEWEST_IN_CELL)
    return np.column_stack([x, y, counts[x, y].argmax(axis=1) - 1, counts[x, y].sum(axis=1)]).tolist()
