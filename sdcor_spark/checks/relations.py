"""A number that the rest of its row settles, such as a total or a flight's length, against its prediction."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import THRESHOLD, Failure, Problem, failing, level_rows
from sdcor_spark.checks.joint import Joint
from sdcor_spark.checks.log_scale import NO_SCALE, SAVED_SCALE, LogScale, sound_measures
from sdcor_spark.checks.pairs import BINS
from sdcor_spark.checks.tails import ENDLESS, SAVED_TAIL, Tail, tail_of
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Floats, Ints, blocks, has_gaps, squared_norms
from sdcor_spark.core.records import ARRAY, FLAG, INTEGER, Codec, many, record
from sdcor_spark.core.recurring import RECURRING_ROWS, RECURRING_SHARE
from sdcor_spark.core.stats.quantiles import quantile

RELATION = Problem("relation", "{column} does not fit {other}")

# A column is settled when others explain this share of its variance.
_SETTLED = 0.5
_MOST_PREDICTORS, _MOST_RELATIONS = 6, 32
# Errors are measured apart for each stretch of predictions, since they bend and widen along the way.
_STRETCHES, _STRETCH_ROWS = 16, 150
_FEWEST_ROWS = 30
_LONGEST = 1.8
_BUDGET = 0.005
# In real tables, 19 of 20 rows that score within this of a tail's end are sound.
_MARGIN = 0.7
_BEYOND_DOUBT = 15.0  # An error of this many spreads needs no such margin.
# Errors of this many spreads can be a level, if they differ by this share at most.
_FAR, _JITTER = 8.0, 0.1
_TRIED_ROWS, _BETTER = 2_000, 0.9
# The quantile of the errors that is compared. The median can lie among ties, which anything predicts.
_TYPICAL = 0.75
_ROUNDING = 1e-4  # of the column's standard deviation


@dataclass(frozen=True)
class Relation:
    column: int
    predictors: tuple[int, ...]  # the most telling first
    in_logs: bool
    weights: Floats  # the intercept is last
    edges: Floats  # between the stretches
    bias: Floats  # for each stretch
    spread: Floats
    tail: Tail

    def predicted(self, rows: Floats) -> Floats:
        predicted = np.full(len(rows), self.weights[-1])
        for predictor, weight in zip(self.predictors, self.weights, strict=False):
            predicted += weight * rows[:, predictor]
        return predicted

    def expected(self, predicted: Floats, scale: LogScale) -> Floats:
        """In the column's own units."""
        expected = predicted + self.bias[np.searchsorted(self.edges, predicted)]
        return scale.invert(self.column, expected) if self.in_logs else expected

    def typical_error(self, rows: Floats, view: Floats, scale: LogScale) -> float:
        """`view` is the same rows on its own scale."""
        return typical(np.abs(rows[:, self.column] - self.expected(self.predicted(view), scale)))

    def failures(self, rows: Floats, scale: LogScale) -> Iterator[Failure]:
        predicted = self.predicted(rows)
        error, reach = rows[:, self.column] - predicted, self.tail.end * self.spread
        # Most rows pass in any stretch, and are spared the search for theirs.
        doubtful = np.flatnonzero((error > (self.bias + reach).min()) | (error < (self.bias - reach).max()))
        stretch = np.searchsorted(self.edges, predicted[doubtful])
        size = np.abs(error[doubtful] - self.bias[stretch]) / self.spread[stretch]
        if (own := size > self.tail.end).any():
            expected = self.expected(predicted[doubtful[own]], scale)
            score = self.tail.score(size[own])
            yield Failure(RELATION, self.column, doubtful[own], score, self.predictors[0], expected)


@dataclass(frozen=True)
class Relations(Check):
    name: ClassVar = "relations"
    compares_cells: ClassVar = True

    scale: LogScale = NO_SCALE
    relations: tuple[Relation, ...] = ()

    @classmethod
    def saved(cls) -> Codec:
        each = record(
            Relation,
            column=INTEGER,
            predictors=many(INTEGER),
            in_logs=FLAG,
            weights=ARRAY,
            edges=ARRAY,
            bias=ARRAY,
            spread=ARRAY,
            tail=SAVED_TAIL,
        )
        return record(cls, scale=SAVED_SCALE, relations=many(each))

    def learn(self, evidence: Evidence, counts: None) -> Self:
        if evidence.layout.numeric_width < 2:
            return type(self)()
        numbers = sound_measures(evidence)
        scale = LogScale.of(numbers)
        if joint := evidence.find(Joint):
            numbers = numbers[~failing(joint.among(numbers), len(numbers))]
        return type(self)(scale, relations_of(numbers, scale, evidence.cluster_errors, evidence.false_share))

    def failures(self, cells: Cells) -> Iterator[Failure]:
        found: list[Failure] = []
        with np.errstate(invalid="ignore", over="ignore"):  # A row may hold an infinite value.
            needs_logs = any(relation.in_logs for relation in self.relations)
            logs = self.scale.apply(cells.numbers) if needs_logs else cells.numbers
            for relation in self.relations:
                found += relation.failures(logs if relation.in_logs else cells.numbers, self.scale)
        return iter(found)

    def better_than(self, guesses: Floats, rows: Floats) -> Self:
        """Only the relations that predict the `rows` clearly better than the `guesses` do."""
        with np.errstate(invalid="ignore", over="ignore"):
            views, errors = (rows, self.scale.apply(rows)), np.abs(rows - guesses)
            better = tuple(
                each
                for each in self.relations
                if each.typical_error(rows, views[each.in_logs], self.scale)
                < _BETTER * typical(errors[:, each.column])
            )
        return replace(self, relations=better)


