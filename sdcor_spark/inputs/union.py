"""One table from files whose columns differ in type."""

from collections.abc import Mapping, Sequence
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, DoubleType, FloatType, LongType, NumericType

from sdcor_spark.columns.values import EXACT_IN_A_DOUBLE
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import shown
from sdcor_spark.spark.names import column


def union_of(parts: Mapping[str, DataFrame]) -> DataFrame:
    """`parts` go by one of their files. Numbers widen, and any other clash is refused."""
    frames = dict(parts)
    # Writers give a column with no value whatever type comes to hand, so there it has no say.
    clashing = _clashes(frames)
    for uri, part in parts.items():
        if names := [name for name in part.columns if name.lower() in clashing]:
            counts = part.agg(*(F.count(column(name)).alias(name) for name in names)).collect()[0]
            frames[uri] = part.withColumns({name: F.lit(None) for name in names if not counts[name]})
    for seen in _clashes(frames).values():
        families = {_family(kind): f"{kind.simpleString()} in {shown(uri)}" for uri, _, kind in seen}
        if len(families) > 1:  # Spark would settle it by turning numbers to text.
            raise InputError(
                f"Column {seen[0][1]!r} is {' but '.join(families.values())}. Save it with one type."
            )
        if any(isinstance(kind, DoubleType | FloatType) for *_, kind in seen):
            for uri, name, kind in seen:
                frames[uri] = _as_double(frames[uri], uri, name, kind)
    union = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames.values())
    empty = {field.name: F.lit(None).cast("string") for field in union.schema if _is_void(field.dataType)}
    return union.withColumns(empty) if empty else union


def zones_differ(union: DataFrame, parts: Sequence[DataFrame]) -> bool:
    """Whether the union has put times with no zone into the session's, because other files' have one."""
    naive = {field.name.lower(): field.dataType.simpleString().count("_ntz") for field in union.schema}
    fields = (field for part in parts for field in part.schema)
    return any(field.dataType.simpleString().count("_ntz") > naive[field.name.lower()] for field in fields)


def _clashes(frames: Mapping[str, DataFrame]) -> dict[str, list[tuple[str, str, DataType]]]:
    """For each column of more than one type: a file, the column's name there and its type."""
    seen: dict[str, list[tuple[str, str, DataType]]] = {}
    for uri, part in frames.items():
        for field in part.schema:
            if not _is_void(field.dataType):
                seen.setdefault(field.name.lower(), []).append((uri, field.name, field.dataType))
    return {name: own for name, own in seen.items() if len({kind.simpleString() for *_, kind in own}) > 1}


def _is_void(kind: DataType) -> bool:
    return kind.typeName() == "void"


def _family(kind: DataType) -> str:
    return "number" if isinstance(kind, NumericType) else kind.typeName().removesuffix("_ntz")


def _as_double(part: DataFrame, uri: str, name: str, kind: DataType) -> DataFrame:
    too_long = ~column(name).between(-EXACT_IN_A_DOUBLE, EXACT_IN_A_DOUBLE)
    if kind == LongType() and not part.where(too_long).isEmpty():
        raise InputError(
            f"Column {name!r} of {shown(uri)} holds whole numbers too long for the floating point of the "
            "other files. Save it with one type."
        )
    return part.withColumn(name, column(name).cast("double"))
