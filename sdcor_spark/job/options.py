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
    format: str | None = setting(None, "A Spark format's name. By default it comes from the file extension.")
    options: dict[str, str] | None = setting(
        None, "An option for the format's reader, as NAME=VALUE. Repeatable."
    )
    where: str | None = setting(None, "A SQL condition that picks the rows, such as one day.", _CONDITION)
    reader: str = setting(
        "auto", "auto reads files with PyArrow where that is safe.", one_of("auto", "spark")
    )


@dataclass(frozen=True)
class Labelling(Options):
    label: str | None = setting(
        None, "A column of 1 for outlier and 0 for normal. Never a feature; adds accuracy."
    )


@dataclass(frozen=True)
class Choosing(Identifying):
    features: list[str] | None = setting(
        None, "Feature columns, with commas between. By default, all that suit."
    )
    exclude: list[str] | None = setting(None, "Columns that are never features.")
    group_by: list[str] | None = setting(None, "Columns whose groups each get their own baseline.")

    def roles(self, label: str | None) -> Roles:
        return Roles(self.features, label, self.group_by or (), self.exclude or (), self.key or ())


@dataclass(frozen=True)
class Method(Options):
    method: str = setting(DEFAULT_METHOD, "The detector.", one_of(*METHODS))


@dataclass(frozen=True)
class Publishing(Options):
    overwrite: bool = setting(False, "Replace an earlier result in the output folder.")


@dataclass(frozen=True)
class Keeping(Options):
    keep: str = setting("all", "The rows to write. The summary describes all rows.", one_of("all", "flagged"))
    to_table: str | None = setting(
        None, "Also put the kept rows in this catalog table or Delta folder.", _TABLE
    )
    run_id: str | None = setting(
        None, "Marks this run's rows in that table, and replaces earlier ones with this mark.", _RUN_ID
    )


@dataclass(frozen=True)
class Tracking(Options):
    mlflow: bool = setting(False, "Log the settings, figures, report and model to MLflow's tracking store.")


@dataclass(frozen=True)
class Reporting(Options):
    report: bool = setting(True, "Write report.html.")
    report_rows: int = setting(
        20, "Rows shown in the report and the summary; 0 for sensitive data.", between(0, 1000)
    )
    fail_above: float | None = setting(
        None,
        "Exit with 3, after publishing, when more than this share of the rows is flagged.",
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
