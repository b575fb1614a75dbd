"""What a method must provide. Scaling, categories, the threshold, storage and the fronts are shared."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints, Matrix
from sdcor_spark.core.source import Source
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.threshold import tail_threshold
from sdcor_spark.settings import Settings

NO_CLUSTER = -1
# The score of a row with an infinite value. A value this many spreads out counts as infinite.
HUGE = 1e30


@dataclass(frozen=True)
class Scores:
    score: Floats  # finite; higher is more unusual
    cluster: Ints  # from 0, or NO_CLUSTER
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # one array for each of `extra_columns`


@dataclass(frozen=True)
class Blame:
    """For each cell of some rows: how much it is to blame, and what was expected there."""

    strength: Floats
    expected: Floats


# Rows, and the random stream of their partition -> a digest. Digests merge with `+`.
Digester = Callable[[Floats, np.random.Generator], Any]


class Fold(Protocol):
    """A fit that has met the sample, and takes the other rows as digests."""

    @property
    def digester(self) -> Digester:
        """It is pickled to executors, so it holds only what a digest needs."""

    @property
    def takes_a_share(self) -> bool:
        """Whether a random share of a large table will do. Its digests then have `standing_for(times)`."""

    def merged(self, digest: Any) -> Self: ...

    def finished(self) -> "Detector": ...


class Detector(ABC):
    """A fitted method: a frozen dataclass of arrays and plain values, which is what gets saved.

    It sees scaled numeric columns with NaN for a gap, and never a row that is all gaps. An infinite
    value reaches it as a gap, except in `blame`, where it is a huge finite one.
    """

    name: ClassVar[str]
    settings_class: ClassVar[type[Settings]]
    takes_sparse: ClassVar[bool] = False  # if so, sparse input arrives as an unscaled CSR matrix
    takes_checks: ClassVar[bool] = False  # if so, its score must be a Mahalanobis distance
    extra_columns: ClassVar[dict[str, type]] = {}  # name to float or str

    @classmethod
    @abstractmethod
    def fit(cls, source: Source, settings: Any) -> Self:
        """To the sample alone."""

    @classmethod
    def fold(cls, source: Source, settings: Any) -> Fold | None:
        """For a method that learns from every row, the fit as it stands after the sample."""
        return None

    @abstractmethod
    def score(self, rows: Matrix) -> Scores:
        """Row-wise: a row's result never depends on the others. Rows come in blocks of bounded size."""

    @property
    @abstractmethod
    def clusters(self) -> int:
        """How many clusters it found; 0 for a method that does not cluster."""

    @property
    def working_width(self) -> int:
        """How many values `score` holds for each row, where that may be more than the row has."""
        return 1

    @property
    def gaussians(self) -> list[Gaussian]:
        """Each cluster's. Needed only by a method that takes checks."""
        raise NotImplementedError

    @property
    def small_clusters(self) -> list[int]:
        return []

    def from_large_clusters(self, rows: Floats, found: Scores) -> Floats:
        """The scores that the rows would have without the small clusters."""
        return found.score

    def as_if_unseen(self, scores: Floats, cluster: Ints) -> Floats:
        """The scores that rows which it was fitted to would have had if it had not been."""
        return scores

    def default_threshold(self, sample_scores: Floats, width: int) -> float:
        return tail_threshold(sample_scores)

    def blame(self, rows: Floats, cluster: Ints) -> Blame:
        """Needed only by a method whose settings have `top_reasons`."""
        raise NotImplementedError

    def chosen_settings(self) -> dict[str, Any]:
        """Settings that the fit chose, by name, ready to be given back as manual ones."""
        return {}

    def for_scoring(self) -> Self:
        """The same detector without whatever `score` and `blame` do not read, to send to executors."""
        return self
