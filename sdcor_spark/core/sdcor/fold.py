"""The one fold step, `merge(model, digest(...))`. Executors run `digest`, and the driver runs `merge`."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdcor_spark.core.arrays import Floats, blocks
from sdcor_spark.core.sdcor.growth import grow, reoffer
from sdcor_spark.core.sdcor.miniclusters import Miniclusters, offer
from sdcor_spark.core.sdcor.retained import RetainedSet
from sdcor_spark.core.source import Reduce
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.moments import Moments

_SAMPLE_CHUNKS = 10

Watch = Callable[[Miniclusters], None]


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
        for block in blocks(len(batch), max(batch.shape[1], len(gaussians))):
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


def fold_sample(model: Miniclusters, sample: Floats, watch: Watch = lambda _: None) -> Miniclusters:
    """It goes first, so the model is nearly settled before any partition meets it, in any row order."""
    settings = model.settings
    # Every merge factorises each covariance, which is worth doing only for enough rows to change it.
    fewest = 2 * len(model.members) * sample.shape[1]
    size = settings.chunk_size or max(-(-len(sample) // _SAMPLE_CHUNKS), fewest)
    for number, chunk in enumerate(blocks(len(sample), 1, size)):
        model = merge(
            model, digest(model.gaussians, settings.alpha, [sample[chunk]], settings.random(3, number))
        )
        watch(model)
    return model


def fold_partitions(model: Miniclusters, reduce: Reduce, watch: Watch = lambda _: None) -> Miniclusters:
    gaussians, settings = model.gaussians, model.settings

    def digest_partition(number: int, partition: Iterator[Floats]) -> Digest:
        return digest(gaussians, settings.alpha, partition, settings.random(4, number))

    for partition_digest in reduce(digest_partition, operator.add):
        model = merge(model, partition_digest)
        watch(model)
    return model
