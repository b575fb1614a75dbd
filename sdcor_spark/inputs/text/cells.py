"""Spark's side of a text file's cells: how a row carries them, and how one is cleaned for its cast."""

from enum import IntEnum

from pyspark.sql import Column
from pyspark.sql import functions as F

from sdcor_spark.inputs.text.cell_kinds import PADDING, UNIT_REMOVALS
from sdcor_spark.table.text_numbers import MISSING_SPELLINGS

# Beside its cells, a row carries the file that it came from and a `Remark`, or null.
FILE, REMARK = "sdcor_file", "sdcor_remark"


class Remark(IntEnum):
    HEADER = 1
    BROKEN = 2


def unpadded(cell: Column) -> Column:
    return F.btrim(cell, F.lit(PADDING))


def is_missing(cell: Column) -> Column:
    return F.lower(cell).isin(MISSING_SPELLINGS)


def without_unit(cell: Column) -> Column:
    for pattern, replacement in UNIT_REMOVALS:
        cell = F.regexp_replace(cell, pattern, replacement)
    return cell
