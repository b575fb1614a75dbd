"""Adding up states that merge with `+`, where None stands for nothing seen."""

from dataclasses import dataclass
from typing import Any

from sdcor_spark.core.arrays import Floats


def added(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return first + second


class States(tuple[Any, ...]):
    """Several states side by side, which merge one by one."""

    def __add__(self, other: Any) -> "States":
        return States(added(ours, theirs) for ours, theirs in zip(self, other, strict=True))

    def weighted(self, weight: float) -> "States":
        return States(None if each is None else each.weighted(weight) for each in self)


@dataclass(frozen=True)
class Counts:
    """An array of counts as a state."""

    values: Floats

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.values + other.values)

    def weighted(self, weight: float) -> "Counts":
        return Counts(self.values * weight)


class ByKey(dict[Any, Any]):
    """A state for each key, such as a column. A key that one side lacks has seen nothing there."""

    def __add__(self, other: "ByKey") -> "ByKey":
        return ByKey({key: added(self.get(key), other.get(key)) for key in self | other})

    def weighted(self, weight: float) -> "ByKey":
        return ByKey({key: each.weighted(weight) for key, each in self.items()})
