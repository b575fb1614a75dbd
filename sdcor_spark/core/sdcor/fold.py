"""The one fold step, `merge(model, digest(...))`. Executors run `digest`, and the driver runs `merge`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdcor_spark.core.arrays import Floats, blocks
from sdcor_spark.core.sdcor.growth import grow, reoffer
from sdcor_spark.core.sdcor.miniclusters import Miniclusters, offer
from sdcor_spark.core.sdcor.retained import RetainedSet
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.moments import Moments


@dataclass(frozen=True)
class Digest:
    """All that a chunk has to tell the model. Its size does not depend on the chunk's."""

    absorbed: dict[int, Moments]  # by minicluster
    retained: RetainedSet

    def __add__(self, other: "Digest") -> "Digest":
        absorbed = dict(self.absorbed)
        for number, moments in other.absorbed.items():
            absorbed[number] = absorbed[number] + moments if number in absorbed else moments
        return Digest(absorbed, self.retained + other.retained)


def digest(
    gaussians: Sequence[Gaussian], alpha: float, chunk: Iterable[Floats], random: np.random.Generator
) -> Digest:
    total = Digest({}, RetainedSet.empty(len(gaussians[0].mean)))
    for batch in chunk:
        for block in blocks(*batch.shape):
            absorbed, taken = offer(gaussians, alpha, batch[block])
            total += Digest(absorbed, RetainedSet.of(batch[block][~taken], random))
    return total


def merge(model: Miniclusters, chunk: Digest) -> Miniclusters:
    if not (chunk.absorbed or chunk.retained.count):
        return model
    model = replace(model.absorbing(chunk.absorbed), retained=model.retained + chunk.retained)
    model = reoffer(model, sorted(chunk.absorbed))
    grown = grow(model)
    return reoffer(grown, list(range(len(model.members), len(grown.members))))
