"""Whether a table can hold a run's values as they are. Every writer would cast them without a word."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context, Decimal
from enum import Enum
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sdcor_spark.errors import InputError
from sdcor_spark.job.to_table.writer import StoredTable
from sdcor_spark.spark.names import column

_BITS = {T.ByteType: 8, T.ShortType: 16, T.IntegerType: 32, T.LongType: 64}
# Up to here, a float holds every whole number.
_EXACT_UP_TO = {T.FloatType: 2**24, T.DoubleType: 2**53}
# A timestamp is not among them, since its text would lose its zone.
_WHOLE_AS_TEXT = (T.StringType, T.NumericType, T.BooleanType, T.DateType)


class Inside(Enum):
    """A step into a list or a map, as SQL names it."""

    ELEMENT, KEY, VALUE = "element", "key", "value"


Path = tuple[str | Inside, ...]


@dataclass(frozen=True)
class Difference:
    """A column, or a place inside one, that the table lacks or has with another type."""

    path: Path
    given: T.DataType
    stored: T.DataType | None

    @property
    def names(self) -> list[str]:
        return [step.value if isinstance(step, Inside) else step for step in self.path]


def field_named(struct: T.StructType, name: str) -> T.StructField | None:
    return next((field for field in struct if field.name.lower() == name.lower()), None)


def differences(given: T.DataType, stored: T.DataType, path: Path = ()) -> Iterator[Difference]:
    given, stored = plain(given), plain(stored)
    if isinstance(given, T.StructType) and isinstance(stored, T.StructType):
        for field in given:
            if found := field_named(stored, field.name):
                yield from differences(_declared(field), _declared(found), (*path, field.name))
            else:
                yield Difference((*path, field.name), field.dataType, None)
    elif isinstance(given, T.ArrayType) and isinstance(stored, T.ArrayType):
        yield from differences(given.elementType, stored.elementType, (*path, Inside.ELEMENT))
    elif isinstance(given, T.MapType) and isinstance(stored, T.MapType):
        yield from differences(given.keyType, stored.keyType, (*path, Inside.KEY))
        yield from differences(given.valueType, stored.valueType, (*path, Inside.VALUE))
    elif given != stored:
        yield Difference(path, given, stored)


def plain(kind: T.DataType) -> T.DataType:
    """A vector as its struct."""
    return kind.sqlType() if isinstance(kind, T.UserDefinedType) else kind


def _declared(field: T.StructField) -> T.DataType:
    """Spark shows `char(5)` as text, and then pads what is written there."""
    declared = re.fullmatch(r"(var)?char\((\d+)\)", field.metadata.get("__CHAR_VARCHAR_TYPE_STRING", ""))
    if not declared:
        return field.dataType
    return (T.VarcharType if declared[1] else T.CharType)(int(declared[2]))


def is_convertible(given: T.DataType, stored: T.DataType) -> bool:
    """Whether any value but null is the same in both types. The text '7' is no number, nor a time a date."""
    if isinstance(stored, T.StringType | T.CharType | T.VarcharType):
        return isinstance(given, (*_WHOLE_AS_TEXT, T.CharType, T.VarcharType))
    if isinstance(given, T.IntegralType):
        return isinstance(stored, T.NumericType)
    if isinstance(given, T.DecimalType):
        return isinstance(stored, T.IntegralType | T.DecimalType)
    if type(given) in _EXACT_UP_TO:
        return isinstance(stored, T.IntegralType | T.DoubleType)
    return False


def is_promotion(difference: Difference, table: StoredTable) -> bool:
    """Iceberg widens these in place. Delta would need a protocol that many readers lack."""
    stored, given = difference.stored, difference.given
    if table.format != "iceberg":
        return False
    if isinstance(stored, T.DecimalType) and isinstance(given, T.DecimalType):
        return stored.scale == given.scale and stored.precision < given.precision
    return (type(stored), type(given)) in ((T.IntegerType, T.LongType), (T.FloatType, T.DoubleType))


def require_lossless(rows: DataFrame, table: StoredTable, shown: str) -> None:
    """It reads `rows` only if a column's type differs from the table's, and then only those columns."""
    doubted = [
        each
        for each in differences(rows.schema, table.schema)
        if each.stored is not None and not is_promotion(each, table)
    ]
    if not doubted:
        return
    changes = [_changes_inside(column(str(each.path[0])), each.path[1:], each) for each in doubted]
    found = rows.agg(*map(F.bool_or, changes)).collect()[0]
    for difference, would_change in zip(doubted, found, strict=True):
        if would_change:
            raise refusal(difference, shown)


def refusal(difference: Difference, shown: str) -> InputError:
    assert difference.stored is not None
    return InputError(
        f"Column {'.'.join(difference.names)!r} is {difference.given.simpleString()} in this run, and "
        f"{difference.stored.simpleString()} in {shown}, which would change its values. "
        "Change the column's type in the input or in that table, or name a new table."
    )


def _changes_inside(values: Column, path: Path, difference: Difference) -> Column:
    if not path:
        return _changes(values, difference.given, difference.stored)
    step, rest = path[0], path[1:]
    if isinstance(step, str):
        return _changes_inside(values.getField(step), rest, difference)
    items = {Inside.KEY: F.map_keys(values), Inside.VALUE: F.map_values(values)}.get(step, values)
    return F.exists(items, lambda item: _changes_inside(item, rest, difference))


def _changes(values: Column, given: T.DataType, stored: Any) -> Column:
    """True for each value that would not be the same as `stored`."""
    if not is_convertible(given, stored):
        return values.isNotNull()
    if isinstance(stored, T.CharType):
        return F.length(values.cast("string")) != stored.length
    if isinstance(stored, T.VarcharType):
        return F.length(values.cast("string")) > stored.length
    if isinstance(stored, T.StringType) or (type(given), type(stored)) == (T.FloatType, T.DoubleType):
        return F.lit(False)
    if type(given) in _EXACT_UP_TO:  # Spark takes NaN for the largest number.
        lowest, highest = _common_range(given, stored)
        return ~values.cast("double").between(lowest, highest) | (values % 1 != 0)
    # As `given`, since Spark may round two decimals of different types to compare them.
    lowest, highest = (F.lit(str(bound)).cast(given) for bound in _common_range(given, stored))
    scale = getattr(stored, "scale", 0)
    if scale >= getattr(given, "scale", 0):
        return ~values.between(lowest, highest)
    return ~values.between(lowest, highest) | (values % F.lit(Decimal(1).scaleb(-scale)) != 0)


def _common_range(given: T.DataType, stored: T.DataType) -> tuple[Any, Any]:
    """Cut to the digits that `given` has."""
    (lowest, highest), (other_lowest, other_highest) = _range_of(given), _range_of(stored)
    bounds = max(lowest, other_lowest), min(highest, other_highest)
    if not isinstance(given, T.DecimalType):
        return int(bounds[0]), int(bounds[1])
    step, exact = Decimal(1).scaleb(-given.scale), Context(prec=given.precision, rounding=ROUND_DOWN)
    return exact.quantize(bounds[0], step), exact.quantize(bounds[1], step)


def _range_of(kind: Any) -> tuple[Any, Any]:
    if isinstance(kind, T.DecimalType):
        highest = Decimal((0, (9,) * kind.precision, -kind.scale))
        return highest.copy_negate(), highest
    if type(kind) in _EXACT_UP_TO:
        return -_EXACT_UP_TO[type(kind)], _EXACT_UP_TO[type(kind)]
    return -(2 ** (_BITS[type(kind)] - 1)), 2 ** (_BITS[type(kind)] - 1) - 1


def conformed(values: Column, given: T.DataType, stored: T.DataType) -> Column:
    """`values` in the table's type, with the fields of a struct matched by name and not by place."""
    if given == stored or isinstance(given, T.UserDefinedType):
        return values
    if isinstance(given, T.StructType) and isinstance(stored, T.StructType):
        return F.when(values.isNotNull(), F.struct(*conformed_fields(values.getField, given, stored)))
    if isinstance(given, T.ArrayType) and isinstance(stored, T.ArrayType):
        return F.transform(values, lambda item: conformed(item, given.elementType, stored.elementType))
    if isinstance(given, T.MapType) and isinstance(stored, T.MapType):
        keyed = F.transform_keys(values, lambda key, _: conformed(key, given.keyType, stored.keyType))
        return F.transform_values(keyed, lambda _, value: conformed(value, given.valueType, stored.valueType))
    return (values if is_convertible(given, stored) else F.lit(None)).cast(stored)


def conformed_fields(
    values_of: Callable[[str], Column], given: T.StructType, stored: T.StructType
) -> list[Column]:
    fields = []
    for field in stored:
        if own := field_named(given, field.name):
            values = conformed(values_of(own.name), own.dataType, field.dataType)
        else:
            values = F.lit(None).cast(field.dataType)
        fields.append(values.alias(field.name))
    return fields
