"""SDCOR's stages, on the same plane as the rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.sdcor import finalise
from sdcor_spark.core.stats.dbscan import NOISE
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.report import style
from sdcor_spark.report.plots.canvas import Canvas
from sdcor_spark.report.plots.inputs import Subject


def sample_clusters(model: Any, *, ax: Axes | None = None) -> Axes:
    """The clusters and the noise that DBSCAN found in the sample. It needs the history."""
    subject = Subject(model)
    seeding = subject.history.seeding
    points, noise = subject.plane.place_scaled(seeding.rows), seeding.labels == NOISE
    canvas = Canvas(subject, "DBSCAN on the sample", ax)
    canvas.add_clusters(points[~noise], seeding.labels[~noise])
    canvas.add_crosses(points[noise], "Noise", style.INK)
    return canvas.drawn()


def retained_set(model: Any, chunk: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Rows that no minicluster has taken, and the centres: at the end, or after a chunk of the history."""
    subject = Subject(model)
    state = subject.miniclusters(chunk)
    canvas = Canvas(subject, "Retained set" + ("" if chunk is None else f" after chunk {chunk}"), ax)
    canvas.add(subject.plane.place_scaled(state.retained.rows), "Retained rows", style.NEUTRAL)
    canvas.add(_centres(subject, state.gaussians), "Minicluster centres", style.colour(0), 50, marker="s")
    return canvas.drawn()


def means(model: Any, *, ax: Axes | None = None) -> Axes:
    """The miniclusters' temporary means in their parents' colours, and the final clusters' means."""
    subject = Subject(model)
    state, canvas = subject.miniclusters(), Canvas(subject, "Temporary and final means", ax)
    canvas.add(subject.plane.place(subject.reference), "Sampled rows", style.NEUTRAL, alpha=0.25)
    parents = np.array([member.parent for member in state.members])
    canvas.add_clusters(_centres(subject, state.gaussians), parents, 90, alpha=1)
    _add_final_means(canvas, subject)
    return canvas.drawn()


def regenerated_points(model: Any, *, ax: Axes | None = None) -> Axes:
    """Gaussian points drawn from each cluster's miniclusters, after pruning."""
    subject = Subject(model)
    state = subject.miniclusters()
    pools = [
        finalise.regenerated(state, finalise.without_bursts(state, family))
        for family in finalise.families(state)
    ]
    canvas = Canvas(subject, "Regenerated points, after pruning", ax)
    cluster = np.repeat(np.arange(len(pools)), list(map(len, pools)))
    canvas.add_clusters(subject.plane.place_scaled(np.concatenate(pools)), cluster, 4)
    _add_final_means(canvas, subject)
    return canvas.drawn()


def _add_final_means(canvas: Canvas, subject: Subject) -> None:
    canvas.add(_centres(subject, subject.detector.gaussians), "Final means", style.INK, 45, marker="*")


def _centres(subject: Subject, gaussians: list[Gaussian]) -> Floats:
    return subject.plane.place_scaled(np.array([each.mean for each in gaussians]))
