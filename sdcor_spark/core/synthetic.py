"""Labelled synthetic data: elongated Gaussian clusters with outliers planted around them."""

from dataclasses import dataclass

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.source import MAX_COLUMNS
from sdcor_spark.settings import SEED, Options, between, setting

_CENTRE_SPACING = 40.0


@dataclass(frozen=True)
class Blobs(Options):
    """The clusters follow from the seed alone, so parts of one table can be made apart."""

    columns: int = setting(10, "Number of feature columns.", between(1, MAX_COLUMNS))
    clusters: int = setting(4, "Number of clusters.", between(1, 100))
    outliers: float = setting(0.01, "Share of the rows that are planted outliers.", between(0, 0.5))
    seed: int = setting(0, "Seed of every random choice.", SEED)

    def rows(self, count: int, part: int = 0) -> tuple[Floats, Ints]:
        """Features and labels. An outlier lies 4 to 8 deviations beyond its cluster's typical radius."""
        shapes, random = (np.random.default_rng([self.seed, stream]) for stream in (0, part + 1))
        # On a shuffled grid, so that no two clusters overlap in any number of dimensions.
        centres = shapes.permuted(np.tile(np.arange(self.clusters), (self.columns, 1)), axis=1).T
        centres = centres * _CENTRE_SPACING / np.sqrt(self.columns) ** 0.5
        rows = random.standard_normal((count, self.columns))
        planted = random.random(count) < self.outliers
        radii = np.sqrt(self.columns) + random.uniform(4, 8, planted.sum())
        rows[planted] *= (radii / np.linalg.norm(rows[planted], axis=1))[:, None]
        cluster = random.integers(self.clusters, size=count)
        for number, centre in enumerate(centres):
            rotation, _ = np.linalg.qr(shapes.standard_normal((self.columns, self.columns)))
            stretch = shapes.uniform(0.5, 2.0, (self.columns, 1))
            rows[cluster == number] = rows[cluster == number] @ (stretch * rotation) + centre
        return rows, planted.astype(np.int32)
