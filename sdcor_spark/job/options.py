"""The job's own options. Flags, config keys and the keywords of `scan` come from these and the settings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from sdcor_spark.constraints.options import Identifying
from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.methods import DEFAULT_METHOD, METHODS
from sdcor_spark.settings import Allowed, Options, Setting, between, one_of, setting
from sdcor_spark.table.fitting import Roles

O = TypeVar("O", bound=Options)  # noqa: E741
# A blank one is most often a scheduler's unset variable, and must not stand for the whole table.
_CONDITION = Allowed("a condition", lambda text: bool(text.strip()))
_TABLE = Allowed("a table's name or path", lambda text: bool(text.strip()))
# It goes into SQL and into a folder's name.
_RUN_ID = Allowed(
    "up to 100 letters, digits and signs of _ . : + @ = -",
    lambda text: bool(re.fullmatch(r"[\w.:+@=-]{1,100}", text, re.ASCII)),
)


@dataclass(frozen=True)
class Reading(Options):
    format: str | None = setting(
        None, "The input's format, such as csv or delta. By default it comes from the files."
    )
    options: dict[str, str] | None = setting(
        None, "An option for the format's reader, as NAME=VALUE. Repeatable."
    )
    where: str | None = setting(None, "A SQL condition that picks the rows, such as one day.", _CONDITION)
    reader: str = setting(
        "auto",
        "Who reads the rows: auto uses PyArrow where that is safe, and Spark elsewhere.",
        one_of("auto", "spark"),
    )


@dataclass(frozen=True)
class Labelling(Options):
    label: str | None = setting(
        None, "A column that marks known outliers with 1 and other rows with 0, to measure accuracy against."
    )


@dataclass(frozen=True)
class Choosing(Identifying):
    features: list[str] | None = setting(
        None, "The only columns to check, with commas between. By default, all that can be checked."
    )
    exclude: list[str] | None = setting(None, "Columns not to check.")
    group_by: list[str] | None = setting(
        None, "Columns to group by. Each row is judged against its own group."
    )

    def roles(self, label: str | None) -> Roles:
        return Roles(self.features, label, self.group_by or (), self.exclude or (), self.key or ())


@dataclass(frozen=True)
class Method(Options):
    method: str = setting(DEFAULT_METHOD, "The method that finds outliers.", one_of(*METHODS))


@dataclass(frozen=True)
class Publishing(Options):
    overwrite: bool = setting(False, "Replace an earlier result in the output folder.")


@dataclass(frozen=True)
class Keeping(Options):
    keep: str = setting(
        "all", "Which rows to write. The summary always describes all rows.", one_of("all", "flagged")
    )
    to_table: str | None = setting(None, "Also write the rows to this catalog table or Delta folder.", _TABLE)
    run_id: str | None = setting(
        None, "This run's id in the table of --to-table. Earlier rows with the same id are replaced.", _RUN_ID
    )


@dataclass(frozen=True)
class Tracking(Options):
    mlflow: bool = setting(False, "Log the settings, figures, report and model to MLflow's tracking store.")


@dataclass(frozen=True)
class Reporting(Options):
    report: bool = setting(True, "Write report.html.")
    report_rows: int = setting(
        20,
        "How many flagged rows the report and the summary show. Use 0 for sensitive data.",
        between(0, 1000),
    )
    fail_above: float | None = setting(
        None,
        "Exit with 3 if more than this share of the rows is flagged or doubled. The result is still written.",
        between(0, 1),
    )


class Keywords:
    """The keywords of one call, checked against all that it takes before any work starts."""

    def __init__(self, values: Mapping[str, Any], accepted: Sequence[Setting], owner: str) -> None:
        by_spelling = {spelling: each for each in accepted for spelling in (each.param, each.name)}
        for name in values:
            if name not in by_spelling:
                nearest = did_you_mean(name, (each.name for each in accepted))
                raise InputError(f"{owner} has no option {name!r}.{nearest}")
        self._values = {
            by_spelling[name].name: by_spelling[name].checked(value) for name, value in values.items()
        }

    def __getitem__(self, kind: type[O]) -> O:
        return kind(
            **{each.name: self._values[each.name] for each in kind.described() if each.name in self._values}
        )

    def params(self, settings: Sequence[Setting]) -> dict[str, Any]:
        """Those that were given, by Spark Param name."""
        return {each.param: self._values[each.name] for each in settings if each.name in self._values}


def described(*kinds: type[Options]) -> tuple[Setting, ...]:
    return tuple(each for kind in kinds for each in kind.described())
