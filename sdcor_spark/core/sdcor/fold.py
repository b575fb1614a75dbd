"""The one fold step, `merge(model, digest(...))`. Executors run `digest`, and the driver runs `merge`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdcor_spark.core.arrays import Floats, blocks
from sdcor_spark.core.sdcor.growth import grow, reoffer
from sdcor_spark.core.sdcor.miniclusters import Miniclusters, offer
from sdcor_spark.core.sdcor.retained import RetainedSet
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.moments import Moments

_SAMPLE_CHUNKS = 10

AfterChunk = Callable[[Miniclusters], None]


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

    def standing_for(self, times: float) -> "Digest":
        """As if it were of a chunk so many times as large, from which its own rows were drawn at random."""
        absorbed, kept = (
            {number: each.weighted(times) for number, each in self.absorbed.items()},
            self.retained,
        )
        return Digest(
            absorbed, RetainedSet(kept.rows, kept.keys / times, kept.count * times, kept.cutoff / times)
        )


def digest(gaussians: Sequence[Gaussian], alpha: float, rows: Floats, random: np.random.Generator) -> Digest:
    total = Digest({}, RetainedSet.empty(rows.shape[1]))
    for block in blocks(len(rows), max(rows.shape[1], len(gaussians))):
        absorbed, taken = offer(gaussians, alpha, rows[block])
        total += Digest(absorbed, RetainedSet.of(rows[block][~taken], random))
    return total


def merge(model: Miniclusters, chunk: Digest) -> Miniclusters:
    if not (chunk.absorbed or chunk.retained.count):
        return model
    model = replace(model.absorbing(chunk.absorbed), retained=model.retained + chunk.retained)
    model = reoffer(model, sorted(chunk.absorbed))
    grown = grow(model)
    return reoffer(grown, list(range(len(model.members), len(grown.members))))


def fold_sample(
    model: Miniclusters, sample: Floats, after_chunk: AfterChunk = lambda _: None
) -> Miniclusters:
    """It goes first, so the model is nearly settled before any partition meets it, in any row order."""
    settings = model.settings
    # Every merge factorises each covariance, which is worth doing only for enough rows to change it.
    fewest = 2 * len(model.members) * sample.shape[1]
    size = settings.chunk_size or max(-(-len(sample) // _SAMPLE_CHUNKS), fewest)
    for number, chunk in enumerate(blocks(len(sample), 1, size)):
        model = merge(
            model, digest(model.gaussians, settings.alpha, sample[chunk], settings.random(3, number))
        )
        after_chunk(model)
    return model
