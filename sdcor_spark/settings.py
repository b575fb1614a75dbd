"""Settings live here once. Spark Params, scikit-learn parameters, flags and config keys come from them."""

import csv
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from sdcor_spark.core.streams import stream
from sdcor_spark.errors import InputError


@dataclass(frozen=True)
class Allowed:
    words: str
    holds: Callable[[Any], bool]


ANY = Allowed("", lambda _: True)
POSITIVE = Allowed("above 0", lambda value: 0 < value < math.inf)
NOT_NEGATIVE = Allowed("0 or more", lambda value: 0 <= value < math.inf)
SHARE = Allowed("above 0 and at most 1", lambda value: 0 < value <= 1)


def between(low: float, high: float) -> Allowed:
    return Allowed(f"from {low:,} to {high:,}", lambda value: low <= value <= high)


SEED = between(0, 2**63 - 1)


def one_of(*choices: str) -> Allowed:
    return Allowed("one of " + ", ".join(choices), lambda value: value in choices)


def setting(default: Any, help: str, allowed: Allowed = ANY) -> Any:
    return field(default=default, metadata={"help": help, "allowed": allowed})


def listed_names(text: str) -> list[str]:
    """As a line of CSV, so that a name with a comma can go in double quotes."""
    return next(csv.reader([text], skipinitialspace=True))


_KINDS: dict[type, tuple[str, Any]] = {
    bool: ("true or false", (bool, np.bool_)),
    int: ("a whole number", Integral),
    float: ("a number", Real),
    str: ("text", str),
    list: ("a list of names", (list, tuple)),
    dict: ("a table of names and values", Mapping),
}


@dataclass(frozen=True)
class Setting:
    name: str
    kind: type
    default: Any
    help: str
    allowed: Allowed

    @property
    def param(self) -> str:
        first, *rest = self.name.split("_")
        return first + "".join(word.capitalize() for word in rest)

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def checked(self, value: Any) -> Any:
        """The value as a plain Python one, or an error that gives the range."""
        if value is None and self.default is None:
            return None
        words, accepted = _KINDS[self.kind]
        if not isinstance(value, accepted) or (isinstance(value, bool) and self.kind is not bool):
            raise InputError(f"{self.name} must be {words}, not {value!r}.")
        if not self.allowed.holds(value):
            raise InputError(f"{self.name} must be {self.allowed.words}, not {value!r}.")
        return self.kind(value)


@dataclass(frozen=True)
class Options:
    """A dataclass of `setting` fields, checked when it is made."""

    def __post_init__(self) -> None:
        for each in self.described():
            object.__setattr__(self, each.name, each.checked(getattr(self, each.name)))

    @classmethod
    @cache
    def described(cls) -> tuple[Setting, ...]:
        hints = get_type_hints(cls)
        return tuple(
            Setting(each.name, _kind(hints[each.name]), each.default, **each.metadata) for each in fields(cls)
        )


def _kind(hint: Any) -> type:
    required = get_args(hint)[0] if isinstance(hint, UnionType) else hint
    return get_origin(required) or required


@dataclass(frozen=True)
class Settings(Options):
    """What every method takes. A method's own settings extend it."""

    standardize: bool = setting(
        True, "Put the columns on one scale before measuring distances. Without it, SDCOR checks no cells."
    )
    threshold: float | None = setting(
        None,
        "Flag rows that score above this. The default is 5 for SDCOR. Other methods choose their own.",
        NOT_NEGATIVE,
    )
    contamination: float | None = setting(
        None,
        "Flag this share of the rows, such as 0.01, instead of using a threshold.",
        Allowed("above 0 and at most 0.5", lambda value: 0 < value <= 0.5),
    )
    seed: int = setting(0, "Seed of every random choice.", SEED)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None and self.contamination is not None:
            raise InputError("threshold and contamination both set the cut; give only one of them.")

    def rows_needed(self, table_rows: int) -> int:
        """The least sample that these settings ask for, beyond the usual one."""
        return 0

    def random(self, *purpose: int) -> np.random.Generator:
        return stream(self.seed, *purpose)
