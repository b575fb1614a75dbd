"""What every format uses to say what is wrong with an input."""

import re
from importlib import import_module
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame

from sdcor_spark.errors import InputError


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
    return re.sub(r"^file:/+", "/", unquote(uri))
