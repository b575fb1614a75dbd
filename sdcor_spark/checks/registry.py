"""Every check that a fit learns, in the order in which it learns them."""

from typing import TypeVar

from sdcor_spark.checks.categories import Categories
from sdcor_spark.checks.check import Check
from sdcor_spark.checks.dates import DateOrders
from sdcor_spark.checks.decimals import Decimals
from sdcor_spark.checks.dependencies import Dependencies
from sdcor_spark.checks.formats import Formats
from sdcor_spark.checks.future import FutureDates
from sdcor_spark.checks.items import Items
from sdcor_spark.checks.joint import Joint
from sdcor_spark.checks.nulls import Nulls
from sdcor_spark.checks.pairs import Pairs
from sdcor_spark.checks.parts import Parts
from sdcor_spark.checks.placeholders import Placeholders
from sdcor_spark.checks.ranges import Ranges
from sdcor_spark.checks.rare_texts import RareTexts
from sdcor_spark.checks.relations import Relations
from sdcor_spark.checks.repeats import Repeats
from sdcor_spark.checks.twins import Twins, WordTwins
from sdcor_spark.checks.unreadable import Unreadable
from sdcor_spark.errors import InputError

CHECKS: list[type[Check]] = [
    Ranges,
    FutureDates,
    Categories,
    Nulls,
    Formats,
    WordTwins,
    Twins,
    RareTexts,
    Placeholders,
    Unreadable,
    Decimals,
    Items,
    Dependencies,
    Parts,
    Pairs,
    DateOrders,
    Joint,
    Relations,
]

# A scan learns these too.
OF_ONE_TABLE: list[type[Check]] = [Repeats]

C = TypeVar("C", bound=type[Check])


def register(check: C) -> C:
    """Adds a check from outside the package to later fits, in place of any of the same name."""
    CHECKS[:] = [each for each in CHECKS if each.name != check.name]
    CHECKS.append(check)
    return check


def check_named(name: str) -> type[Check]:
    for check in (*CHECKS, *OF_ONE_TABLE):
        if check.name == name:
            return check
    raise InputError(
        f"The model has the check {name!r}. Import the module that registers it, and load again."
    )
