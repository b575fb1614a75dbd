"""All of a model's checks, as one."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sdcor_spark.checks.check import BUDGET, C, Check, Evidence
from sdcor_spark.checks.failures import LONGEST_ODDS, THRESHOLD, Failure, beyond, failing
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Bools, Floats
from sdcor_spark.core.records import NUMBER, Codec, many, record
from sdcor_spark.core.sums import States

# Under the threshold, a score falls this slowly with the log of the odds.
_NEAR = 0.05


@dataclass(frozen=True)
class Checks:
    members: tuple[Check, ...]
    ignored: Collection[tuple[str, int]] = ()  # kinds of failure in a column
    discount: float = 0.0  # taken off the scores of the checks that give odds, to keep them within the budget

    @classmethod
    def begin(cls, kinds: Iterable[type[Check]], sample: Cells) -> Self:
        return cls(tuple(kind.begin(sample) for kind in kinds))

    def count(self, cells: Cells, every_row: bool | None = None, with_flagged: Cells | None = None) -> States:
        """With `every_row`, for only the checks that count every row, or only those that count the sample.

        In an update, `cells` are the sound rows and `with_flagged` are all.
        """
        counts = []
        for check in self.members:
            rows = with_flagged if with_flagged is not None and check.counts_flagged_rows else cells
            counts.append(check.count(rows) if every_row in (None, check.counts_every_row) else None)
        return States(counts)

    @property
    def counts(self) -> States:
        return States(check.counts for check in self.members)

    def learn(self, evidence: Evidence, counts: States) -> "Checks":
        for check, own in zip(self.members, counts, strict=True):
            evidence = evidence.after(check.learn(evidence, own))
        return replace(self, members=evidence.learnt)

    def failures(self, cells: Cells, comparing: bool | None = None) -> Iterator[Failure]:
        """With `comparing`, of only the checks that compare cells, or only those that do not."""
        return map(Failure.without_near_misses, self.with_near_misses(cells, comparing))

    def with_near_misses(self, cells: Cells, comparing: bool | None = None) -> Iterator[Failure]:
        found = list(self._of_each_check(cells, comparing))
        with_odds: dict[int, list[Failure]] = {}
        for check, failure in found:
            if check.gives_odds:
                with_odds.setdefault(failure.column, []).append(failure)
        for check, failure in found:
            if check.gives_odds:
                failure = self._discounted(_supported(failure, with_odds[failure.column], len(cells)))
            yield failure

    def _of_each_check(self, cells: Cells, comparing: bool | None) -> Iterator[tuple[Check, Failure]]:
        cells, excused = cells.by_column(), cells.excused
        for check in self.members:
            cells = check.prepared(cells)
            if comparing in (None, check.compares_cells):
                for failure in check.failures(cells):
                    if excused is not None:
                        failure = failure.only(~excused[failure.rows, failure.column])
                    if (failure.problem.kind, failure.column) not in self.ignored:
                        yield check, failure

    def _discounted(self, failure: Failure) -> Failure:
        """A near miss is likelier to be broken than a row whose distance nearly fails, so it ranks first."""
        log_odds = failure.score - THRESHOLD - self.discount
        return replace(failure, score=THRESHOLD + np.where(log_odds > 0, log_odds, log_odds * _NEAR))

    def within_budget(self, sample: Cells) -> "Checks":
        """Odds of 3 to 1 leave a quarter of a false flag. The least sure go, until those add up to few."""
        scores = np.zeros(len(sample))
        for failure in Checks(tuple(each for each in self.members if each.gives_odds)).failures(sample):
            scores[failure.rows] = np.maximum(scores[failure.rows], failure.score)
        log_odds = np.sort(scores[scores > THRESHOLD])[::-1] - THRESHOLD
        false_flags = np.cumsum(1 / (1 + np.exp(log_odds.clip(max=50))))
        too_many = log_odds[false_flags > max(BUDGET * len(sample), 1 / 2)]
        return replace(self, discount=float(too_many[0]) + 1e-9 if len(too_many) else 0.0)

    def failing(self, cells: Cells) -> Bools:
        return failing(self.failures(cells), len(cells))

    def make_possible(self, expected: Floats) -> None:
        for check in self.members:
            check.make_possible(expected)

    def find(self, kind: type[C]) -> C | None:
        return next((each for each in self.members if type(each) is kind), None)

    def ignoring(self, faults: Collection[tuple[str, int]]) -> "Checks":
        return replace(self, ignored=faults)

    def of_text(self) -> "Checks":
        return replace(self, members=tuple(check for check in self.members if check.reads_text))

    def __add__(self, other: "Checks") -> "Checks":
        return replace(self, members=self.members + other.members, discount=other.discount)


def _supported(failure: Failure, of_its_column: Iterable[Failure], rows: int) -> Failure:
    """Odds multiply where checks of different kinds doubt the same cell."""
    by_kind: dict[str, Floats] = {}
    for other in of_its_column:
        if other.problem.kind != failure.problem.kind:
            support = by_kind.setdefault(other.problem.kind, np.zeros(rows))
            support[other.rows] = np.maximum(support[other.rows], other.score - beyond(LONGEST_ODDS))
    return replace(failure, score=failure.score + sum(each[failure.rows] for each in by_kind.values()))


def _read(tree: dict[str, Any]) -> Check:
    from sdcor_spark.checks.registry import check_named  # which lists checks that hold `Checks`

    return check_named(tree["name"]).saved().read(tree["state"])


_CHECK = Codec(lambda check: {"name": check.name, "state": check.saved().write(check)}, _read)
SAVED_CHECKS = record(Checks, "ignored", members=many(_CHECK), discount=NUMBER)
