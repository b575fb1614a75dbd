"""Opening users' input: files, folders, globs, tables, DataFrames and Spark's other data sources."""

from sdcor_spark.inputs.base import Input, InputSource
from sdcor_spark.inputs.source import read_input

__all__ = ["Input", "InputSource", "read_input"]
