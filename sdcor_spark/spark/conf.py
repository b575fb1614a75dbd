"""Read a session's settings, and change them for a while."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from threading import RLock

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.types import AtomicType, BinaryType, StringType, StructType

from sdcor_spark.columns.batches import rows_per_batch
from sdcor_spark.spark.shipping import is_connect

_BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"
_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_NOT_COUNTED = str(2**31 - 1)
_MOST_ROWS = 32_768
# As many as Spark's own Parquet reader holds at once.
_MOST_ROWS_OF_UNKNOWN_SIZE = 4_096


def batch_limits(crossing: StructType) -> dict[str, str | None]:
    """Size Arrow batches by their rows alone, unless bytes, an array or a vector hide how large a row is.

    Spark 3.5 counts only rows, however wide they are. Later ones add up a batch's bytes after every row,
    which takes as long as the rest of the crossing.
    """
    kinds = [field.dataType for field in crossing]
    is_hidden = any(isinstance(kind, BinaryType) or not isinstance(kind, AtomicType) for kind in kinds)
    is_unknown = is_hidden or any(isinstance(kind, StringType) for kind in kinds)
    rows = rows_per_batch(8 * len(kinds), _MOST_ROWS_OF_UNKNOWN_SIZE if is_unknown else _MOST_ROWS)
    return {_BATCH_ROWS: str(rows), _BATCH_BYTES: None if is_hidden else _NOT_COUNTED}


def setting_of(spark: SparkSession, name: str) -> str | None:
    """None if it is not set, or if the session hides it, as a serverless one does."""
    with suppress(PySparkException):
        return spark.conf.get(name, None)
    return None


def settings_under(spark: SparkSession, *prefixes: str) -> dict[str, str]:
    """The settings whose names start so, as far as the session shows them. It masks secrets."""
    with suppress(PySparkException):
        return {name: value for name, value in spark.sql("SET").collect() if name.startswith(prefixes)}
    return {}


@dataclass
class _Override:
    """One setting of one session, while runs in any number of threads want it changed."""

    own: str | None
    wanted: list[str | None] = field(default_factory=list)

    @property
    def value(self) -> str | None:
        """A number is a limit, so the lowest suits every run."""
        asked = [value for value in self.wanted if value is not None]
        if not asked or len(asked) < len(self.wanted):
            return self.own
        return min(asked, key=int) if all(map(str.isdecimal, asked)) else asked[-1]


_overrides: dict[tuple[object, str], _Override] = {}
# The garbage collector may end a block in a thread that holds the lock.
_lock = RLock()


@contextmanager
def configured(spark: SparkSession, settings: Mapping[str, str | None]) -> Iterator[None]:
    """The session's own values come back when the last such block ends, in whichever thread.

    None holds a setting at the session's own value. A serverless session refuses, and keeps its own.
    """
    # On classic Spark, several Python objects may stand for one session.
    session = id(spark) if is_connect(spark) else spark._jsparkSession.hashCode()
    with ExitStack() as restore:
        for name, value in settings.items():
            with _lock:
                if (session, name) not in _overrides:
                    _overrides[session, name] = _Override(setting_of(spark, name))
                _overrides[session, name].wanted.append(value)
                restore.callback(_withdraw, spark, session, name, value)
                _put(spark, name, _overrides[session, name].value)
        yield


def _withdraw(spark: SparkSession, session: object, name: str, value: str | None) -> None:
    with _lock:
        override = _overrides[session, name]
        override.wanted.remove(value)
        if not override.wanted:
            del _overrides[session, name]
        _put(spark, name, override.value)


def _put(spark: SparkSession, name: str, value: str | None) -> None:
    with suppress(PySparkException):
        if value is None:
            spark.conf.unset(name)
        else:
            spark.conf.set(name, value)
