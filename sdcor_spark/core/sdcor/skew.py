"""The part of a format-1 model that scales its distances down in the tails of skewed columns.

No fit makes one. It is scored as it was saved, until its first update gives the model checks.
"""

from dataclasses import dataclass

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints, squared_norms


@dataclass(frozen=True)
class Skew:
    """Each array has a line for each cluster. `low` and `high` are the mean in a column with no tail."""

    mean: Floats
    unit: Floats
    low: Floats
    high: Floats
    most_stretch: float

    def stretch(self, rows: Floats, cluster: Ints) -> Floats:
        along = (rows.clip(self.low[cluster], self.high[cluster]) - self.mean[cluster]) / self.unit[cluster]
        return np.sqrt(1 + squared_norms(np.nan_to_num(along))).clip(max=self.most_stretch)
