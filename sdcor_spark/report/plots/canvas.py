"""What all plots share: labelled axes, a legend, and points on the model's plane."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.report import style, words
from sdcor_spark.report.plots.inputs import Subject
from sdcor_spark.report.projection import frame

_MOST_NAMED_CLUSTERS = 8
_LEGEND_SIZE = 30


def labelled(ax: Axes | None, title: str, x_label: str, y_label: str) -> Axes:
    ax = ax or pyplot.subplots(figsize=(7, 4.6), layout="constrained")[1]
    # Column names are text, even between dollar signs.
    plain: dict[str, Any] = {"parse_math": False, "usetex": False}
    ax.set_title(title, **plain)
    ax.set_xlabel(x_label, **plain)
    ax.set_ylabel(y_label, **plain)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def with_legend(ax: Axes, note: str | None = None) -> Axes:
    legend = ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small", title=note)
    legend.get_title().set_fontsize("small")
    for handle in legend.legend_handles:
        if handle is not None and hasattr(handle, "set_sizes"):
            handle.set_sizes([_LEGEND_SIZE])
            handle.set_alpha(1)
    return ax


class Canvas:
    """A wild point would shrink all others to a dot, so it is drawn on the edge, and the legend says so."""

    def __init__(self, subject: Subject, title: str, ax: Axes | None) -> None:
        self._subject, self._layers = subject, list[tuple[Floats, dict[str, Any]]]()
        self._ax = labelled(ax, title, *subject.plane.labels)

    def add(self, points: Floats, label: str, colour: str, size: Any = 6, **look: Any) -> None:
        if len(points):
            self._layers.append(
                (points, {"label": label, "color": colour, "s": size, "linewidths": 0} | look)
            )

    def add_crosses(self, points: Floats, label: str, colour: str = style.OUTLIER, size: float = 18) -> None:
        self.add(points, label, colour, size, marker="x", linewidths=1)

    def add_clusters(self, points: Floats, cluster: Ints, size: Any = 6, alpha: float = 0.6) -> None:
        for number in np.unique(cluster).tolist():
            own, name = cluster == number, f"Cluster {number}" if number >= 0 else "No cluster"
            # Matplotlib leaves a label that starts with an underscore out of the legend.
            label = "_" * (number >= _MOST_NAMED_CLUSTERS) + name
            sizes = size[own] if np.ndim(size) else size
            self.add(
                points[own], label, style.colour(number), sizes, marker=style.marker(number), alpha=alpha
            )

    def drawn(self) -> Axes:
        usual = self._subject.plane.place(self._subject.reference)
        everything = np.concatenate([usual, *(points for points, _ in self._layers)])
        low, high = frame(usual, everything, reach=3)
        beyond = 0
        for points, look in self._layers:
            beyond += int(((points < low) | (points > high)).any(axis=1).sum())
            self._ax.scatter(*points.clip(low, high).T, clip_on=False, **look)
        self._ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        if self._subject.plane.width == 1:
            self._ax.set_yticks([])
        return with_legend(self._ax, f"{words.count(beyond, 'far point')}\non the edge" if beyond else None)
