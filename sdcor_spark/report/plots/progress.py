"""How an SDCOR fit went: the search for eps, and the fold chunk by chunk. All need the fit's history."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn import metrics

from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.sdcor.finalise import finalise
from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.errors import InputError
from sdcor_spark.model.fitting import calibrated
from sdcor_spark.model.model import Model
from sdcor_spark.report import style, words
from sdcor_spark.report.plots.canvas import labelled, with_legend
from sdcor_spark.report.plots.inputs import Subject

_MEASURES = ("AUROC", "Average precision", "Precision", "Recall", "F1")
_CHUNK = "Chunk (0 is the seeded model)"
# The graph is cut off at this many times eps, or one wild row would flatten it.
_HEIGHT = 4


def k_distances(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each sampled row's distance to its `min_pts`-th neighbour, in order, with the chosen `eps`."""
    history = Subject(model).history
    distances, eps = np.sort(history.seeding.k_distances)[::-1], history.last.eps
    ax = labelled(ax, "k-distance graph", "Sampled rows, sparsest first", "Distance to the k-th neighbour")
    ax.plot(distances, color=style.colour(0), label=f"k = {history.last.min_pts}")
    ax.axhline(eps, color=style.OUTLIER, linestyle="--", label=f"eps = {words.number(eps)}")
    ax.set_ylim(0, 1.05 * max(eps, min(float(distances[0]), _HEIGHT * max(eps, float(np.median(distances))))))
    return with_legend(ax)


def swarm_costs(model: Any, *, ax: Axes | None = None) -> Axes:
    """The particle swarm's best cost after each round. A round with no valid clustering yet is blank."""
    costs = Subject(model).history.seeding.swarm_costs
    if not len(costs):
        raise InputError("The swarm did not run in this fit. Fit with eps_search (epsSearch) set to 'pso'.")
    ax = labelled(ax, "Particle swarm", "Round", "Best cost so far")
    return _lines(ax, range(1, len(costs) + 1), {"Best cost": costs.tolist()})


def rows_by_chunk(model: Any, *, ax: Axes | None = None) -> Axes:
    """How many rows the miniclusters had absorbed after each chunk, and how many were retained."""
    steps = Subject(model).history.steps
    counts = {
        "Absorbed": [sum(member.moments.count for member in step.members) for step in steps.values()],
        "Retained": [step.retained.count for step in steps.values()],
    }
    ax = _lines(labelled(ax, "Rows after each chunk", _CHUNK, "Rows (logarithmic)"), list(steps), counts)
    ax.set_yscale("symlog", linthresh=1)
    ax.set_ylim(0, 2 * max(map(max, counts.values())))
    return ax


def accuracy_by_chunk(model: Any, rows: Any, labels: Any, *, ax: Axes | None = None) -> Axes:
    """How well the rows would have been scored and flagged, had the fit stopped after each chunk."""
    subject = Subject(model)
    steps, sample = subject.history.steps, subject.sample(rows, labels)
    known = ~np.isnan(sample.labels)
    features, truth = sample.rows[known], sample.labels[known].astype(bool)
    if truth.all() or not truth.any():
        raise InputError("Accuracy needs both outliers and normal rows among the sampled labels.")
    measured = []
    for step in steps.values():
        verdicts = _stopped_at(subject, step).score(features)
        flags = metrics.precision_recall_fscore_support(
            truth, verdicts.flagged, average="binary", zero_division=0
        )
        ranking = metrics.roc_auc_score, metrics.average_precision_score
        measured.append([*(measure(truth, verdicts.score) for measure in ranking), *flags[:3]])
    ax = labelled(ax, "Accuracy after each chunk", _CHUNK, "Accuracy (1 is perfect)")
    ax.set_ylim(max(-0.02, np.min(measured) - 0.1), 1.02)
    return _lines(ax, list(steps), dict(zip(_MEASURES, zip(*measured, strict=True), strict=True)))


def _stopped_at(subject: Subject, step: Miniclusters) -> Model:
    model = subject.model
    if step is subject.history.last:
        return model
    detector = replace(subject.detector, final=finalise(step), miniclusters=step)
    return calibrated(replace(model, detector=detector), Cells.of_numbers(subject.reference))


def _lines(ax: Axes, x: Sequence[int], lines: Mapping[str, Sequence[float]]) -> Axes:
    for number, (name, y) in enumerate(lines.items()):
        ax.plot(x, y, label=name, color=style.colour(number), marker="os^Dv"[number], markersize=4)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return with_legend(ax)
