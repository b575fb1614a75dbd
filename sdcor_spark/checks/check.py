"""The interface of a check. docs/contributing.md adds one, step by step."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

from sdcor_spark.checks.failures import Failure, failing
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Features
from sdcor_spark.columns.profile import Profile
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.records import Codec

# The share of sound rows that a table's tails may flag between them, however many they are. So may its text.
BUDGET = 0.001
_FEWEST_SHARES = 24

C = TypeVar("C", bound="Check")


class Check(ABC):
    """A frozen dataclass, whose fields all have defaults. It is pickled to executors.

    A fit calls `begin` with the sample, `count` on every batch of the table, and `learn` with the sum of
    those counts. An update calls `count` on the new rows, adds the faded `counts`, and calls `learn` again.
    """

    name: ClassVar[str]  # in a saved model
    compares_cells: ClassVar[bool] = False  # if so, it blames no cell that is broken by itself
    reads_text: ClassVar[bool] = False  # if so, it is learnt for the whole table, and never for one group
    gives_odds: ClassVar[bool] = False  # if so, its scores are `scores_of` the odds, and some are near misses
    counts_every_row: ClassVar[bool] = True  # or else only the sample, which is much cheaper
    counts_flagged_rows: ClassVar[bool] = False  # in an update, where they may outvote what it knew

    @classmethod
    @abstractmethod
    def saved(cls) -> Codec:
        """How its fields are written into a saved model."""

    @classmethod
    def begin(cls, sample: Cells) -> Self:
        """Ready to count: it has chosen its columns, if it needs to."""
        return cls()

    def count(self, cells: Cells) -> Any:
        """What it needs to know of all rows, beyond their profile. Counts have `+` and `weighted(factor)`."""
        return None

    @property
    def counts(self) -> Any:
        """Those that it learnt from."""
        return None

    @abstractmethod
    def learn(self, evidence: "Evidence", counts: Any) -> Self: ...

    @abstractmethod
    def failures(self, cells: Cells) -> Iterator[Failure]:
        """Row-wise: a row's result never depends on the others."""

    def prepared(self, cells: Cells) -> Cells:
        """The cells as this check and the later ones should see them."""
        return cells

    def make_possible(self, expected: Floats) -> None:  # noqa: B027
        """Moves the values that reasons expect, or NaN for none, to ones that their columns could hold."""


@dataclass(frozen=True)
class Evidence:
    """What a check learns from."""

    profile: Profile  # of every row
    sample: Cells  # shuffled, and without rows that the distance knows for faults. An update's has no text.
    cluster_errors: Floats  # for each measure, its typical distance from the mean of a row's cluster
    # The clusters are plainly Gaussian, or some are small: either way they describe the table's shape best.
    clusters_suffice: bool = False
    learnt: tuple[Check, ...] = ()  # the checks that come before

    @property
    def layout(self) -> Features:
        return self.sample.layout

    @property
    def false_share(self) -> float:
        """What one tail may flag of the sound rows. Each measure has two tails, and may have a relation."""
        return BUDGET / max(3 * self.layout.numeric_width, _FEWEST_SHARES)

    def after(self, check: Check) -> "Evidence":
        return replace(self, sample=check.prepared(self.sample), learnt=(*self.learnt, check))

    def find(self, kind: type[C]) -> C | None:
        return next((each for each in self.learnt if type(each) is kind), None)

    def passing(self, kind: type[Check]) -> Cells:
        """The sampled rows that pass an earlier check."""
        check = self.find(kind)
        return self.sample[~failing(check.failures(self.sample), len(self.sample))] if check else self.sample
