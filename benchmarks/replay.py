"""A table that gains a period's rows each night, and the monitor's runs on it, with no JVM."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import numpy as np
import pyarrow as pa

from sdcor_spark import GateTripped, monitor
from sdcor_spark.monitoring.measuring.clock import Clock
from sdcor_spark.monitoring.measuring.periods import EVERY, Span
from sdcor_spark.monitoring.state.folder import State
from sdcor_spark.monitoring.tables.sources import ArrowSource


@dataclass
class Replay:
    """`rows` holds the past and the future. `fault`, while it is set, changes each period that lands."""

    rows: pa.Table
    time_col: str
    folder: Path
    every: str = "day"
    fault: Callable[[pa.Table], pa.Table] | None = None
    key: tuple[str, ...] = ()
    # The rows that have landed, by the start of their period. Those before the first night are one part.
    landed: dict[datetime, tuple[str, pa.Table]] = field(default_factory=dict)

    def __post_init__(self):
        self.clock = Clock.of(self.rows.select([self.time_col])[:100], "UTC", EVERY[self.every])

    def between(self, start, stop):
        return self.rows.filter(pa.array(self.clock.places(self.rows, [Span(start, stop)]) == 0))

    def put(self, start, rows):
        """Write a period's rows, in place of any that it had."""
        self.landed[start] = uuid4().hex, rows

    def rewrite(self, change):
        """Write again each part that `change` alters."""
        for start, (_, rows) in list(self.landed.items()):
            changed = change(rows)
            if not changed.equals(rows):
                self.put(start, changed)

    def run(self, until: datetime, **options):
        """The summary, with alerts or without."""
        length = EVERY[self.every].length
        if not self.landed:
            self.put(until - 2 * length, self.between(datetime(1900, 1, 1), until - length))
        while (start := max(self.landed) + length) < until:
            rows = self.between(start, start + length)
            self.put(start, self.fault(rows) if self.fault else rows)
        first = {"time_col": self.time_col, "every": self.every, "key": list(self.key) or None}
        try:
            table = ArrowSource(dict(self.landed.values()))
            return monitor(None, table, self.folder, until=until, **first, **options)
        except GateTripped as gate:
            return gate.summary

    def fork(self, folder: Path, fault=None):
        """Another future for the same state."""
        shutil.copytree(self.folder, folder)
        return replace(self, folder=folder, fault=fault, landed=dict(self.landed))


def without_pages():
    """Within it no monitor writes its page and summary, which are a third of a small table's night."""
    return patch.object(State, "show", lambda state, ledger: None)


def replaced(rows, name, values):
    return rows.set_column(rows.schema.get_field_index(name), name, values)


def nulled(name):
    return lambda rows: replaced(rows, name, pa.nulls(len(rows), rows[name].type))


def scaled(name, factor):
    return lambda rows: replaced(rows, name, pa.array(rows[name].to_numpy() * factor, from_pandas=True))


def without(name, value):
    return lambda rows: rows.filter(pa.array(rows[name].to_pandas() != value))


def faults(yesterday, dated, number, text=None, category=None):
    """For each fault: how it changes a day's rows, and the kind and column of the alert that names it."""

    def again(rows):
        stale = yesterday
        for name in dated:
            stale = replaced(stale, name, rows[name].take(np.zeros(len(stale), int)))
        return stale

    found = {
        "half the rows": (lambda rows: rows.take(np.arange(0, len(rows), 2)), "rows", None),
        "no rows": (lambda rows: rows[:0], "rows", None),
        "every row twice": (lambda rows: pa.concat_tables([rows, rows]), "repeats", None),
        "yesterday again": (again, "again", None),
        "numbers null": (nulled(number), "nulls", number),
        "unit changed": (scaled(number, 1 / 60), "level", number),
        "column added": (lambda rows: rows.append_column("added", rows[number]), "schema", "added"),
        "column dropped": (lambda rows: rows.drop_columns([number]), "schema", number),
        "column retyped": (
            lambda rows: replaced(rows, number, rows[number].cast(pa.string())),
            "schema",
            number,
        ),
    }
    if text:
        found["text null"] = (nulled(text), "nulls", text)
    if category:
        found["category missing"] = (without(*category), "category", category[0])
    return found
