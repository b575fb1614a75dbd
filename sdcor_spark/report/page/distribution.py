"""From the histogram of all scores to the few numbers that the page draws."""

from typing import Any

import numpy as np

from sdcor_spark.core.stats.histogram import ScoreHistogram
from sdcor_spark.report.words import OFF_THE_SCALE

_BARS = 60
_CURVE_POINTS = 300


def score_bars(histogram: ScoreHistogram, threshold: float) -> dict[str, Any] | None:
    """Even bars with an edge at the threshold. The first and last also hold all that lies beyond them."""
    scores, counts = histogram.scores, histogram.counts.sum(axis=0)
    if not len(scores):
        return None
    lowest, upper = scores[np.searchsorted(counts.cumsum(), np.array([0.001, 0.9]) * counts.sum())]
    low = min(lowest, threshold)
    reach = threshold - low or max(abs(threshold), 1.0)
    # Where most rows are flagged, the bars reach on to show them.
    high = max(threshold + 2 * reach, low + 1.5 * (upper - low) if upper < OFF_THE_SCALE else low)
    high = max(min(high, scores[-1]), threshold + reach / 5)
    width = (high - low) / _BARS
    below, above = (max(1, int(np.ceil(span / width))) for span in (threshold - low, high - threshold))
    bar = (np.ceil((scores - threshold) / width) - 1).clip(-below, above - 1).astype(int) + below
    return {
        "start": float(threshold - below * width),
        "width": float(width),
        "normal_bars": below,
        "counts": np.bincount(bar, counts, below + above).astype(int).tolist(),
        "runs_on": bool(scores[-1] > threshold + above * width),
    }


def label_curves(histogram: ScoreHistogram) -> dict[str, list[float]] | None:
    """ROC and precision-recall, thinned evenly along their length."""
    if not histogram.has_both_labels:
        return None
    curves = np.stack(histogram.curves())
    length = np.abs(np.diff(curves, axis=1, prepend=0)).sum(axis=0).cumsum()
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _CURVE_POINTS)))
    return dict(zip(("false_rate", "recall", "precision"), curves[:, kept].round(4).tolist(), strict=True))
