"""A bounded record of a fit, for the stage plots. It stays in the fitting process and is never saved."""

from dataclasses import dataclass
from typing import Self

from sdcor_spark.core.sdcor.miniclusters import Miniclusters
from sdcor_spark.core.sdcor.seed import Seeding

_MAX_STEPS = 32
_MAX_VALUES = 4_000_000


@dataclass
class History:
    seeding: Seeding
    steps: dict[int, Miniclusters]  # the model after some of the chunks, by number; 0 is the seeded model
    stride: int = 1

    def record(self, model: Miniclusters) -> None:
        """Keeps evenly spaced steps and the last one."""
        number = max(self.steps) + 1
        if len(self.steps) >= min(_MAX_STEPS, _MAX_VALUES // (len(model.members) * len(model.floor) ** 2)):
            self.stride *= 2
        kept = {each: step for each, step in self.steps.items() if each % self.stride == 0}
        self.steps = kept | {number: model}

    def ending_with(self, model: Miniclusters) -> Self:
        self.steps[max(self.steps)] = model
        return self

    @property
    def last(self) -> Miniclusters:
        return self.steps[max(self.steps)]
