"""The periods as a calendar, whose cells are large enough for a finger."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from sdcor_spark.report.monitor.cards import PeriodLine

# By the length of a period: what a sheet is called, what a cell says, and how many cells make a row.
_LAYOUTS = {
    "hour": ("%a %Y-%m-%d", "%H", 6),
    "day": ("%B %Y", "%d", 7),
    "week": ("%B %Y", "%d", 5),
    "run": ("%B %Y", "%d", 7),
}


class Cell(NamedTuple):
    line: PeriodLine
    text: str
    column: int | None  # from 1. None for the next that is free.


class Sheet(NamedTuple):
    title: str
    columns: int
    cells: list[Cell]


def sheets(lines: Sequence[PeriodLine], every: str) -> list[Sheet]:
    """A sheet that holds nothing but the sound past is left out."""
    title, text, columns = _LAYOUTS[every]

    def cell(line: PeriodLine) -> Cell:
        start = datetime.fromisoformat(line.label)
        column = {"day": start.isoweekday(), "hour": start.hour % columns + 1}.get(every)
        return Cell(line, start.strftime(text), column)

    by_sheet = groupby(lines, lambda line: datetime.fromisoformat(line.label).strftime(title))
    found = [Sheet(name, columns, list(map(cell, own))) for name, own in by_sheet]
    return [sheet for sheet in found if any(each.line.status != "past" for each in sheet.cells)]
