"""What a command or a query needs in order to reach a monitor's table and its state again."""

from dataclasses import dataclass, field

from sdcor_spark.redact import MASK, redact
from sdcor_spark.storage.paths import Address


@dataclass(frozen=True)
class Origin:
    """As the last run was given them, without secrets."""

    output: str = ""
    input: str | None = None  # None for a DataFrame or an Arrow table
    format: str | None = None
    options: list[str] = field(default_factory=list)  # each as NAME=VALUE
    where: str | None = None


@dataclass(frozen=True)
class Layout:
    """As the table was when its rows were last read."""

    format: str | None = None
    struct_fields: dict[str, list[str]] = field(default_factory=dict)  # the way to each, by its name


def from_anywhere(given: str, qualified: str) -> str:
    """A path that does not depend on the working folder."""
    return redact(qualified if Address.of(given).scheme else qualified.removeprefix("file:"))


def kept_option(name: str, value: str, is_for_files: bool) -> str:
    """A database's or a connector's option may be a secret under any name, and a secret may hold spaces."""
    option = f"{name}={value}"
    return option if is_for_files and redact(option) == option else f"{name}={MASK}"
