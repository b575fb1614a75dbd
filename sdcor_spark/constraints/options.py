"""The options in which an owner states what is known. They belong to a job, and no model saves them."""

import re
from dataclasses import dataclass

from sdcor_spark.errors import InputError
from sdcor_spark.settings import Options, setting

_RULE_NAME = re.compile(r"\w([\w .-]*\w)?")


@dataclass(frozen=True)
class Identifying(Options):
    key: list[str] | None = setting(
        None,
        "Columns that identify a row. They name it in the results, and rows that share them are flagged.",
    )


@dataclass(frozen=True)
class Constraining(Identifying):
    rules: dict[str, str] | None = setting(
        None, "A SQL condition that each row must meet, as NAME=CONDITION. Repeatable."
    )
    references: dict[str, str] | None = setting(
        None, "A column whose values must be in another table, as COLUMN=TABLE:COLUMN. Repeatable."
    )
    ignore: list[str] | None = setting(None, "Ids of findings to silence, such as negative:altitude.")
    fail_on_breach: bool = setting(
        False, "Exit with 3 if any row breaches the key, a rule or a reference. The result is still written."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, condition in (self.rules or {}).items():
            if not isinstance(name, str) or not _RULE_NAME.fullmatch(name):
                raise InputError(
                    f"A rule's name is made of letters, digits, spaces and _ . -, and {name!r} is not. "
                    "Write NAME=CONDITION, such as positive=amount > 0."
                )
            if not isinstance(condition, str) or not condition.strip():
                raise InputError(f"The rule {name} needs a SQL condition as text, not {condition!r}.")
        for column, target in (self.references or {}).items():
            table, _, theirs = str(target).rpartition(":")
            if not isinstance(target, str) or not table.strip() or not theirs.strip():
                raise InputError(f"The reference of {column} must be TABLE:COLUMN, not {target!r}.")
        for finding in self.ignore or ():
            kind, colon, _ = str(finding).partition(":")
            if not colon or not kind.isalpha():
                raise InputError(f"{finding!r} is not the id of a finding, such as 'negative:altitude'.")
