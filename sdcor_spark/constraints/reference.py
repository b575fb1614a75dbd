"""Each value of a column is in another table. As with a foreign key, a row with a null is no orphan."""

from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Self

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sdcor_spark.columns.schema import Path
from sdcor_spark.constraints.constraint import Constraint, names_of, paths_of, values_at
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import resolved
from sdcor_spark.redact import redact
from sdcor_spark.settings import listed_names
from sdcor_spark.spark.failures import SPARK_ERRORS
from sdcor_spark.spark.fields import flattened
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.table.scoring.breaches import ORPHAN, Breach

_MOST_DIGITS, _DIGITS_OF_A_LONG = 38, 19


@dataclass(frozen=True)
class Reference(Constraint):
    other: DataFrame
    other_paths: tuple[Path, ...]
    casts: tuple[str | None, ...]  # for each part, the type in which both sides are compared

    @classmethod
    def of(cls, columns: str, target: str, table: SparkTable, other: DataFrame) -> Self:
        """`target` is TABLE:COLUMN, and `other` is that table."""
        other_name, _, other_columns = redact(target).rpartition(":")
        paths = _paths(columns, table.schema, "to look up in another table")
        try:
            other_paths = _paths(other_columns, flattened(other.schema), "to refer to")
        except InputError as error:
            raise InputError(f"In {other_name}: {error}") from None
        if len(paths) != len(other_paths):
            raise InputError(f"The reference {columns}={target} needs as many columns on each side.")

        own_types, other_types = _types(table.frame, paths), _types(other, other_paths)
        spelt = names_of(paths)
        problem = f"No row of {other_name} has this {' and '.join(spelt)}"
        breach = Breach(ORPHAN, "+".join(spelt), spelt, problem)
        reference = cls(breach, paths, other, other_paths, tuple(map(_cast, own_types, other_types)))
        try:
            resolved(reference.marked(table.frame, "\0tried"))
        except SPARK_ERRORS:
            own, theirs = (
                ", ".join(each.simpleString() for each in side) for side in (own_types, other_types)
            )
            raise InputError(f"{columns} ({own}) cannot be compared with {target} ({theirs}).") from None
        return reference

    def marked(self, rows: DataFrame, name: str) -> DataFrame:
        own, theirs = self._names(name)
        known = self._known(theirs).distinct()
        joined = self._with_comparable(rows, self.paths, own).join(known, _matches(own, theirs), "left")
        return joined.withColumn(name, self._is_filled() & F.col(theirs[0]).isNull()).drop(*own, *theirs)

    def failing(self, rows: DataFrame) -> DataFrame:
        """An anti join needs no distinct keys, and takes a fraction of the time."""
        own, theirs = self._names("\0failing")
        filled = self._with_comparable(rows.where(self._is_filled()), self.paths, own)
        return filled.join(self._known(theirs), _matches(own, theirs), "left_anti").drop(*own)

    def _names(self, prefix: str) -> tuple[list[str], list[str]]:
        parts = range(len(self.paths))
        return [f"{prefix} own {part}" for part in parts], [f"{prefix} other {part}" for part in parts]

    def _known(self, names: list[str]) -> DataFrame:
        return self._with_comparable(self.other, self.other_paths, names).select(*names)

    def _is_filled(self) -> Column:
        return reduce(and_, (values_at(path).isNotNull() for path in self.paths))

    def _with_comparable(self, rows: DataFrame, paths: tuple[Path, ...], names: list[str]) -> DataFrame:
        """Text that is no value of the other side's type becomes null, and so matches nothing."""
        copies = {name: values_at(path) for name, path in zip(names, paths, strict=True)}
        casts: dict[str, Column] = {
            name: F.expr(f"try_cast(`{name}` AS {kind})")
            for name, kind in zip(names, self.casts, strict=True)
            if kind
        }
        rows = rows.withColumns(copies)
        return rows.withColumns(casts) if casts else rows


def _matches(own: list[str], theirs: list[str]) -> list[Column]:
    return [F.col(first) == F.col(second) for first, second in zip(own, theirs, strict=True)]


def _paths(text: str, schema: pa.Schema, role: str) -> tuple[Path, ...]:
    is_one_name = text.lower() in (name.lower() for name in schema.names)
    return paths_of([text] if is_one_name else listed_names(text), schema, role)


def _types(rows: DataFrame, paths: tuple[Path, ...]) -> list[T.DataType]:
    return [field.dataType for field in rows.select(*map(values_at, paths)).schema]


def _cast(first: T.DataType, second: T.DataType) -> str | None:
    """Left to itself, Spark rounds long numbers, or fails on text, in ways that differ between versions."""
    typed = [kind for kind in (first, second) if not isinstance(kind, T.StringType)]
    if len(typed) == 1:
        return _to_read_text_as(typed[0])
    are_numbers = isinstance(first, T.NumericType) and isinstance(second, T.NumericType)
    return "double" if are_numbers and T.FloatType() in typed else None


def _to_read_text_as(kind: T.DataType) -> str:
    """With room for a fraction, so that "7.0" is 7 and "7.4" is not."""
    if isinstance(kind, T.IntegralType):
        return f"decimal({_MOST_DIGITS}, {_MOST_DIGITS - _DIGITS_OF_A_LONG})"
    if isinstance(kind, T.DecimalType):
        return f"decimal({_MOST_DIGITS}, {_MOST_DIGITS - (kind.precision - kind.scale)})"
    return "string" if isinstance(kind, T.NullType) else kind.simpleString()
