"""The two ways in which a direct read ends early: Spark must take over, or a file cannot be read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from sdcor_spark.errors import InputError
from sdcor_spark.storage.paths import Address


class NeedsSpark(Exception):
    """PyArrow is not known to do what Spark would. The message is a sentence that says why."""

    @classmethod
    def to_reach(cls, uri: str) -> NeedsSpark:
        return cls(f"PyArrow cannot reach the files on {Address.of(uri).scheme or 'file'}: storage.")


@contextmanager
def blaming(uri: str) -> Iterator[None]:
    """Turn a failure to read into an InputError that names the file."""
    try:
        yield
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        cause = "".join(filter(str.isprintable, str(error).partition("\n")[0])).rstrip(". ")
        # PyArrow gives a bucket's answer no errno.
        refused = getattr(error, "errno", None) or "AWS Error" in cause
        advice = "" if refused else " If the file is cut short or damaged, restore or remove it."
        raise InputError(f"Cannot read {uri} ({cause}).{advice}") from None
