"""Which columns are features: first by the schema, then by a sample of their values."""

from collections.abc import Mapping, Sequence
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.spark.fields import reached
from sdcor_spark.table import unfit_columns as unfit
from sdcor_spark.table.features import (
    Categorical,
    Features,
    Numeric,
    floats,
    folded,
    lengths,
    parsed,
    texts,
    whole,
)

_PROBE_ROWS = 200


class Kind(Enum):
    NUMBER = "a number"
    VECTOR = "a vector or an array of numbers"
    TEXT = "text"


def kind_of(spark_type: T.DataType) -> Kind | None:
    if isinstance(spark_type, T.NumericType | T.BooleanType):
        return Kind.NUMBER
    if isinstance(spark_type, T.StringType | T.VarcharType | T.CharType):
        return Kind.TEXT
    if isinstance(spark_type, T.ArrayType):
        return Kind.VECTOR if kind_of(spark_type.elementType) is Kind.NUMBER else None
    return Kind.VECTOR if spark_type.simpleString() == "vector" else None


def resolved(names: Sequence[str], schema: T.StructType, role: str) -> list[str]:
    """The table's own spelling of each name. As in Spark, letter case does not matter."""
    names = list(map(str, names))  # pandas numbers its unnamed columns
    spellings: dict[str, list[str]] = {}
    for name in schema.names:
        spellings.setdefault(name.lower(), []).append(name)
    for name in names:
        if name.lower() not in spellings:
            for inner in (each for each in schema.names if each.lower().startswith(f"{name.lower()}.")):
                raise InputError(f"Column {name!r} is a struct; name its fields, such as {inner!r}.")
            raise InputError(f"The table has no column {name!r} {role}.{did_you_mean(name, schema.names)}")
        if len(spellings[name.lower()]) > 1:
            raise InputError(f"The table has more than one column named {name!r}; rename one of them.")
    return list(dict.fromkeys(spellings[name.lower()][0] for name in names))


def candidates(
    schema: T.StructType, named: Sequence[str] | None, reserved: Mapping[str, str]
) -> tuple[list[T.StructField], dict[str, str]]:
    """The columns that may be features, and why each other one may not. `reserved` gives more reasons."""
    kept, left_out = [], {}
    for name in resolved(schema.names if named is None else named, schema, "to use as a feature"):
        field = schema[name]
        why = reserved.get(name) or _unfit_type(field.dataType)
        if why and named is not None:
            raise InputError(f"Column {name!r} is {why}, so it cannot be a feature; leave it out.")
        if why := why or (unfit.unfit_name(name) if named is None else None):
            left_out[name] = why
        else:
            kept.append(field)
    return kept, left_out


def typical_lengths(df: DataFrame, fields: Sequence[T.StructField]) -> dict[str, float]:
    """Of the texts, arrays and vectors in the first rows, to know what a sample would weigh."""
    sized = [field for field in fields if kind_of(field.dataType) is not Kind.NUMBER]
    if not sized:
        return {}

    def length(field: T.StructField, values: F.Column) -> F.Column:
        if kind_of(field.dataType) is Kind.TEXT:
            return F.length(values)
        if isinstance(field.dataType, T.ArrayType):
            return F.size(values)
        return F.coalesce(F.unwrap_udt(values)["size"], F.size(F.unwrap_udt(values)["values"]))

    columns = reached(df.schema, [field.name for field in sized])
    rows = df.select(list(map(length, sized, columns))).limit(_PROBE_ROWS).collect()
    known = ([size for size in sizes if size and size > 0] for sizes in zip(*rows, strict=True))
    return {field.name: float(np.median(sizes)) for field, sizes in zip(sized, known, strict=False) if sizes}


def layout_of(
    fields: Sequence[T.StructField], sample: pa.Table, table_rows: int, named: bool
) -> tuple[Features, dict[str, str]]:
    """The features, and why each other candidate is none. Columns that the user named all stay."""
    numeric, categorical, left_out = [], [], {}
    untyped = all(kind_of(field.dataType) is Kind.TEXT for field in fields)
    for field in fields:
        name, kind, values = field.name, kind_of(field.dataType), whole(sample, field.name)
        integers = _is_whole(field.dataType)
        if kind is Kind.TEXT and unfit.spells_numbers(name, values, whole_too=untyped):
            kind, values = Kind.NUMBER, parsed(values, name)
            integers = not unfit.has_fractions(floats(values))
        if kind is Kind.NUMBER:
            numbers = floats(values)
            why = unfit.unfit_numbers(name, numbers, table_rows, integers)
            if not named and field.dataType != T.BooleanType() and unfit.are_categories(name, numbers):
                kind = Kind.TEXT
        elif kind is Kind.TEXT:
            why = unfit.unfit_text(name, values.cast(pa.string()))
        else:
            widths = np.trim_zeros(np.unique(lengths(values)))
            why = (
                unfit.EMPTY if not len(widths) else "arrays of differing lengths" if len(widths) > 1 else None
            )
        if why and not named:
            left_out[name] = why
        elif why == unfit.EMPTY:
            raise InputError(f"Column {name!r} has no values in {len(values):,} sampled rows; leave it out.")
        elif why == unfit.NUMBERS_AS_TEXT:
            raise InputError(f"Column {name!r} is {why}.")
        elif kind is Kind.NUMBER:
            numeric.append(Numeric(name))
        elif kind is Kind.TEXT:
            categorical.append(_categorical(name, values))
        else:
            width, lenient = int(widths[-1]), not named and isinstance(field.dataType, T.ArrayType)
            numeric.append(Numeric(name, width, _slots(field, width), lenient))
    return Features(tuple(numeric), tuple(categorical)), left_out


def with_new_levels(known: Categorical, values: pa.Array, fewest_rows: int = 1) -> Categorical:
    """New categories go last, commonest first, so that the codes of the known ones stand."""
    counts = pc.value_counts(texts(values, known.column).drop_null()).to_pylist()
    counts.sort(key=lambda each: (-each["counts"], each["values"]))
    found = [each["values"] for each in counts if each["counts"] >= fewest_rows]
    seen, levels = set(folded(known.by_code).to_pylist()), list(known.levels)
    for level, key in zip(found, folded(pa.array(found, pa.string())).to_pylist(), strict=True):
        if key not in seen:
            seen.add(key)
            levels.append(level)
    return Categorical(known.column, tuple(levels[: unfit.MAX_CATEGORIES]))


def _categorical(name: str, values: pa.Array) -> Categorical:
    if (count := len(folded(texts(values, name)).drop_null().unique())) > unfit.MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has at least {count:,} categories, and the limit is {unfit.MAX_CATEGORIES:,}; "
            "leave it out, or make it coarser."
        )
    return with_new_levels(Categorical(name, ()), values)


def _is_whole(spark_type: T.DataType) -> bool:
    return isinstance(spark_type, T.IntegralType) or getattr(spark_type, "scale", None) == 0


def _unfit_type(spark_type: T.DataType) -> str | None:
    if kind_of(spark_type):
        return None
    if isinstance(spark_type, T.DateType | T.TimestampType | T.TimestampNTZType):
        return unfit.DATE
    return f"of type {spark_type.typeName()}"


def _slots(field: T.StructField, width: int) -> tuple[str, ...]:
    """The names that VectorAssembler and its kin record, so that reasons speak of the original columns."""
    kinds = field.metadata.get("ml_attr", {}).get("attrs", {})
    names = {each["idx"]: each.get("name") for attributes in kinds.values() for each in attributes}
    slots = tuple(names.get(place) or "" for place in range(width if names else 0))
    return slots if all(slots) else ()
