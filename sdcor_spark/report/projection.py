"""Rows of any width on a plane, for the report's map and for the plots."""

from collections.abc import Sequence

import numpy as np

from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.detector import HUGE
from sdcor_spark.core.stats.gaps import filled_from_neighbours
from sdcor_spark.core.streams import stream
from sdcor_spark.model.model import Model
from sdcor_spark.report import words

_DONORS = 200
_DIRECTIONS_TRIED = 10
_ROUNDS = 4
# Beyond this a value is a stray, and must not choose the directions.
_STRAY_QUANTILE = 0.01
_NAME_LENGTH = 28
_FRAME_STEPS = 8


class Plane:
    """One or two columns keep their own units. More go on the two leading principal components."""

    def __init__(self, model: Model, rows: Floats, names: Sequence[str]) -> None:
        """`rows` choose the directions. They are in the columns' own units, and may have gaps."""
        assert model.scaling is not None
        self._model, self._scaling = model, model.scaling
        scaled = model.scaled(rows)
        self.width = scaled.shape[1]
        self._donors = scaled[:_DONORS]
        short = [words.clipped(str(name), _NAME_LENGTH) for name in names[: self.width]]
        if self.width <= 2:
            self.labels = [*short, "Spread out at random, so that rows do not overlap"][:2]
            return
        whole = self.filled(scaled)
        whole = whole.clip(*np.quantile(whole[:500], [_STRAY_QUANTILE, 1 - _STRAY_QUANTILE], axis=0))
        self._origin = whole.mean(axis=0)
        self._directions = _leading_directions(whole - self._origin)
        self.labels = [
            f"Component {number}, led by " + " and ".join(short[i] for i in np.argsort(-np.abs(weights))[:2])
            for number, weights in enumerate(self._directions.T, 1)
        ]

    def filled(self, scaled: Floats) -> Floats:
        return np.nan_to_num(filled_from_neighbours(scaled, self._donors))

    def place(self, rows: Floats) -> Floats:
        """Rows in the columns' own units, as finite x and y."""
        return self.place_scaled(self._model.scaled(rows))

    def place_scaled(self, scaled: Floats) -> Floats:
        whole = self.filled(scaled)
        if self.width > 2:
            return (whole - self._origin) @ self._directions
        with np.errstate(over="ignore"):
            own = self._scaling.invert(whole).clip(-(HUGE**2), HUGE**2)
        if self.width == 2:
            return own
        return np.column_stack([own, stream(0).uniform(-1, 1, len(own))])


def frame(usual: Floats, others: Floats, reach: float) -> Floats:
    """Lower and upper corners around the usual points, and those others within `reach` times their span.

    It grows in coarse steps, so that a corner does not tell the most extreme row's values.
    """
    low, high = np.quantile(usual, [0.005, 0.995], axis=0)
    span = np.where(high - low > 1e-9 * np.abs(high), high - low, np.maximum(np.abs(high) / 10, 1))
    beyond = np.stack([low - others, others - high]) / span
    needed = np.where(beyond <= reach, beyond, 0).max(axis=1, initial=0)
    below, above = span * np.ceil(needed * _FRAME_STEPS + 0.5) / _FRAME_STEPS
    return np.array([low - below, high + above])


def _leading_directions(centred: Floats) -> Floats:
    """By subspace iteration, whose cost grows with the width and not with its cube."""
    width = centred.shape[1]
    basis = stream(0).normal(size=(width, min(width, _DIRECTIONS_TRIED)))
    for _ in range(_ROUNDS):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    directions = basis @ np.linalg.svd(centred @ basis, full_matrices=len(centred) < 2)[2][:2].T
    return directions * np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])
