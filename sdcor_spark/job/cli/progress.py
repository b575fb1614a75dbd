"""Progress on standard error: a line for each phase, and Spark's finished tasks while one lasts."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import SparkSession

from sdcor_spark.job.summary_text import printable
from sdcor_spark.redact import redact
from sdcor_spark.spark.shipping import is_connect

log = logging.getLogger("sdcor_spark")

_CLEAR_LINE = "\r\x1b[K"
_TERMINAL_SECONDS = 1
_LOG_SECONDS = 30


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = redact(printable(record.getMessage()))
        if sys.stderr.isatty():
            return _CLEAR_LINE + text + ("\n" if record.levelno > logging.INFO else "")
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {text}\n"


@contextmanager
def logging_to_stderr(level: int) -> Iterator[None]:
    """On a terminal each line replaces the last; elsewhere they are plain lines with a time."""
    handler = logging.StreamHandler()
    handler.terminator = ""
    handler.setFormatter(_Lines())
    log.addHandler(handler)
    earlier = log.level
    log.setLevel(level)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(earlier)
        if sys.stderr.isatty():
            sys.stderr.write(_CLEAR_LINE)


@contextmanager
def heartbeat(spark: SparkSession) -> Iterator[None]:
    """Repeat the current phase with how far it has come, for as long as the block runs."""
    done, started, phase = threading.Event(), time.monotonic(), "Working"

    def remember(record: logging.LogRecord) -> bool:
        nonlocal phase
        phase = record.getMessage()
        return True

    def beat() -> None:
        while not done.wait(_TERMINAL_SECONDS if sys.stderr.isatty() else _LOG_SECONDS):
            log.info(f"{phase} ({_tasks(spark)}{time.monotonic() - started:.0f} s so far)")

    phases = logging.getLogger("sdcor_spark.phases")
    phases.addFilter(remember)
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        phases.removeFilter(remember)


def _tasks(spark: SparkSession) -> str:
    if is_connect(spark):
        return ""
    tracker = spark.sparkContext.statusTracker()
    stages = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
    total = sum(stage.numTasks for stage in stages)
    return f"{sum(stage.numCompletedTasks for stage in stages):,} of {total:,} tasks, " if total else ""
