"""A monitor's nightly runs over an Arrow table in this process: the real checks, model and state, no JVM."""

import shutil
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa

from sdcor_spark.monitoring.ledger import Ledger
from sdcor_spark.monitoring.periods import EVERY, Clock
from sdcor_spark.monitoring.run import catch_up, due
from sdcor_spark.monitoring.state import State
from sdcor_spark.monitoring.watch import Watch
from sdcor_spark.phases import Phases
from sdcor_spark.table.in_memory import ArrowTable
from sdcor_spark.table.scoring.findings import of_flagged_rows
from sdcor_spark.table.scoring.tally import Tallier


@dataclass
class ArrowSlice:
    table: ArrowTable

    @property
    def schema(self):
        return {each.name: str(each.type) for each in self.table.schema}

    def score(self, model):
        scorer = model.with_reasons().scorer_for(self.table)
        tally = Tallier(scorer.names, None, 0, True)(0, map(scorer, self.table.batches(scorer.columns)))
        return {
            "flagged": tally.flagged,
            "findings": of_flagged_rows(tally, scorer.names.reasons_col, lambda rows: []),
        }

    def finish(self, verdict):
        return False


@dataclass
class Replay:
    """`fault`, while it is set, changes the rows of each period that is read."""

    rows: pa.Table
    time_col: str
    folder: Path
    every: str = "day"
    fault: Callable[[pa.Table], pa.Table] | None = None
    key: tuple[str, ...] = ()

    def __post_init__(self):
        self.clock = Clock.of(self.rows.select([self.time_col])[:100], "UTC", EVERY[self.every])

    def between(self, start, stop):
        return self.rows.filter(pa.array(self.clock.places(self.rows, [start, stop]) == 0))

    @contextmanager
    def opened(self, start, stop, label=None):
        rows = self.between(start, stop)
        yield ArrowSlice(ArrowTable(self.fault(rows) if self.fault else rows))

    def run(self, until: datetime, webhook=None, redo=()):
        state = State(None, str(self.folder))
        choices = {"key": list(self.key)} if self.key else {}
        ledger = state.read() or Ledger("the table", self.clock, EVERY[self.every], [], choices)
        state.claim([])
        watch, starts = Watch(state, ledger, self, Phases()), due(ledger, until, list(redo))
        if not ledger.periods:
            watch.learn_past(starts[0], self.rows.num_columns)
        return catch_up(state, ledger, watch, starts, webhook)

    def fork(self, folder: Path, fault=None):
        """Another future for the same state."""
        shutil.copytree(self.folder, folder)
        return replace(self, folder=folder, fault=fault)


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
