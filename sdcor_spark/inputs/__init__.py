"""Opening users' input: files, folders, globs, tables, DataFrames and Spark's other data sources."""

from sdcor_spark.inputs.base import Input, InputSource
from sdcor_spark.inputs.data_files import FileVersion
from sdcor_spark.inputs.source import files_of, read_input

__all__ = ["FileVersion", "Input", "InputSource", "files_of", "read_input"]
