"""The options of `monitor_all`: the lake's own, the defaults of its tables, and each table's section."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from sdcor_spark.constraints.options import Constraining
from sdcor_spark.errors import InputError
from sdcor_spark.job.config import as_values, by_keyword
from sdcor_spark.job.options import Keywords
from sdcor_spark.monitoring.judging.calendars import Holidays
from sdcor_spark.monitoring.measuring.periods import wall_clock
from sdcor_spark.monitoring.options import MONITOR_OPTIONS, Monitoring, keywords
from sdcor_spark.settings import Options, between, setting

SECTIONS = "tables"


@dataclass(frozen=True)
class Watching(Options):
    include: list[str] | None = setting(None, "Watch only the tables whose names fit, such as orders,dim_*.")
    exclude: list[str] | None = setting(None, "Leave out the tables whose names fit, such as tmp_*.")
    parallel: int = setting(4, "How many tables are judged side by side.", between(1, 64))
    page_url: str | None = setting(None, "Where the lake's report.html is served, for the webhook's link.")

    def __post_init__(self) -> None:
        super().__post_init__()
        # It is most often a scheduler's unset variable.
        if self.include is not None and not any(self.include):
            raise InputError("--include is blank. Give a pattern, or leave it out to watch every table.")

    def takes(self, name: str) -> bool:
        is_included = self.include is None or any(fits(name, each) for each in self.include)
        return is_included and not any(fits(name, each) for each in self.exclude or ())


@dataclass(frozen=True)
class Owning(Options):
    owner: str | None = setting(None, "Who answers for a table. The page and the webhook name them.")


_TABLE_OPTIONS = (*MONITOR_OPTIONS, *Owning.described())
# Here `exclude` leaves out tables. In a table's section it leaves out columns, as it does in `monitor`.
_DEFAULTS = tuple(each for each in _TABLE_OPTIONS if each.name != "exclude")
# A monitor remembers these. In a lake, one that is taken out of the config no longer holds.
_UNSET: dict[str, Any] = {
    **{name: [] for name in ("key", "ignore", "warn", "holidays")},
    **{name: {} for name in ("rules", "references")},
    "sensitivity": "normal",
}
LAKE_OPTIONS = (*Watching.described(), *_DEFAULTS)


class LakeOptions:
    """All are checked here, before any table is read."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        values = as_values(options, LAKE_OPTIONS)
        sections = values.pop(SECTIONS, None) or {}
        given = keywords(values, LAKE_OPTIONS, "A lake's monitor")
        self.watching, self.monitoring = given[Watching], _checked(given)
        inherited = {each.name for each in _DEFAULTS} - {"webhook"}
        self._defaults = {name: value for name, value in values.items() if name in inherited}
        if not isinstance(sections, Mapping):
            raise InputError("tables must hold a section for each table, such as [tables.orders].")
        self._sections = {name: _section(name, each) for name, each in sections.items()}
        # The tables that have a section of their own, and so must exist.
        self.named = [name for name in self._sections if not re.search(r"[*?\[]", name)]

    def of_table(self, name: str) -> dict[str, Any]:
        """Its own section wins over those of patterns, and they over the defaults. Rules add up."""
        fitting = [pattern for pattern in self._sections if fits(name, pattern)]
        values = _UNSET | self._defaults
        for pattern in sorted(fitting, key=lambda each: each.lower() == name.lower()):
            for key, value in self._sections[pattern].items():
                values[key] = (values.get(key) or {}) | value if isinstance(value, dict) else value
        return values


def table_keywords(values: dict[str, Any]) -> Keywords:
    return keywords(values, _TABLE_OPTIONS, "A table")


def fits(name: str, pattern: str) -> bool:
    """Catalogs ignore letter case. A name that holds brackets also fits itself."""
    return name.lower() == pattern.lower() or fnmatchcase(name.lower(), pattern.lower())


def _section(name: str, written: Any) -> dict[str, Any]:
    try:
        if not isinstance(written, Mapping):
            raise InputError("It must be a section of flags, such as [tables.orders].")
        values = as_values(by_keyword(written, "It"), _TABLE_OPTIONS)
        _checked(table_keywords(values))
    except InputError as error:
        raise InputError(f"tables.{name}: {error}") from None
    return values


def _checked(given: Keywords) -> Monitoring:
    """What would otherwise fail in every table."""
    asked, _ = given[Monitoring], given[Constraining]
    Holidays(asked.holidays or ())
    wall_clock(asked.until, asked.time_zone or "UTC", "--until")
    return asked
