"""A TOML config file, whose keys are flags' names."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sdcor_spark.errors import InputError
from sdcor_spark.settings import Setting, listed_names

# These are given one entry at a time. The flag --references is a verb, as in SQL.
SINGULARS = {"options": "option", "rules": "rule"}


def read_config(path: str) -> dict[str, Any]:
    try:
        config = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the config file {path}: {getattr(error, 'strerror', error)}."
        ) from None
    return by_keyword(config, f"The config file {path}")


def by_keyword(config: Mapping[str, Any], owner: str) -> dict[str, Any]:
    """With each key as Python spells it."""
    plurals = {singular: plural for plural, singular in SINGULARS.items()}
    for singular, plural in plurals.items():
        if singular in config and plural in config:
            raise InputError(f"{owner} has both {singular} and {plural}. Keep one table.")
    return {plurals.get(key, key.replace("-", "_")): value for key, value in config.items()}


def as_values(config: Mapping[str, Any], accepted: Sequence[Setting]) -> dict[str, Any]:
    """A list may be written as its flag takes it, and a name in a table may hold dots."""
    values = dict(config)
    for each in accepted:
        value = config.get(each.name)
        if each.kind is list and isinstance(value, str):
            values[each.name] = listed_names(value)
        elif each.kind is dict and value is not None:
            values[each.name] = dict(_dotted(each.checked(value)))
    return values


def _dotted(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads a name such as ssl.mode as a table within the table."""
    for name, value in table.items():
        yield from _dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
