"""A bounded record of a fit, for the stage plots. It stays in the fitting process and is never saved."""

from collections.abc import Iterable
from dataclasses import dataclass

from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.core.sdcor.seed import Seeding

_MAX_STEPS = 32
_MAX_VALUES = 4_000_000


@dataclass(frozen=True)
class History:
    seeding: Seeding
    steps: dict[int, Miniclusters]  # the model after some of the chunks, by number; 0 is the seeded model

    @classmethod
    def of(cls, seeding: Seeding, models: Iterable[Miniclusters]) -> "History":
        """Run through a fold, keeping evenly spaced steps and the last one."""
        steps: dict[int, Miniclusters] = {}
        stride = 1
        for number, model in enumerate(models):
            room = min(_MAX_STEPS, _MAX_VALUES // (len(model.members) * len(model.floor) ** 2))
            if len(steps) >= room:
                stride *= 2
            steps = {kept: step for kept, step in steps.items() if kept % stride == 0} | {number: model}
        return cls(seeding, steps)

    @property
    def last(self) -> Miniclusters:
        return self.steps[max(self.steps)]
