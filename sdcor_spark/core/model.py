"""A fitted model of any method: scaling, detector, categories and threshold. Every front wraps this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints, Matrix, blocks, take_rows
from sdcor_spark.core.checks.categories import Categories
from sdcor_spark.core.detector import NO_CLUSTER, Blame, Detector
from sdcor_spark.core.reasons import Reasons
from sdcor_spark.core.scaling import Scaling
from sdcor_spark.core.source import MIN_ROWS, Source, check_width
from sdcor_spark.core.threshold import share_threshold
from sdcor_spark.errors import InputError
from sdcor_spark.settings import Settings

# The score of a row with an infinite value. A value this many spreads out counts as infinite.
HUGE = 1e30
# Such a value stands for infinity, as the largest double often does: its square would overflow.
_OVERFLOWING = 1e150
_REFERENCE_ROWS = 5_000
_REFERENCE_VALUES = 500_000


@dataclass(frozen=True)
class Verdicts:
    score: Floats  # NaN for a row with no usable value
    flagged: Bools
    cluster: Ints
    extras: dict[str, np.ndarray]

    @classmethod
    def blank(cls, rows: int, detector: Detector) -> "Verdicts":
        columns = detector.extra_columns.items()
        extras = {name: np.full(rows, np.nan if kind is float else None) for name, kind in columns}
        return cls(np.full(rows, np.nan), np.zeros(rows, bool), np.full(rows, NO_CLUSTER, np.int32), extras)

    def put(self, rows: Ints | slice, part: "Verdicts") -> None:
        self.score[rows], self.flagged[rows], self.cluster[rows] = part.score, part.flagged, part.cluster
        for name, values in part.extras.items():
            self.extras[name][rows] = values


@dataclass(frozen=True)
class Model:
    """Its rows hold the numeric columns in their own units, then the codes of any categorical ones."""

    settings: Settings
    scaling: Scaling | None  # None for sparse rows, which scaling would make dense
    detector: Detector
    categories: Categories | None
    threshold: float
    rows: int  # that it has learnt from
    flagged_share: float  # of the sample, at fit time
    reference: Floats | None  # a few sampled rows, for drift, updates and plots
    recent: tuple[Floats, ...] = ()  # a few rows from each of the last updates

    @property
    def top_reasons(self) -> int:
        return getattr(self.settings, "top_reasons", 0)

    def score(self, rows: Matrix) -> Verdicts:
        """A row with an infinite value is placed by its other values, and scores HUGE."""
        verdicts = Verdicts.blank(rows.shape[0], self.detector)
        width = max(rows.shape[1] if self.scaling else 1, self.detector.working_width)
        for block in blocks(rows.shape[0], width):
            scaled, usable, infinite = _prepared(self.scaling, rows[block])
            if scaled.shape[0]:
                found = self.detector.score(scaled)
                score = found.score
                if self.categories:
                    penalties = self.categories.blame(
                        self._codes(rows[block])[usable], found.cluster
                    ).strength
                    score = np.sqrt(score**2 + penalties.sum(axis=1))
                place = block if isinstance(usable, slice) else block.start + usable
                verdicts.put(place, Verdicts(score, score > self.threshold, found.cluster, found.extras))
            verdicts.score[block][infinite], verdicts.flagged[block][infinite] = HUGE, True
        return verdicts

    def explain(self, rows: Floats, cluster: Ints, top: int) -> Reasons:
        """The `top` reasons for each of these rows, in the columns' own units."""
        assert self.scaling is not None
        blame = self.detector.blame(self.scaled(rows), cluster)
        parts = [Blame(blame.strength, self.scaling.invert(blame.expected))]
        if self.categories:
            parts.append(self.categories.blame(self._codes(rows), cluster))
        whole = Blame(
            np.hstack([part.strength for part in parts]), np.hstack([part.expected for part in parts])
        )
        return Reasons.strongest(rows, whole, top)

    def scaled(self, rows: Matrix) -> Matrix:
        """The numeric columns in the detector's units, with an infinite value as HUGE."""
        return _scaled(self.scaling, rows).clip(-HUGE, HUGE) if self.scaling else rows

    def for_scoring(self) -> "Model":
        return replace(self, detector=self.detector.for_scoring(), reference=None)

    def calibrated(self, sample: Matrix, levels: Sequence[int]) -> "Model":
        """With the threshold and the category counts read from a sample."""
        detector = self.detector.calibrated(_prepared(self.scaling, sample)[0])
        plain = replace(self, detector=detector, categories=None)
        numeric = plain.score(sample)
        usable = numeric.score < HUGE
        if not usable.any():
            raise InputError("Every sampled row holds an infinite value; leave out the column that has them.")
        threshold = detector.default_threshold(numeric.score[usable], sample.shape[1] - len(levels))
        if levels:
            headroom = max(threshold**2 - float(np.median(numeric.score[usable])) ** 2, threshold**2 / 2)
            codes, cluster = self._codes(sample)[usable], numeric.cluster[usable]
            plain = replace(
                plain, categories=Categories.of(codes, levels, cluster, self.detector.clusters, headroom)
            )
        scores = (plain.score(sample) if levels else numeric).score
        if self.settings.contamination:
            # Infinite rows take up part of the share, but can never push the cut above every other row.
            share = self.settings.contamination - np.mean(scores >= HUGE)
            threshold = share_threshold(scores[usable], share)
        elif self.settings.threshold is not None:
            threshold = self.settings.threshold
        return replace(plain, threshold=threshold, flagged_share=float(np.mean(scores > threshold)))

    def _codes(self, rows: Floats) -> Floats:
        assert self.scaling is not None
        return rows[:, len(self.scaling.centre) :]


