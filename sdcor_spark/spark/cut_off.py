"""A Python worker ends in silence when Spark has read enough of its rows, as a program does before `| head`.

A `limit` or `isEmpty` over rows that Python makes closes the worker's socket. PySpark 4's daemon then flushes
that socket once more, and prints the failure as a stack trace, though the query has succeeded.
"""

import sys
import traceback


def end_quietly_when_cut_off() -> None:
    """Call it once in a worker. All else that the worker prints still shows."""
    write = sys.stderr.write

    def write_unless_cut_off(text: str) -> int:
        return len(text) if _is_cut_off(sys.exception()) else write(text)

    sys.stderr.write = write_unless_cut_off  # type: ignore[method-assign]


def _is_cut_off(error: BaseException | None) -> bool:
    if not isinstance(error, ConnectionError):
        return False
    innermost = traceback.extract_tb(error.__traceback__)[-1]
    return innermost.filename.endswith("pyspark/daemon.py")
