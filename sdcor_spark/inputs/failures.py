"""Spark's failures on bad input, said in one line.

The exception's class differs between Spark 3.5, 4.x and Connect, so its text is what is matched.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from typing import Any
from urllib.parse import unquote

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from sdcor_spark.errors import InputError
from sdcor_spark.redact import redact

SPARK_ERRORS: tuple[type[Exception], ...] = (PySparkException,)
with suppress(ImportError):  # A Connect client need not have Py4J.
    from py4j.protocol import Py4JJavaError

    SPARK_ERRORS += (Py4JJavaError,)

# Starts the message of an error that a reader raises from inside a query.
MARK = "sdcor input: "

_FILE = r"(?P<file>[a-z][a-z0-9]*:/[^\n]*?)"
_VANISHED = "{file} vanished while it was being read. Run again when nothing is rewriting the input."
_DAMAGED = "{file} is truncated, corrupt or unreadable ({cause}). Restore or remove it."
_MISTYPED = "Column {column} of {file} has another type than the rest of the table. Rewrite that file."
_EXPLANATIONS = (
    (MARK + r"(?P<said>[^\n]*?)(?: SQLSTATE|$)", "{said}"),
    (rf"FILE_NOT_EXIST\] Encountered error while reading file {_FILE}\. ", _VANISHED),
    (rf"FileNotFoundException: (?:File |No such file or directory: ){_FILE}(?: does not exist|$)", _VANISHED),
    (rf"reading file {_FILE}\. Data type mismatches .*? column \[(?P<column>.*?)\]", _MISTYPED),
    (rf"cannot be converted in file {_FILE}\. Column: \[(?P<column>.*?)\]", _MISTYPED),
    (rf"Encountered error while reading file {_FILE}\.(?: |$)", _DAMAGED),
    (rf"Could not read footer for file: (?:\w+\{{path=)?{_FILE}(?:; isDirectory|\. |\.?$)", _DAMAGED),
    (rf"{_FILE} is not a Parquet file", _DAMAGED),
    (rf"Malformed ORC file {_FILE}\. ", _DAMAGED),
)
# Spark blames the file that was open for these too.
_NOT_THE_FILE = re.compile(r"OutOfMemoryError|No space left on device|TaskKilledException")
# ORC's footers, and Spark 3.5 anywhere past a file's first rows, fail without saying which file it is.
_UNNAMED_DAMAGE = re.compile(
    r"(?:EOF|Zip|IO|ParquetDecoding|ParquetRuntime|Checksum|Compression)Exception(?s:.*)FileScanRDD"
    r"|at org\.apache\.orc\.impl\.(?:Reader|RecordReader)"
)
_suspects: ContextVar[tuple[Sequence[str], Callable[[Sequence[str]], None]]] = ContextVar("suspects")


def suspect(uris: Sequence[str], read: Callable[[Sequence[str]], None]) -> None:
    """Note the files last opened, and how to read some through, for a failure that names no file."""
    _suspects.set((uris, read))


@contextmanager
def explain_read_errors() -> Iterator[None]:
    """Turn a failure on a damaged or vanished input file into an InputError; other errors pass."""
    try:
        yield
    except SPARK_ERRORS as error:
        explanation = _explain(text := full_text(error)) or _find_culprit(text)
        if explanation is None:
            raise
        raise InputError(redact(explanation)) from None


def full_text(error: Exception) -> str:
    """The message with its Java causes, which PySpark keeps apart from it."""
    trace = getattr(error, "_stackTrace", None) or getattr(error, "stackTrace", None)
    return f"{error}\n{trace or getattr(error, '_stacktrace', None) or ''}"


def first_line(error: Exception) -> str:
    """What Spark says, without its error class, plan and trace."""
    text = str(error.java_exception.getMessage() if hasattr(error, "java_exception") else error)
    hides_cause = text.startswith(("Job aborted", "[TASK_WRITE_FAILED]"))
    line = _root_cause(full_text(error)) if hides_cause else text.strip().partition("\n")[0]
    return redact(re.sub(r"^\[[A-Z_.\d]+\] |\s*SQLSTATE.*|; line \d+ pos.*", "", line).rstrip(".;: "))


def needed(package: str, format: str) -> Any:
    """A package that one format needs, and that an install without dependencies may lack."""
    try:
        return import_module(package)
    except ImportError:
        raise InputError(f"Reading {format} needs {package}. Run: pip install {package}") from None


def resolved(frame: DataFrame) -> DataFrame:
    """Raise now what Connect would raise only at the first action."""
    frame.select("*").schema  # noqa: B018 - a filter alone would answer with its parent's schema
    return frame


def shown(uri: str) -> str:
    """A file's address from Spark, as its owner would write it."""
    return redact(re.sub(r"^file:/+", "/", unquote(uri)))


def _explain(text: str) -> str | None:
    if _NOT_THE_FILE.search(text):
        return None
    for pattern, sentence in _EXPLANATIONS:
        if match := re.search(pattern, text, re.MULTILINE):
            found = match.groupdict()
            return sentence.format_map(
                found | {"file": shown(found.get("file", "")), "cause": _root_cause(text)}
            )
    return None


def _find_culprit(text: str) -> str | None:
    """Halve the suspects until one is left, and blame it only if it fails alone."""
    noted = _suspects.get(None)
    if noted is None or _NOT_THE_FILE.search(text) or not _UNNAMED_DAMAGE.search(text):
        return None
    uris, read = noted

    def fails(some: Sequence[str]) -> bool:
        try:
            read(some)
        except SPARK_ERRORS as error:
            return bool(_UNNAMED_DAMAGE.search(full_text(error)))
        return False

    while half := len(uris) // 2:
        uris = uris[:half] if fails(uris[:half]) else uris[half:]
    return _DAMAGED.format(file=shown(uris[0]), cause=_root_cause(text)) if fails(uris) else None


def _root_cause(text: str) -> str:
    causes = re.findall(r"(?:Exception|Error): ([^\n]+)", text)
    cause = re.sub(r"^\[[A-Z_.\d]+\] |\S+:/\S+ (?=is )", "", causes[-1]) if causes else "no cause given"
    return cause.partition(". ")[0].strip(". ")[:120]
