"""Opening users' input: files, folders, globs, catalog tables and Spark's other data sources."""

from sdcor_spark.inputs.failures import explain_read_errors
from sdcor_spark.inputs.source import Input, read_input

__all__ = ["Input", "explain_read_errors", "read_input"]
