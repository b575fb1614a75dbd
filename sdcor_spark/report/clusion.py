"""CLUSION (Strehl and Ghosh): the similarity matrix in grey, with rows in order of cluster.

Good clusters are dark squares on the diagonal; a dark patch off it shows two clusters that are alike.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.metrics.pairwise import cosine_similarity, nan_euclidean_distances

from sdcor_spark.core.arrays import Floats, Matrix
from sdcor_spark.core.detector import NO_CLUSTER
from sdcor_spark.errors import InputError
from sdcor_spark.model.model import Model
from sdcor_spark.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS = 1_000
_LABELLED_SHARE = 0.03
# Shade follows a power of the rank, which leaves all but the most alike pairs pale.
_CONTRAST = 3


def plot_clusion(model: Any, ax: "Axes | None" = None, rows: Matrix | None = None) -> "Axes":
    """Draw up to MAX_ROWS of `rows`, by default the model's own sample. Flagged rows come last."""
    from matplotlib import pyplot

    model = model.fitted.model if hasattr(model, "fitted") else getattr(model, "model_", model)
    clusters = model.detector.clusters
    if not clusters:
        raise InputError(
            f"The method {model.detector.name} finds no clusters, so CLUSION has nothing to show."
        )
    rows = _drawn(model, rows)
    verdicts = model.score(rows)
    group = np.where(verdicts.flagged | (verdicts.cluster == NO_CLUSTER), clusters, verdicts.cluster)
    order = np.lexsort((verdicts.score, group))
    order = order[~np.isnan(verdicts.score[order])]
    if not len(order):
        raise InputError("CLUSION needs at least one row with a value.")

    ax = ax or pyplot.subplots(figsize=(6, 6.5), layout="constrained")[1]
    ax.imshow(_shades(model.scaled(rows[order])), cmap="Greys", vmin=0, vmax=1)
    numbers, starts, sizes = np.unique(group[order], return_index=True, return_counts=True)
    for border in starts[1:] - 0.5:
        ax.axhline(border, color=style.CLUSTERS[0], linewidth=0.6)
        ax.axvline(border, color=style.CLUSTERS[0], linewidth=0.6)
    roomy = (sizes >= _LABELLED_SHARE * len(order)) | (numbers == clusters)
    middles = (starts + (sizes - 1) / 2)[roomy]
    names = ["flagged" if number == clusters else str(number) for number in numbers[roomy]]
    ax.set_xticks(middles, names, rotation="vertical")
    ax.set_yticks(middles, names)
    ax.set(xlabel="Cluster", title=f"Similarity of {len(order):,} rows: darker is more alike")
    return ax


def _drawn(model: Model, rows: Matrix | None) -> Matrix:
    if rows is None:
        # A model keeps no sparse rows, but the method that takes them does.
        rows = getattr(model.detector, "sampled_rows", None) if model.reference is None else model.reference
    rows = sparse.csr_matrix(rows) if sparse.issparse(rows) else np.asarray(rows, float)
    return rows[model.settings.random(0).permutation(rows.shape[0])[:MAX_ROWS]]


def _shades(rows: Matrix) -> Floats:
    """By rank, so that neither the measure's scale nor a far outlier washes out the picture."""
    if sparse.issparse(rows):
        rows.data[~np.isfinite(rows.data)] = 0
        alike = cosine_similarity(rows)
    else:
        alike = -np.nan_to_num(nan_euclidean_distances(rows), nan=np.inf)
    rank = rankdata(alike, "max").reshape(alike.shape) / alike.size
    # However many pairs tie for having least in common, they stay white.
    return np.where(alike > alike.min(), rank, 0.0) ** _CONTRAST
