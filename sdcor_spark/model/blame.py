"""How a flagged row's blame is shared between its failed checks and its distance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdcor_spark.checks.checks import Checks
from sdcor_spark.checks.failures import THRESHOLD, Failure, failing
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.detector import Blame
from sdcor_spark.model.reasons import STRONGEST, CellFaults

_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Baseline:
    """What a run of the rows is judged by, beside the checks that all rows share."""

    rows: slice
    checks: Checks  # They see no text.
    by_distance: Callable[[Cells], tuple[Floats, Blame]]  # the rows' scores, and its blame of their measures


def blame_with_checks(shared: Checks, baselines: Sequence[Baseline], cells: Cells) -> CellFaults:
    """The `baselines` cover the rows in order.

    A cell that is broken by itself comes first. The rest of its row is judged without it, since
    "items is 8; rows like it have about 600" beside a mistyped amount only repeats the mistake.
    """
    faults = CellFaults(len(cells), cells.width)
    alone = _failures(shared, baselines, cells, comparing=False)
    rest = np.array(cells.matrix, float, order="F")
    for failure in alone:
        if failure.column < rest.shape[1]:
            rest[failure.rows, failure.column] = np.nan
    together = _failures(shared, baselines, replace(cells, matrix=rest), comparing=True)

    score, measures = _by_distance(baselines, replace(cells.without_text(), matrix=rest))
    weight = np.where(np.isnan(score), THRESHOLD, np.minimum(score, STRONGEST))
    weight[failing([*alone, *together], len(cells)) & ~(score > THRESHOLD)] = 0.0
    shares = measures.strength / measures.strength.sum(axis=1, keepdims=True).clip(_TINY)
    width = shares.shape[1]
    faults.strength[:, :width], faults.expected[:, :width] = shares * weight[:, None], measures.expected

    # One wrong value breaks several relations. The clusters help to tell which value it is.
    head_start, suspicion, far = faults.strength.copy(), np.ones(faults.strength.shape), weight > 0
    suspicion[far, :width] = shares[far] / shares[far].max(axis=1, keepdims=True, initial=_TINY)
    for failure in together:
        weighed = replace(failure, score=failure.score * suspicion[failure.rows, failure.column])
        faults.note(weighed, head_start[:, failure.column])
    total = faults.strength.sum(axis=1)
    for failure in alone:
        faults.note(failure, total)
    # Only a threshold that the user has lowered flags a row for a near miss.
    is_sound = ~failing([*alone, *together], len(cells)) & ~(score > THRESHOLD)
    for failure in _with_near_misses(shared, baselines, cells) if is_sound.any() else ():
        faults.note(failure.only(is_sound[failure.rows] & (failure.score > score[failure.rows])), total)
    for baseline in baselines:
        baseline.checks.make_possible(faults.expected[baseline.rows])
    shared.make_possible(faults.expected)
    return faults


def _failures(shared: Checks, baselines: Sequence[Baseline], cells: Cells, comparing: bool) -> list[Failure]:
    return [each.without_near_misses() for each in _with_near_misses(shared, baselines, cells, comparing)]


def _with_near_misses(
    shared: Checks, baselines: Sequence[Baseline], cells: Cells, comparing: bool | None = None
) -> Iterator[Failure]:
    numbers = cells.without_text()
    for baseline in baselines:
        for failure in baseline.checks.with_near_misses(numbers[baseline.rows], comparing):
            yield replace(failure, rows=failure.rows + baseline.rows.start)
    yield from shared.with_near_misses(cells, comparing)


def _by_distance(baselines: Sequence[Baseline], cells: Cells) -> tuple[Floats, Blame]:
    scores, blames = zip(*(each.by_distance(cells[each.rows]) for each in baselines), strict=True)
    strength = np.concatenate([each.strength for each in blames])
    expected = np.concatenate([each.expected for each in blames])
    return np.concatenate(scores), Blame(strength, expected)
