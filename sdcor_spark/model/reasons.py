"""Why rows are flagged: for each cell its strongest fault, and for each row its strongest cells."""

from dataclasses import dataclass

import numpy as np

from sdcor_spark.checks.failures import DISTANCE, Failure, Problem
from sdcor_spark.core.arrays import Floats, Ints

STRONGEST = 1e6


@dataclass(frozen=True)
class Reasons:
    """One line for each flagged row, strongest reason first. A share of 0 marks a place with no reason."""

    column: Ints
    value: Floats  # NaN for text
    text: np.ndarray  # of an item
    expected: Floats
    expected_text: np.ndarray
    share: Floats
    problem: np.ndarray
    other: Ints  # the column that it was judged against, or -1


class CellFaults:
    """For each cell of some rows: how much it is to blame, for what, and what was expected there."""

    def __init__(self, rows: int, columns: int) -> None:
        self.strength = np.zeros((rows, columns))
        self.expected = np.full((rows, columns), np.nan)
        self._value = np.full((rows, columns), np.nan)
        self._text = np.full((rows, columns), None)
        self._expected_text = np.full((rows, columns), None)
        self._problem_numbers: dict[Problem, int] = {}  # 0 is for a cell that failed no check
        self._problem = np.zeros((rows, columns), np.int16)
        self._other = np.full((rows, columns), -1, np.int16)

    def note(self, failure: Failure, head_start: Floats) -> None:
        """Where it is the cell's strongest fault so far."""
        score = np.minimum(failure.score, STRONGEST) + head_start[failure.rows]
        stronger = (score > self.strength[failure.rows, failure.column]) | failure.is_telling
        cells = failure.rows[stronger], failure.column
        self.strength[cells] = np.maximum(self.strength[cells], score[stronger])
        self._problem[cells], self._other[cells] = self._number(failure.problem), failure.other
        for known, given in (
            (self.expected, failure.expected),
            (self._expected_text, failure.expected_text),
            (self._value, failure.value),
            (self._text, failure.text),
        ):
            if given is not None:
                known[cells] = np.array(given, known.dtype)[stronger]

    def name(self, problem: Problem, columns: slice) -> None:
        self._problem[:, columns] = self._number(problem)

    def _number(self, problem: Problem) -> int:
        return self._problem_numbers.setdefault(problem, len(self._problem_numbers) + 1)

    def strongest(self, matrix: Floats, top: int) -> Reasons:
        values = self._value
        values[:, : matrix.shape[1]] = matrix
        # A value that is just what was expected is no reason, unless the row has no other.
        as_expected = np.isclose(values, self.expected, rtol=1e-9, atol=0)
        self.expected[as_expected] = np.nan
        has_others = ((self.strength > 0) & ~as_expected).any(axis=1, keepdims=True)
        self.strength[as_expected & has_others & (self._problem == 0)] = 0.0

        column = np.argsort(-self.strength, axis=1, kind="stable")[:, :top]
        cells = np.arange(len(column))[:, None], column
        total = np.maximum(self.strength.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        return Reasons(
            column,
            values[cells],
            self._text[cells],
            self.expected[cells],
            self._expected_text[cells],
            self.strength[cells] / total,
            np.array([DISTANCE, *self._problem_numbers], object)[self._problem[cells]],
            self._other[cells],
        )
