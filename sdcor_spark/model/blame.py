"""How a flagged row's blame is shared between its failed checks and its distance."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sdcor_spark.checks.checks import Checks
from sdcor_spark.checks.failures import THRESHOLD, failing
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.detector import Blame
from sdcor_spark.model.reasons import STRONGEST, CellFaults

_TINY = np.finfo(float).tiny


def blame_with_checks(
    checks: Checks, cells: Cells, by_distance: Callable[[Floats], tuple[Floats, Blame]]
) -> CellFaults:
    """`by_distance` gives the distance's scores of some rows, and its blame of their measures.

    A cell that is broken by itself comes first. The rest of its row is judged without it, since
    "items is 8; rows like it have about 600" beside a mistyped amount only repeats the mistake.
    """
    faults = CellFaults(len(cells), cells.width)
    alone, rest = list(checks.failures(cells, comparing=False)), np.array(cells.matrix, float, order="F")
    for failure in alone:
        if failure.column < rest.shape[1]:
            rest[failure.rows, failure.column] = np.nan
    together = list(checks.failures(replace(cells, matrix=rest), comparing=True))

    score, measures = by_distance(rest)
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
    for failure in checks.with_near_misses(cells) if is_sound.any() else ():
        faults.note(failure.only(is_sound[failure.rows] & (failure.score > score[failure.rows])), total)
    for check in checks.members:
        check.make_possible(faults.expected)
    return faults
