"""The order of the rows that pass, in which a rare class should come first.

The distance alone ranks such a class low where it lies along a cluster's long axis, or within the room
that a discrete column is allowed. How sparse the table is around a row does not depend on either.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sdcor_spark.checks.failures import THRESHOLD
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.stats.prototypes import Prototypes
from sdcor_spark.core.stats.quantiles import quantile

# The share of the rows, nearest to their clusters, that the prototypes stand for.
_ORDINARY = 0.7
_DISTANCE_WEIGHT = 0.8
_MOST_ROWS, _MOST_VALUES = 10_000, 1_000_000
_LEAST_DISTANCE, _LEAST_STEP = 1e-3, 0.01
# The median row scores about 1, and one in ten scores over 2.
_MEDIAN_LOG_ODDS = -1.5
_HIGHEST = 0.99 * THRESHOLD


@dataclass(frozen=True)
class Ranking:
    prototypes: Prototypes
    weights: Floats  # of the log sparseness, of the log distance, and of 1

    @classmethod
    def of(cls, rows: Floats, distances: Floats) -> Self:
        """From shuffled, scaled rows, and their distances from the large clusters."""
        rows = rows[: min(_MOST_ROWS, _MOST_VALUES // rows.shape[1])]
        distances = distances[: len(rows)]
        prototypes = Prototypes.of(rows, rows[distances <= quantile(distances, _ORDINARY)])
        parts = prototypes.log_sparseness(rows), np.log(distances + _LEAST_DISTANCE)
        medians, uppers = (np.array([quantile(each, share) for each in parts]) for share in (0.5, 0.9))
        weights = np.array([1, _DISTANCE_WEIGHT]) / (1 + _DISTANCE_WEIGHT)
        weights /= np.maximum(uppers - medians, _LEAST_STEP)
        return cls(prototypes, np.append(weights, _MEDIAN_LOG_ODDS - weights @ medians))

    def scores(self, rows: Floats, distances: Floats) -> Floats:
        """All under the threshold."""
        of_sparseness, of_distance, constant = self.weights.tolist()
        log_odds = of_sparseness * self.prototypes.log_sparseness(rows) + constant
        log_odds += of_distance * np.log(distances + _LEAST_DISTANCE)
        return _HIGHEST / (1 + np.exp(-log_odds))
