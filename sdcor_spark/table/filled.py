"""Which columns hold values, and which have stopped doing so."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.core.source import MIN_ROWS
from sdcor_spark.table.model import TableModel
from sdcor_spark.table.protocol import Table
from sdcor_spark.table.sampling import Sample

_WAS_FILLED, _ALMOST_NONE = 0.5, 0.05
_SAMPLED_ROWS = 1_000


def filled_shares(rows: pa.Table) -> dict[str, float]:
    """Of the rows that are neither null nor NaN, for each column."""
    gaps = (pc.sum(pc.is_null(each, nan_is_null=True)).as_py() or 0 for each in rows.columns)
    return {name: 1 - count / max(1, len(rows)) for name, count in zip(rows.column_names, gaps, strict=True)}


def gone_null(table: Table, fitted: TableModel, sample: Sample) -> list[str]:
    """The columns that were mostly filled at the fit and are now almost all null, features or not."""
    filled = fitted.filled
    if not filled and fitted.model.reference is not None:  # Format 1 knows only its features.
        filled = dict(
            zip(fitted.layout.names, 1 - np.isnan(fitted.model.reference).mean(axis=0), strict=True)
        )
    if sample.table_rows < MIN_ROWS:
        return []
    spelt = {name.lower(): name for name in table.schema.names}
    names = {
        name: spelt[name.lower()] for name in filled if filled[name] > _WAS_FILLED and name.lower() in spelt
    }
    now = filled_shares(sample.rows)
    if others := [name for name in names.values() if name not in now]:
        now |= filled_shares(Sample.of(table, others, sample.table_rows, _SAMPLED_ROWS, 0).rows)
    return [name for name, here in names.items() if now[here] < _ALMOST_NONE]
