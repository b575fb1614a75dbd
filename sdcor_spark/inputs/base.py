"""What opening an input gives, whatever its format."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.changes import FileGuard
from sdcor_spark.spark.direct.files import NeedsSpark
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.spark.readers import Pieces

_TRIED_ROWS = 100

InputSource = str | os.PathLike[str] | DataFrame
# (the input's frame, the condition that has filtered it) -> the same rows as pieces. It may raise NeedsSpark.
FindPieces = Callable[[DataFrame, str | None], Pieces]


def only_spark(reason: str) -> FindPieces:
    def refuse(frame: DataFrame, where: str | None) -> NoReturn:
        raise NeedsSpark(reason)

    return refuse


@dataclass(frozen=True)
class Input:
    frame: DataFrame
    format: str
    pieces: FindPieces = field(default=only_spark("Only Spark reads this kind of input."))
    # The condition on `frame`, unless the choice of files has settled it.
    where: str | None = None
    partition_keys: Sequence[str] = ()
    # The paths or URIs that hold the input.
    locations: tuple[str, ...] = ()
    # The label column, where the format itself names one.
    label: str | None = None
    # Where opening has already counted them.
    rows: int | None = None
    # The Delta version or Iceberg snapshot that every pass reads.
    version: int | None = None
    guard: FileGuard = field(default_factory=FileGuard)

    def filtered(self, where: str | None) -> "Input":
        if not where:
            return self
        first = self.frame.limit(_TRIED_ROWS)
        try:
            # In ANSI mode, comparing text with a number fails only once there are rows.
            first.where(where).count()
        except SPARK_ERRORS as error:
            # Otherwise it is the fault of a file, which the condition may well leave out.
            if isinstance(error, AnalysisException | ParseException) or _is_readable(first):
                raise InputError(f"--where {where!r} does not fit this input: {root_cause(error)}.") from None
        return replace(self, frame=self.frame.where(where), where=where, rows=None)


def _is_readable(frame: DataFrame) -> bool:
    try:
        frame.write.format("noop").mode("overwrite").save()
    except SPARK_ERRORS:
        return False
    return True
