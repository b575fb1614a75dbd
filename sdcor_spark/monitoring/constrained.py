"""The key, the rules and the references that an owner has stated, on some of a table's rows."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.nested import items_and_rows
from sdcor_spark.constraints.constraints import Constraints
from sdcor_spark.constraints.key import UniqueKey
from sdcor_spark.constraints.options import Constraining
from sdcor_spark.core.row_hashes import together
from sdcor_spark.core.sums import Counts
from sdcor_spark.errors import InputError
from sdcor_spark.monitoring.measuring.reducers import BatchReducer
from sdcor_spark.monitoring.state.folder import StateError
from sdcor_spark.monitoring.tables.sources import WritableArrowTable, WritableTable
from sdcor_spark.settings import listed_names
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.table.protocol import BREACHES
from sdcor_spark.table.scoring.breaches import BREACH_KINDS, DUPLICATE, ORPHAN, RULE, Breach
from sdcor_spark.table.scoring.ignoring import Ignored
from sdcor_spark.table.scoring.reasons_column import lists_by_row
from sdcor_spark.table.scoring.scorer import OutputColumns


class Unchecked(Exception):
    """Its message says why the constraints cannot be checked, though the rows can be read."""


@dataclass(frozen=True)
class Marked:
    """Rows with the further column BREACHES, if there is any constraint."""

    table: WritableTable
    breaches: tuple[Breach, ...] = ()
    ignored: Ignored = field(default_factory=Ignored)
    locations: tuple[str, ...] = ()  # of the tables that they refer to


def count_breaches(constraints: int, batch: pa.RecordBatch, start: datetime) -> Counts:
    numbers = batch[BREACHES].flatten().to_numpy().astype(int)
    return Counts(np.bincount(numbers, minlength=constraints).astype(float))


def in_force(stated: Constraining) -> Constraining:
    """Without those that are ignored, which then need not fit the table: their columns may be gone."""
    ignore = {name.lower(): name for name in stated.ignore or ()}

    def holds(kind: str, *subjects: str) -> bool:
        return ignore.pop(f"{kind}:{'+'.join(subjects)}".lower(), None) is None

    key = stated.key if stated.key and holds(DUPLICATE, *stated.key) else None
    rules = {name: each for name, each in (stated.rules or {}).items() if holds(RULE, name)}
    references = {
        name: each for name, each in (stated.references or {}).items() if holds(ORPHAN, *listed_names(name))
    }
    return Constraining(key, rules, references, list(ignore.values()))


def require_fit(stated: Constraining, table: WritableTable) -> None:
    """Refuses what does not fit this table. It reads no row."""
    if isinstance(table, SparkTable):
        Constraints.of(stated, table)
    else:
        Ignored.of(stated.ignore or (), table.schema, _arrow_breaches(stated, table))


@contextmanager
def marked(stated: Constraining, table: WritableTable) -> Iterator[Marked]:
    """A column that was ignored may have been dropped since, so those ids are not looked up again."""
    ignored = Ignored.of_any(stated.ignore or ())
    if not isinstance(table, SparkTable):
        with _unless_unchecked():
            breaches = _arrow_breaches(stated, table)
        yield Marked(_with_duplicates(table, breaches[0]) if breaches else table, breaches, ignored)
        return
    with _unless_unchecked():
        constraints = Constraints.of(replace(stated, ignore=None), table)
    with _unless_unchecked() if constraints.members else nullcontext(), constraints.explaining():
        yield Marked(constraints.marked_table(), constraints.breaches, ignored, tuple(constraints.locations))
        constraints.require_unchanged()


def for_the_models_flags(names: OutputColumns, reducer: BatchReducer, batch: pa.RecordBatch) -> object:
    """`reducer` sees no row as flagged for its breaches alone, since those have alerts of their own."""
    reasons, rows = items_and_rows(batch[names.reasons_col])
    is_breach = pc.is_in(reasons.field("kind"), pa.array(BREACH_KINDS)).to_numpy(zero_copy_only=False)
    flags = batch[names.prediction_col].fill_null(False).to_numpy(zero_copy_only=False).copy()
    flags[np.setdiff1d(rows[is_breach], rows[~is_breach])] = False
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    return reducer(pa.RecordBatch.from_pydict(columns | {names.prediction_col: pa.array(flags)}))


@contextmanager
def _unless_unchecked() -> Iterator[None]:
    try:
        yield
    except StateError:
        raise
    except InputError as error:
        raise Unchecked(str(error)) from None


def _arrow_breaches(stated: Constraining, table: WritableTable) -> tuple[Breach, ...]:
    if stated.rules or stated.references:
        raise InputError(
            "Spark checks rules and references, so they need a DataFrame and not an Arrow table."
        )
    return (UniqueKey.named(stated.key, table.schema).breach,) if stated.key else ()


def _with_duplicates(table: WritableTable, key: Breach) -> WritableTable:
    """As `UniqueKey` marks them in Spark."""
    assert isinstance(table, WritableArrowTable)
    batches = list(table.batches(key.columns))
    if not batches:
        return table.with_column(BREACHES, pa.array([], pa.list_(pa.int32())))
    hashes = np.concatenate([together(map(hashed, each.columns), each.num_rows) for each in batches])
    is_missing = np.concatenate(
        [np.all([part.is_null() for part in each.columns], axis=0) for each in batches]
    )
    doubled = np.flatnonzero(pd.Index(hashes).duplicated(keep=False) & ~is_missing)
    numbers = pa.array(np.zeros(len(doubled), np.int32))
    return table.with_column(BREACHES, lists_by_row(numbers, doubled, len(hashes)))