def relations_of(
    sample: Floats, scale: LogScale, cluster_errors: Floats, false_share: float
) -> tuple[Relation, ...]:
    """For each settled column, the better of a relation in its own units and one on the log `scale`.

    `cluster_errors` says how far each column typically is from the mean of the row's cluster. A relation
    that does no better has only found that there are clusters, and would flag their edges.
    """
    views = [sample, scale.apply(sample)] if scale.columns else [sample]
    options = list(zip(*(_predictors(_correlations(view)) for view in views), strict=True))
    least_left = np.round([min(left for _, left in each) for each in options], 9)
    found = []
    for column in np.argsort(least_left, kind="stable")[:_MOST_RELATIONS].tolist():
        best, least = None, _BETTER * cluster_errors[column]
        for in_logs, (rows, (predictors, left)) in enumerate(zip(views, options[column], strict=True)):
            is_settled = left < 1 - _SETTLED
            trend = _trend(rows[:_TRIED_ROWS], column, predictors, bool(in_logs)) if is_settled else None
            if not trend:
                continue
            error = trend.relation.typical_error(sample[:_TRIED_ROWS], rows[:_TRIED_ROWS], scale)
            relation = _with_limit(trend, false_share) if error < least else None
            if relation:
                best, least = relation, error - _ROUNDING * np.nanstd(sample[:_TRIED_ROWS, column])
        if best and len(sample) > _TRIED_ROWS:
            trend = _trend(views[best.in_logs], column, best.predictors, best.in_logs)
            best = _with_limit(trend, false_share) if trend else None
        found.append(best)
    return _within_budget(list(filter(None, found)), views, scale)


def typical(errors: Floats) -> float:
    known = errors[np.isfinite(errors)]
    return float(quantile(known, _TYPICAL)) if len(known) else np.inf


def _within_budget(relations: list[Relation], views: list[Floats], scale: LogScale) -> tuple[Relation, ...]:
    """However many they are, together they flag no more rows than could be faults."""
    scores = np.full(len(views[0]), THRESHOLD)
    for relation in relations:
        for failure in relation.failures(views[relation.in_logs], scale):
            scores[failure.rows] = np.maximum(scores[failure.rows], failure.score)
    allowed = max(int(_BUDGET * len(scores)), RECURRING_ROWS)
    surplus = np.sort(scores)[-allowed - 1] - THRESHOLD if len(scores) > allowed else 0.0
    return tuple(replace(each, tail=_moved_out(each.tail, surplus)) for each in relations)


def _moved_out(tail: Tail, surplus: float) -> Tail:
    for_budget, for_margin = tail.end * np.exp(tail.slope * np.array([surplus, _MARGIN]))
    return replace(tail, end=float(max(for_budget, min(for_margin, _BEYOND_DOUBT))))


def _correlations(rows: Floats) -> Floats:
    present = np.isfinite(rows)
    centred = np.where(present, rows, 0.0)
    centred = (centred - centred.sum(axis=0) / present.sum(axis=0).clip(1)) * present
    products = centred.T @ centred
    lengths = np.sqrt(np.diag(products))
    lengths[lengths <= 1e-9 * np.abs(np.where(present, rows, 0.0)).max(axis=0, initial=0)] = np.inf
    return products / lengths / lengths[:, None]


def _predictors(correlations: Floats) -> Iterator[tuple[tuple[int, ...], float]]:
    """For each column, forward selection by a partial Cholesky factorisation, and the variance left."""
    width = len(correlations)
    for block in blocks(width, _MOST_PREDICTORS * width):
        columns, lines = np.arange(width)[block], np.arange(block.stop - block.start)
        link, variance = correlations[block].copy(), np.tile(correlations.diagonal(), (len(lines), 1))
        variance[lines, columns] = 0.0
        factors = np.zeros((_MOST_PREDICTORS, *link.shape))
        chosen, left = [], [np.ones(len(lines))]
        for step in range(_MOST_PREDICTORS):
            gains = link**2 / np.where(variance > _ROUNDING**2, variance, np.inf)
            best = gains.round(12).argmax(axis=1)
            helps = gains[lines, best] > _ROUNDING**2
            factor = correlations[best] - np.einsum("sl,slc->lc", factors[:, lines, best], factors)
            factor /= np.sqrt(np.where(helps, variance[lines, best], np.inf))[:, None]
            link -= factor * factor[lines, columns, None]
            variance -= factor**2
            factors[step] = factor
            chosen.append(best)
            left.append(np.maximum(left[-1] - helps * gains[lines, best], _ROUNDING**2))
        # A row with a gap in any predictor goes unchecked, so those that add under a tenth are dropped.
        for line, needed in enumerate((np.array(left) <= 1.1 * left[-1]).argmax(axis=0)):
            yield tuple(int(each[line]) for each in chosen[:needed]), left[needed][line]


