"""The model that the fold grows: miniclusters, their parents' size limits, and the retained set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, take_rows
from sdcor_spark.core.sdcor.regularisation import Regulariser
from sdcor_spark.core.sdcor.retained import RetainedSet
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.moments import Moments
from sdcor_spark.core.stats.nearest import nearest

# A group under this share of another's rows, or of its density, is small beside it.
SMALL = 1 / 8


@dataclass(frozen=True)
class Minicluster:
    moments: Moments
    gaussian: Gaussian
    parent: int  # the initial cluster that it belongs to

    @property
    def log_density(self) -> float:
        return float(np.log(self.moments.count)) - self.gaussian.log_determinant / 2


@dataclass(frozen=True)
class Miniclusters:
    """Members are only ever added, so a digest made against an earlier model still fits a later one."""

    settings: SDCORSettings
    eps: float
    min_pts: int
    allowance: Regulariser
    members: tuple[Minicluster, ...]
    limits: tuple[float, ...]  # for each parent, the largest log-determinant of a new minicluster
    retained: RetainedSet

    @property
    def gaussians(self) -> list[Gaussian]:
        return [member.gaussian for member in self.members]

    @property
    def floor(self) -> Floats:
        """The least variance of each column."""
        return self.allowance.floor

    @property
    def initial(self) -> list[Minicluster]:
        """Each parent's first minicluster."""
        return [
            next(member for member in self.members if member.parent == parent)
            for parent in range(len(self.limits))
        ]

    def gaussian_of(self, moments: Moments) -> Gaussian:
        return self.allowance.gaussian(moments, self.settings.variance_ratio)

    def minicluster_of(self, moments: Moments, parent: int) -> Minicluster:
        return Minicluster(moments, self.gaussian_of(moments), parent)

    def absorbing(self, absorbed: dict[int, Moments]) -> "Miniclusters":
        members = list(self.members)
        for number, moments in absorbed.items():
            members[number] = self.minicluster_of(members[number].moments + moments, members[number].parent)
        return replace(self, members=tuple(members))


def offer(gaussians: Sequence[Gaussian], alpha: float, rows: Floats) -> tuple[dict[int, Moments], Bools]:
    """The moments of the rows that each Gaussian takes, by its number, and which rows were taken."""
    found = nearest(gaussians, rows)
    radii = alpha * np.sqrt([gaussian.components for gaussian in gaussians])
    taken = found.distance <= radii[found.index]
    absorbed = {
        number: gaussians[number].moments(take_rows(rows, np.flatnonzero(taken & (found.index == number))))
        for number in np.unique(found.index[taken]).tolist()
    }
    return absorbed, taken
