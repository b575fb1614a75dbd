"""Leaving out the files that a condition cannot keep. Spark evaluates it, so it means the same."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import and_, ge, gt, le, lt
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sdcor_spark.inputs.failures import resolved
from sdcor_spark.spark.failures import SPARK_ERRORS
from sdcor_spark.spark.shipping import is_connect

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--|/\*|[()\[\]]|[\w.]+""")
_PLACE = "sdcor_place"
# Where no column has one of these names, Spark takes it for a function. Two columns make it an error.
_FUNCTIONS_OR_COLUMNS = ("user", "current_user", "session_user")
# Not floats: Spark puts NaN above every number, and a file's statistics leave it out.
_ORDERED = (
    T.ByteType(),
    T.ShortType(),
    T.IntegerType(),
    T.LongType(),
    T.StringType(),
    T.DateType(),
    T.TimestampType(),
    T.TimestampNTZType(),
)
_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge}
_SIGNS = {
    "LessThan": ["<"],
    "LessThanOrEqual": ["<="],
    "GreaterThan": [">"],
    "GreaterThanOrEqual": [">="],
    "EqualTo": [">=", "<="],
    "In": [">=", "<="],
}


def kept_partitions(
    spark: SparkSession, keys: T.StructType, partitions: Sequence[Mapping[str, str | None]], where: str
) -> tuple[set[int], bool]:
    """The places of the partitions that may have rows that `where` keeps, and whether it keeps them whole."""
    names, parts = [name.lower() for name in keys.names], conjuncts(where)
    on_keys = [part for part in parts if any(name in part.lower() for name in names)]
    if on_keys:
        texts = json.dumps([[partition.get(name) for name in keys.names] for partition in partitions])
        rows = spark.range(0, 1, 1, 1).select(F.posexplode(F.from_json(F.lit(texts), "array<array<string>>")))
        values = [F.col("col")[number].cast(key.dataType).alias(key.name) for number, key in enumerate(keys)]
        unknown = [F.lit(None).alias(name) for name in _FUNCTIONS_OR_COLUMNS if name not in names]
        rows = rows.select(F.col("pos").alias(_PLACE), *values, *unknown, *unknown)
        on_keys = [part for part in on_keys if _can_judge(rows, part)]
        with suppress(*SPARK_ERRORS):
            if on_keys:
                return set(_places(rows, on_keys).collect()[0][0]), len(on_keys) == len(parts)
    return set(range(len(partitions))), False


def conjuncts(where: str) -> list[str]:
    """Conditions that must all hold for `where` to. It stays whole unless its ANDs plainly join it all."""
    cuts, depth, in_between = [0], 0, False
    for token in _TOKEN.finditer(where):
        word = token[0].upper()
        depth += (word in ("(", "[")) - (word in (")", "]"))
        if word in ("--", "/*") or (not depth and word in ("OR", "CASE")) or "\\" in word:
            return [where]
        if not depth and word == "AND" and not in_between:
            cuts += token.span()
        if not depth and word in ("AND", "BETWEEN"):
            in_between = word == "BETWEEN"
    cuts.append(len(where))
    return [where[start:stop] for start, stop in zip(cuts[::2], cuts[1::2], strict=True)]


def _places(rows: DataFrame, conditions: Sequence[str]) -> DataFrame:
    # An aggregate refuses a random condition, which must be drawn for each row.
    return rows.agg(F.collect_list(F.when(reduce(and_, map(F.expr, conditions)), F.col(_PLACE))))


def _can_judge(rows: DataFrame, condition: str) -> bool:
    try:
        resolved(_places(rows, [condition]))
    except SPARK_ERRORS:
        return False
    return True


def names_in(where: str) -> set[str]:
    """At least the top-level columns that a condition names."""
    words = (token[0] for token in _TOKEN.finditer(where))
    return {name for word in words for name in ([word.strip("`")] if word[0] == "`" else word.split("."))}


class Bound(NamedTuple):
    """Every row that a condition keeps has `column sign value`. Dates count days, times microseconds."""

    column: str
    sign: str
    value: int | str

    def admits(self, low: Any, high: Any) -> bool:
        """Whether it may keep a value between these two. None is unknown."""
        nearest = high if ">" in self.sign else low
        return nearest is None or _COMPARISONS[self.sign](nearest, self.value)


def bounds_of(spark: SparkSession, schema: T.StructType, where: str) -> list[Bound]:
    """What files may be skipped by. Spark Connect shows no plan, so there it is nothing."""
    if is_connect(spark):
        return []
    kinds = {field.name: field.dataType for field in schema if field.dataType in _ORDERED}
    empty, found = spark.createDataFrame([], schema), list[Bound]()
    for part in conjuncts(where):
        with suppress(*SPARK_ERRORS):  # It may name a column that `schema` lacks.
            # By now Spark has worked out every constant, in its column's type and the session's time zone.
            plan = empty.where(part)._jdf.queryExecution().optimizedPlan()
            found += _bounds(plan.condition(), kinds) if plan.nodeName() == "Filter" else ()
    return found


def _bounds(condition: Any, kinds: Mapping[str, T.DataType]) -> Iterator[Bound]:
    node, children = condition.nodeName(), condition.children()
    parts = [children.apply(number) for number in range(children.size())]
    if node == "And":
        for part in parts:
            yield from _bounds(part, kinds)
    if node not in _SIGNS:
        return
    signs = _SIGNS[node]
    if parts[0].nodeName() == "Literal" and node != "In":
        parts, signs = parts[::-1], [sign.translate(str.maketrans("<>", "><")) for sign in signs]
    column, *literals = parts
    if column.nodeName() != "AttributeReference" or column.name() not in kinds:
        return
    kind = kinds[column.name()]
    if all(each.nodeName() == "Literal" and each.value() is not None for each in literals):
        stored = [each.value().toString() if kind == T.StringType() else each.value() for each in literals]
        for sign in signs:
            yield Bound(column.name(), sign, min(stored) if ">" in sign else max(stored))
