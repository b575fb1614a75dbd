"""A fitted model of any method: scaling, detector, checks and threshold. Every front wraps this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from sdcor_spark.checks.categories import RARE
from sdcor_spark.checks.checks import Checks
from sdcor_spark.checks.distance_limit import shares_of_limit
from sdcor_spark.checks.failures import DISTANCE
from sdcor_spark.checks.tails import ENDLESS, Tail
from sdcor_spark.checks.unreadable import Unreadable, unreadable_cells
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.profile import Profile
from sdcor_spark.core.arrays import (
    BLOCK_VALUES,
    CACHED_VALUES,
    Bools,
    Floats,
    Ints,
    Matrix,
    blocks,
    has_gaps,
    take_rows,
)
from sdcor_spark.core.detector import HUGE, NO_CLUSTER, Blame, Detector, Scores
from sdcor_spark.core.scaling import Scaling
from sdcor_spark.model.blame import Baseline, blame_with_checks
from sdcor_spark.model.ranking import Ranking
from sdcor_spark.model.rarity import CategoryRarity
from sdcor_spark.model.reasons import CellFaults, Reasons
from sdcor_spark.settings import Settings

_MOST_SCORED_APART = 1 / 8  # of the rows
_NO_ROWS = np.empty(0, int)

# Each group's model, and the run of rows that it judged. They cover the rows in order.
Groups = Sequence[tuple["Model", slice]]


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
    """Its rows are laid out as `Features` says, in the columns' own units."""

    settings: Settings
    scaling: Scaling | None  # None for sparse rows, which scaling would make dense
    detector: Detector
    categories: CategoryRarity | None
    threshold: float
    rows: int  # that it has learnt from
    flagged_share: float  # of the sample, at fit time
    reference: Floats | None  # a few sampled rows, for drift, updates and plots
    recent: tuple[Floats, ...] = ()  # a few rows from each of the last updates
    usual_rows: int | None = None  # in the last update that was learnt
    checks: Checks | None = None  # with these, a score is on their scale; without, it is the detector's own
    tail: Tail = ENDLESS  # of the distances
    accepted: tuple[tuple[str, int], ...] = ()  # kinds of fault in a column that the user has called fine
    profile: Profile | None = None  # of the rows that it has learnt from
    ranking: Ranking | None = None  # of the rows that pass. Without it, they rank by their distance alone.

    @property
    def top_reasons(self) -> int:
        return getattr(self.settings, "top_reasons", 0)

    @property
    def has_measures(self) -> bool:
        """A table with no number has no clusters, and the checks stand alone."""
        return self.scaling is None or len(self.scaling.centre) > 0

    def score(self, rows: Cells | Matrix) -> Verdicts:
        """A row with an infinite value is placed by its other values, and scores HUGE."""
        cells = _as_cells(rows)
        verdicts = self._judged(cells)
        flagged = np.flatnonzero(verdicts.score > self.threshold) if self.accepted else np.empty(0, int)
        if len(flagged):
            verdicts.put(flagged, self._judged(self._mended(cells[flagged], verdicts.cluster[flagged])))
        verdicts.flagged[:] = verdicts.score > self.threshold
        return verdicts

    def _judged(self, cells: Cells) -> Verdicts:
        verdicts = self._by_measures(cells)
        if self.checks:
            self.raise_scores(verdicts.score, self.checks, cells)
        else:  # Its scores have no scale on which a check could speak.
            for column, unread in unreadable_cells(cells):
                verdicts.score[
                    unread if cells.excused is None else unread[~cells.excused[unread, column]]
                ] = HUGE
        return verdicts

    def raise_scores(self, scores: Floats, checks: Checks, cells: Cells) -> None:
        """In place, to those of the checks that each row fails."""
        # A check reads a column or two, so it wants longer blocks than the detector.
        for block in blocks(len(cells), cells.matrix.shape[1], 8 * BLOCK_VALUES):
            own = scores[block]
            for failure in checks.ignoring(self.accepted).with_near_misses(cells[block]):
                own[failure.rows] = np.fmax(own[failure.rows], np.minimum(failure.score, HUGE))

    def explain(self, rows: Cells | Floats, cluster: Ints, top: int, groups: Groups = ()) -> Reasons:
        """The `top` reasons for each of these rows, in the columns' own units.

        With `groups`, this model checks only the text. This model and each group's must have checks.
        """
        cells = self._mended(_as_cells(rows), cluster, groups) if self.accepted else _as_cells(rows)
        if self.checks:
            if groups:
                shared = self.checks.of_text()
                baselines = [model._baseline(own) for model, own in groups]
            else:
                shared = self.checks
                baselines = [Baseline(slice(0, len(cells)), Checks(()), self._by_distance)]
            faults = blame_with_checks(shared.ignoring(self.accepted), baselines, cells)
            return faults.strongest(cells.matrix, top)
        faults, measures = CellFaults(len(cells), cells.width), self._blame(cells.matrix, cluster)
        width = measures.strength.shape[1]
        faults.strength[:, :width], faults.expected[:, :width] = measures.strength, measures.expected
        if self.categories:
            rare = self.categories.blame(self._codes(cells.matrix), cluster)
            faults.strength[:, width:], faults.expected[:, width:] = rare.strength, rare.expected
            faults.name(RARE, slice(width, None))
        for failure in Unreadable().failures(cells):
            faults.note(failure, faults.strength.sum(axis=1))
        return faults.strongest(cells.matrix, top)

    def scaled(self, rows: Matrix) -> Matrix:
        """The numeric columns in the detector's units, with an infinite value as HUGE."""
        return _scaled(self.scaling, rows).clip(-HUGE, HUGE) if self.scaling else rows

    def for_scoring(self) -> "Model":
        return replace(self, detector=self.detector.for_scoring(), reference=None, recent=(), profile=None)

    def _by_measures(self, cells: Cells) -> Verdicts:
        """One gap slows its whole block, so a few rows with gaps are scored apart from the others."""
        rows = cells.matrix
        apart = _few_with_gaps(rows[:, : len(self.scaling.centre)]) if self.scaling else _NO_ROWS
        verdicts = self._in_blocks(rows, apart)
        if len(apart):
            verdicts.put(apart, self._in_blocks(take_rows(rows, apart)))
        return verdicts

    def _in_blocks(self, rows: Matrix, skipped: Ints = _NO_ROWS) -> Verdicts:
        verdicts = Verdicts.blank(rows.shape[0], self.detector)
        if not self.has_measures:
            verdicts.score[:] = 0.0
            return verdicts
        width = max(rows.shape[1] if self.scaling else 1, self.detector.working_width)
        for block in blocks(rows.shape[0], width):
            own = skipped[slice(*skipped.searchsorted([block.start, block.stop]))] - block.start
            scaled, usable, infinite = _prepared(self.scaling, rows[block], own)
            if scaled.shape[0]:
                found = self.detector.score(scaled)
                score = found.score
                if self.checks:
                    score = self._on_the_checks_scale(scaled, found)
                elif self.categories:
                    penalties = self.categories.blame(
                        self._codes(rows[block])[usable], found.cluster
                    ).strength
                    score = np.sqrt(score**2 + penalties.sum(axis=1))
                place = block if isinstance(usable, slice) else block.start + usable
                verdicts.put(place, Verdicts(score, score > self.threshold, found.cluster, found.extras))
            verdicts.score[block][infinite] = HUGE
        return verdicts

    def _on_the_checks_scale(self, scaled: Floats, found: Scores) -> Floats:
        """A small cluster's rows rank by their distance from the large ones, which never flags them."""
        from_large = self.detector.from_large_clusters(scaled, found)
        if self.ranking:
            scores = self.ranking.scores(scaled, from_large)
        else:
            scores = shares_of_limit(self.tail, from_large)
        failed = np.flatnonzero(~(found.score <= self.tail.end))
        scores[failed] = self.tail.score(found.score[failed])
        return scores

    def _baseline(self, rows: slice) -> Baseline:
        assert self.checks is not None
        return Baseline(rows, self.checks.ignoring(self.accepted), self._by_distance)

    def _by_distance(self, cells: Cells) -> tuple[Floats, Blame]:
        found = self._by_measures(cells)
        return found.score, self._blame(cells.matrix, found.cluster.clip(0))

    def _blame(self, rows: Floats, cluster: Ints) -> Blame:
        assert self.scaling is not None
        if not self.has_measures:
            return Blame(rows[:, :0], rows[:, :0])
        blame = self.detector.blame(self.scaled(rows), cluster)
        return Blame(blame.strength, self.scaling.invert(blame.expected))

    def _mended(self, cells: Cells, cluster: Ints, groups: Groups = ()) -> Cells:
        """A cell whose fault is accepted gets its expected value, and fails no check."""
        excused = np.zeros((len(cells), cells.width), bool)
        mended = np.array(cells.matrix, np.float64, order="F")
        strict = [(replace(model, accepted=()), own) for model, own in groups]
        reasons = replace(self, accepted=()).explain(cells, cluster, cells.width, strict)
        kinds = np.vectorize(attrgetter("kind"), [object])(reasons.problem)
        for kind, column in self.accepted:
            fine = (reasons.column == column) & (kinds == kind) & (reasons.share > 0)
            # The distance gives every measure some blame.
            fine[:, 1:] &= kind != DISTANCE.kind
            excused[:, column] |= fine.any(axis=1)
            if column < mended.shape[1]:
                mended[fine.any(axis=1), column] = reasons.expected[fine]
        return replace(cells, matrix=mended, excused=excused)

    def _codes(self, rows: Floats) -> Floats:
        assert self.scaling is not None
        return rows[:, len(self.scaling.centre) :]


def _as_cells(rows: Cells | Matrix) -> Cells:
    return rows if isinstance(rows, Cells) else Cells.of_numbers(rows)


def learnable(scaling: Scaling | None, rows: Matrix) -> Matrix:
    return _prepared(scaling, rows)[0]


def _few_with_gaps(measures: Floats) -> Ints:
    """The rows with gaps, or none if they are many, or if all the rows are too few for it to matter."""
    if measures.size < CACHED_VALUES or not has_gaps(measures):
        return _NO_ROWS
    rows = np.flatnonzero(np.isnan(measures).any(axis=1))
    return rows if len(rows) < _MOST_SCORED_APART * len(measures) else _NO_ROWS


def _prepared(
    scaling: Scaling | None, rows: Matrix, skipped: Ints = _NO_ROWS
) -> tuple[Matrix, Ints | slice, Ints]:
    """Rows as a detector takes them, which of the rows those are, and which rows hold an infinite value.

    They are scaled, an infinite value is a gap, and a row that is all gaps is left out. The `skipped`
    rows are all zeros.
    """
    infinite = np.empty(0, int)
    if scaling is None:
        return rows, slice(None), infinite
    scaled = _scaled(scaling, rows)
    scaled[skipped] = 0.0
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
