"""Plots of a table's rows, for a model of any method."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sdcor_spark.errors import InputError
from sdcor_spark.report import style
from sdcor_spark.report.plots.canvas import Canvas
from sdcor_spark.report.plots.inputs import MOST_ROWS, Subject

# In square points: the dot of a row at the threshold, and the limits for any row.
_AREA, _LEAST_AREA, _MOST_AREA = 16, 0.5, 200


def labelled_data(model: Any, rows: Any, labels: Any, *, ax: Axes | None = None) -> Axes:
    """Normal rows and known outliers."""
    subject = Subject(model)
    sample = subject.sample(rows, labels)
    canvas, points = Canvas(subject, "Labelled data", ax), subject.plane.place(sample.rows)
    canvas.add(points[np.isnan(sample.labels)], "Unlabelled", style.NEUTRAL, alpha=0.6)
    canvas.add(points[sample.labels == 0], "Normal", style.colour(0), alpha=0.6)
    canvas.add_crosses(points[sample.labels == 1], "Outlier")
    return canvas.drawn()


def scored_rows(model: Any, rows: Any, *, size_factor: float = 1.0, ax: Axes | None = None) -> Axes:
    """Rows coloured by cluster. A dot's area follows its score, up to a limit, times `size_factor`."""
    if not size_factor > 0:
        raise InputError(f"size_factor must be above 0, not {size_factor!r}.")
    subject = Subject(model)
    sample = subject.sample(rows)
    floor = min(0.0, sample.score.min())
    areas = _AREA * (sample.score - floor) / (abs(subject.model.threshold - floor) or 1.0)
    canvas = Canvas(subject, "Rows by cluster, sized by score", ax)
    sizes = size_factor * areas.clip(_LEAST_AREA, _MOST_AREA)
    canvas.add_clusters(subject.plane.place(sample.rows), sample.cluster, sizes)
    return canvas.drawn()


def top_outliers(model: Any, rows: Any, n: int = 20, *, ax: Axes | None = None) -> Axes:
    """The `n` highest-scoring of all the rows, over a sample of them."""
    if not 1 <= n <= MOST_ROWS:
        raise InputError(f"n must be from 1 to {MOST_ROWS:,}, not {n!r}.")
    subject = Subject(model)
    top, sample = subject.highest(rows, n), subject.sample(rows)
    canvas, others = Canvas(subject, f"Top {len(top.rows):,} outliers", ax), sample.score < top.score[-1]
    canvas.add(subject.plane.place(sample.rows[others]), "Other rows", style.NEUTRAL, alpha=0.6)
    canvas.add_crosses(subject.plane.place(top.rows), "Top outliers", size=28)
    return canvas.drawn()
