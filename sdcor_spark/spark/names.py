"""Column names as users write them, whatever they hold."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from sdcor_spark.columns.sql_text import backquoted


def column(name: str) -> Column:
    """The top-level column of exactly this name: a dot in it does not mean a struct's field."""
    return F.col(backquoted(name))
