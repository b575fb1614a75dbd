"""What opening an input gives, whatever its format."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, NoReturn

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.changes import FileGuard
from sdcor_spark.inputs.data_files import FileVersion
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.spark.readers import Pieces

_TRIED_ROWS = 100

InputSource = str | os.PathLike[str] | DataFrame
# (the input's frame, the condition that has filtered it) -> the same rows as pieces. It may raise NeedsSpark.
FindPieces = Callable[[DataFrame, str | None], Pieces]

# None where the rows are not simply those of some files, as with a view, a row filter or a database.
ListFiles = Callable[[], list[FileVersion] | None]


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
    # Where each query on Spark Connect may find other rows: what changes in `frame` if they do.
    fingerprint: Callable[[DataFrame], object] | None = None
    # At least the files that have rows which the condition keeps.
    files: ListFiles = field(default=lambda: None)
    # Whether Spark alone would refuse its files, as it does those with nanoseconds.
    is_converted: bool = False

    def filtered(self, where: str | None, skips_files: bool = False) -> "Input":
        """`skips_files` is for a table that finds a condition's rows sooner than its first ones."""
        if not where:
            return self
        first = self.frame.limit(_TRIED_ROWS)
        try:
            # In ANSI mode, comparing text with a number fails only once there are rows.
            (self.frame if skips_files else first).where(where).select(F.lit(1)).take(_TRIED_ROWS)
        except SPARK_ERRORS as error:
            if skips_files:  # Only the first rows tell the condition's fault from a file's.
                return self.filtered(where)
            # Otherwise it is the fault of a file, which the condition may well leave out.
            if isinstance(error, AnalysisException | ParseException) or _is_readable(first):
                raise InputError(f"--where {where!r} does not fit this input: {root_cause(error)}.") from None
        return replace(self, frame=self.frame.where(where), where=where, rows=None)


class FoundInput(NamedTuple):
    """An input whose files can be listed before any of them is opened."""

    open: Callable[[], Input]
    files: ListFiles

    @classmethod
    def of(cls, opened: Input) -> "FoundInput":
        return cls(lambda: opened, opened.files)


def _is_readable(frame: DataFrame) -> bool:
    try:
        frame.write.format("noop").mode("overwrite").save()
    except SPARK_ERRORS:
        return False
    return True