@dataclass(frozen=True)
class _Trend:
    """A relation that has no limit yet. Most are tried only to be dropped, and never need one."""

    relation: Relation
    error: Floats  # stretch by stretch
    lengths: Ints
    widths: Floats  # of each stretch's middle nine tenths
    rounding: float


def _trend(rows: Floats, column: int, predictors: tuple[int, ...], in_logs: bool) -> _Trend | None:
    table = rows[:, [*predictors, column]]
    table = table[np.isfinite(table).all(axis=1)] if has_gaps(table) else table
    if len(table) < _FEWEST_ROWS or np.count_nonzero(np.diff(np.sort(table[:, -1]))) < BINS:
        return None  # A column of so few values is left to the pairs.
    means = table.sum(axis=0) / len(table)
    inputs = np.subtract(table, means, order="F")
    if not (deviations := np.sqrt(squared_norms(inputs.T) / len(table))).all():
        return None
    inputs /= deviations
    target, inputs[:, -1] = inputs[:, -1].copy(), 1.0
    kept = np.ones(len(table), bool)
    # A predictor may be constant among the rows that are kept.
    ridge = 1e-13 * len(table) * np.eye(inputs.shape[1])
    for _ in range(3):  # least trimmed squares, so that the faults do not pull it
        weighted = inputs.T * kept
        slopes = np.linalg.solve(weighted @ inputs + ridge, weighted @ target)
        sizes = np.abs(target - inputs @ slopes)
        before, kept = kept, sizes <= quantile(sizes, 0.99) + 1e-9
        if (kept == before).all():
            break
    weights = slopes[:-1] * deviations[-1] / deviations[:-1]
    weights = np.append(weights, means[-1] + slopes[-1] * deviations[-1] - weights @ means[:-1])

    predicted = table[:, :-1] @ weights[:-1] + weights[-1]
    order = np.argsort(predicted)
    predicted, error = predicted[order], (table[:, -1] - predicted)[order]
    count = min(max(len(table) // _STRETCH_ROWS, 1), _STRETCHES)
    rounding = _ROUNDING * deviations[-1]
    edges = np.unique(predicted[len(table) * np.arange(1, count) // count]) + rounding
    parts = [
        error[start:stop] for start, stop in pairwise([0, *predicted.searchsorted(edges, "right"), None])
    ]
    lengths = np.array([len(part) for part in parts])
    low, bias, high = np.array([_percentiles(part) for part in parts]).T
    by_effect = np.argsort(-np.abs(slopes[:-1]).round(9), kind="stable")
    predictors, weights = tuple(predictors[each] for each in by_effect), weights[[*by_effect, -1]]
    relation = Relation(column, predictors, in_logs, weights, edges, bias, np.ones(len(bias)), ENDLESS)
    return _Trend(relation, error, lengths, high - low, rounding)


def _with_limit(trend: _Trend, false_share: float) -> Relation | None:
    error, lengths, rounding = trend.error, trend.lengths, trend.rounding
    sizes = np.abs(error - np.repeat(trend.relation.bias, lengths))
    # A stretch's own spread, drawn toward that of all: ties can make it seem to have none.
    overall, trust = quantile(sizes, 0.9) / 1.645, lengths / (lengths + _STRETCH_ROWS / 3)
    spread = np.sqrt(trust * (trend.widths / 3.29) ** 2 + (1.1 - trust) * overall**2 + rounding**2)
    # A level that crowds one stretch has widened it.
    if _has_level(
        error[sizes > _FAR * np.repeat(spread.clip(max=2.5 * (overall + rounding)), lengths)], len(error)
    ):
        return None
    sizes = np.sort(sizes / np.repeat(spread, lengths))
    tail = tail_of(sizes.clip(2.0), len(sizes), false_share, sides=2)
    # Unlike an amount, an error has no long tail by nature: it ends soon after the sizes that recur.
    if (recurring := int(RECURRING_SHARE * len(sizes))) >= RECURRING_ROWS:
        tail = replace(tail, end=min(tail.end, _LONGEST * max(sizes[-recurring], 3.0)))
    return replace(trend.relation, spread=spread, tail=tail)


def _has_level(far: Floats, rows: int) -> bool:
    """Many rows with one large error, as flights that land after midnight have, show that a rule is wrong."""
    far = np.sort(far)
    alike = np.searchsorted(far, far + _JITTER * np.abs(far)) - np.searchsorted(
        far, far - _JITTER * np.abs(far)
    )
    return bool(alike.max(initial=0) >= level_rows(rows))


def _percentiles(values: Floats) -> Floats:
    return (
        np.sort(values)[(len(values) * np.array([0.05, 0.5, 0.95])).astype(int)]
        if len(values)
        else np.zeros(3)
    )
