"""The cause at the bottom of a failure, which Spark wraps in several exceptions of its own.

A cause reaches the driver only as a printed stack trace, Java's or Python's. Both have a fixed layout,
and only that layout is relied on here, never the wording of a message.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from pyspark.errors import PySparkException

from sdcor_spark.errors import InputError

SPARK_ERRORS: tuple[type[Exception], ...] = (PySparkException,)
with suppress(ImportError):  # A Connect client need not have Py4J.
    from py4j.protocol import Py4JJavaError

    SPARK_ERRORS += (Py4JJavaError,)

READ_ERRORS: tuple[type[Exception], ...] = (*SPARK_ERRORS, OSError)

_PYTHON_TRACE = "Traceback (most recent call last):\n"


class Cause(NamedTuple):
    kind: str  # The name of the exception's class, without its package.
    message: str  # Its first line.

    def __str__(self) -> str:
        """Without the codes and positions that Spark puts around its sentence."""
        text = self.message.partition("] ")[2] if self.message.startswith("[") else self.message
        return text.partition(" SQLSTATE: ")[0].partition("; line ")[0].rstrip(".;: ") or self.kind


def trace_of(error: BaseException) -> str:
    """The message with its Java stack trace, which each kind of PySpark exception keeps in another place."""
    kept = (getattr(error, name, None) for name in ("_stackTrace", "stackTrace", "_stacktrace"))
    return f"{error}\n{next(filter(None, kept), '')}"


def root_cause(error: BaseException) -> Cause:
    trace = trace_of(error)
    if _PYTHON_TRACE in trace:
        lines = trace.rpartition(_PYTHON_TRACE)[2].splitlines()
        line = next((line for line in lines if line[:1].strip()), "")
    elif "\nCaused by: " in trace:
        line = trace.rpartition("\nCaused by: ")[2]
    elif hasattr(error, "java_exception"):
        line = error.java_exception.toString()
    else:
        line = f"{type(error).__name__}: {str(error).strip()}"
    kind, _, message = line.partition("\n")[0].partition(": ")
    return Cause(kind.rpartition(".")[2], message.strip())


@contextmanager
def input_errors_from_tasks() -> Iterator[None]:
    """Around a Spark action: an InputError in a task comes out as itself, not inside Spark's exception."""
    try:
        yield
    except SPARK_ERRORS as failure:
        if (cause := root_cause(failure)).kind == InputError.__name__:
            raise InputError(cause.message) from None
        raise


@contextmanager
def sql_errors_unlogged() -> Iterator[None]:
    """Around queries that are meant to fail. Spark 4 prints each error with its stack, even a caught one."""
    with ExitStack() as undoing:
        with suppress(ImportError):
            from pyspark.logger import PySparkLogger

            logger, passing_nothing = PySparkLogger.getLogger("SQLQueryContextLogger"), logging.Filter("\0")
            logger.addFilter(passing_nothing)
            undoing.callback(logger.removeFilter, passing_nothing)
        yield
