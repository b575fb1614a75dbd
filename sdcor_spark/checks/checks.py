"""All of a model's checks, as one."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import Failure, failing
from sdcor_spark.checks.registry import check_named
from sdcor_spark.columns.cells import Cells
from sdcor_spark.core.arrays import Bools
from sdcor_spark.core.records import Codec, many, record
from sdcor_spark.core.sums import States


@dataclass(frozen=True)
class Checks:
    members: tuple[Check, ...]
    ignored: Collection[tuple[str, int]] = ()  # kinds of failure in a column

    @classmethod
    def begin(cls, kinds: Iterable[type[Check]], sample: Cells) -> Self:
        return cls(tuple(kind.begin(sample) for kind in kinds))

    def count(self, cells: Cells) -> States:
        return States(check.count(cells) for check in self.members)

    @property
    def counts(self) -> States:
        return States(check.counts for check in self.members)

    def learn(self, evidence: Evidence, counts: States) -> "Checks":
        for check, own in zip(self.members, counts, strict=True):
            evidence = evidence.after(check.learn(evidence, own))
        return Checks(evidence.learnt)

    def failures(self, cells: Cells, comparing: bool | None = None) -> Iterator[Failure]:
        """With `comparing`, of only the checks that compare cells, or only those that do not."""
        cells = cells.by_column()
        for check in self.members:
            cells = check.prepared(cells)
            if comparing in (None, check.compares_cells):
                found = check.failures(cells)
                yield from (each for each in found if (each.problem.kind, each.column) not in self.ignored)

    def failing(self, cells: Cells) -> Bools:
        return failing(self.failures(cells), len(cells))

    def ignoring(self, faults: Collection[tuple[str, int]]) -> "Checks":
        return Checks(self.members, faults)

    def of_text(self) -> "Checks":
        return Checks(tuple(check for check in self.members if check.reads_text))

    def __add__(self, other: "Checks") -> "Checks":
        return Checks(self.members + other.members)


_CHECK = Codec(
    lambda check: {"name": check.name, "state": check.saved().write(check)},
    lambda tree: check_named(tree["name"]).saved().read(tree["state"]),
)
SAVED_CHECKS = record(Checks, "ignored", members=many(_CHECK))