def fit_model(
    method: type[Detector], settings: Settings, source: Source, levels: Sequence[int] = ()
) -> Model:
    """`levels` gives the number of known categories in each of the rows' last, categorical columns."""
    sample, scaling, reference = source.sample, None, None
    if isinstance(sample, np.ndarray):
        check_width(sample.shape[1])
        numbers = sample[:, : sample.shape[1] - len(levels)]
        scaling = Scaling.of(np.where(np.abs(numbers) < _OVERFLOWING, numbers, np.nan), settings.standardize)
        reference = sample[: reference_size(sample.shape[1])].copy()
        source = source.mapped(partial(learnable, scaling))
    if source.sample.shape[0] < MIN_ROWS:
        raise InputError(
            f"Only {source.sample.shape[0]} of {sample.shape[0]:,} sampled rows hold a finite feature value; "
            f"at least {MIN_ROWS} are needed to learn what is normal."
        )
    detector = method.fit(source, settings)
    return Model(settings, scaling, detector, None, np.inf, source.rows, 0.0, reference).calibrated(
        sample, levels
    )


def reference_size(width: int) -> int:
    return min(_REFERENCE_ROWS, _REFERENCE_VALUES // width)


def learnable(scaling: Scaling, rows: Floats) -> Floats:
    return _prepared(scaling, rows)[0]


def _prepared(scaling: Scaling | None, rows: Matrix) -> tuple[Matrix, Ints | slice, Ints]:
    """Rows as a detector takes them, which of the rows those are, and which rows hold an infinite value.

    They are scaled, an infinite value is a gap, and a row that is all gaps is left out.
    """
    infinite = np.empty(0, int)
    if scaling is None:
        return rows, slice(None), infinite
    scaled = _scaled(scaling, rows)
    if scaled.min(initial=0.0) > -HUGE and scaled.max(initial=0.0) < HUGE:
        return scaled, slice(None), infinite
    if (beyond := (scaled >= HUGE) | (scaled <= -HUGE)).any():
        scaled[beyond], infinite = np.nan, np.flatnonzero(beyond.any(axis=1))
    if not (empty := np.isnan(scaled).all(axis=1)).any():
        return scaled, slice(None), infinite
    usable = np.flatnonzero(~empty)
    return take_rows(scaled, usable), usable, infinite


def _scaled(scaling: Scaling, rows: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return scaling.apply(rows[:, : len(scaling.centre)])
