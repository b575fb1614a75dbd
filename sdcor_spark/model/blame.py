"""Why rows are flagged, where a model has checks: each cell's strongest fault, and a value it could hold."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sdcor_spark.checks.checks import Checks
from sdcor_spark.checks.failures import KINDS, THRESHOLD, Failure, Kind
from sdcor_spark.model.reasons import Causes
from sdcor_spark.core.arrays import Bools, Floats
from sdcor_spark.core.detector import Blame

_STRONGEST = 1e6


def blame_with_checks(
    checks: Checks, rows: Floats, by_distance: Callable[[Floats], tuple[Floats, Blame]]
) -> tuple[Blame, Causes]:
    """`by_distance` gives the distance's scores of some rows, and its blame of their measures.

    A cell that is broken by itself comes first. The rest of its row is judged without it, since
    "items is 8; rows like it have about 600" beside a mistyped amount only repeats the mistake.
    """
    usual = [each.middle for each in checks.ranges] + [each.counts.argmax() for each in checks.categories]
    blame, causes = (
        Blame(np.zeros(rows.shape), np.tile(np.array(usual, float), (len(rows), 1))),
        Causes.of_distance(rows.shape),
    )

    def note(failure: Failure, head_start: Floats) -> None:
        score = np.minimum(failure.score, _STRONGEST) + head_start[failure.rows]
        # Being negative says more than being low, however low.
        stronger = (score > blame.strength[failure.rows, failure.column]) | (failure.kind is Kind.NEGATIVE)
        cells = failure.rows[stronger], failure.column
        blame.strength[cells] = np.maximum(blame.strength[cells], score[stronger])
        causes.kind[cells], causes.other[cells] = KINDS.index(failure.kind), failure.other
        if failure.expected is not None:
            blame.expected[cells] = failure.expected[stronger]

    alone, others = list(checks.failures_alone(rows)), rows.copy(order="F")
    for failure in alone:
        others[failure.rows, failure.column] = np.nan
    together = list(checks.failures_together(others))
    score, measures = by_distance(others)
    explained: Bools = np.zeros(len(rows), bool)
    for failure in (*alone, *together):
        explained[failure.rows] = True
    weight = np.where(
        explained & ~(score > THRESHOLD),
        0.0,
        np.where(np.isnan(score), THRESHOLD, np.minimum(score, _STRONGEST)),
    )
    total, width = measures.strength.sum(axis=1, keepdims=True), measures.strength.shape[1]
    blame.strength[:, :width] = measures.strength / total.clip(np.finfo(float).tiny) * weight[:, None]
    blame.expected[:, :width] = measures.expected
    # One wrong value breaks several relations. The clusters help to tell which value it is.
    head_start = blame.strength.copy()
    doubt = np.ones(rows.shape)
    far = weight > 0
    doubt[far, :width] = head_start[far, :width] / head_start[far].max(axis=1, keepdims=True).clip(1e-300)
    for failure in together:
        trusted = replace(failure, score=failure.score * doubt[failure.rows, failure.column])
        note(trusted, head_start[:, failure.column])
    total = blame.strength.sum(axis=1)
    for failure in alone:
        note(failure, total)
    for column, each in enumerate(checks.ranges):
        blame.expected[:, column] = each.possible(blame.expected[:, column])
    return blame, causes
