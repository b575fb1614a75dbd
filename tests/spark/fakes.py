"""Small tasks and scorers that stand in for the algorithm."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.table.protocol import DRAWN

REASONS = pa.list_(pa.struct([("column", pa.string()), ("value", pa.float64()), ("category", pa.string())]))
ODD_TEXT = 'a "quoted"\\ inf nan\n名'


class DoublingScorer:
    """Scores twice the value of its first column, and explains the multiples of 500."""

    schema = pa.schema(
        [("score", pa.float64()), ("flag", pa.bool_()), ("cluster", pa.int32()), ("the.reasons", REASONS)]
    )

    batch_rows = 65_536

    def __init__(self, *columns):
        self.columns = columns

    def __call__(self, batch):
        values = batch[self.columns[0]].cast(pa.float64()).to_numpy(zero_copy_only=False)
        flag = values % 500 == 0
        found = [
            [
                {"column": ODD_TEXT, "value": value / 3, "category": None},
                {"column": "b", "value": -math.inf, "category": "c"},
            ]
            for value in values[flag]
        ]
        reasons = pa.array(found, REASONS).take(pa.array(flag.cumsum() - 1, mask=~flag))
        cluster = pa.array(np.ones(len(values), np.int32), mask=np.isnan(values))
        arrays = [pa.array(values * 2, from_pandas=True), pa.array(flag), cluster, reasons]
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)


class EchoScorer:
    """Adds, as text, what it was given."""

    schema = pa.schema([("seen", pa.string())])

    batch_rows = 65_536

    def __init__(self, *columns):
        self.columns = columns

    def __call__(self, batch):
        rows = zip(*(batch[name].to_pylist() for name in self.columns), strict=True)
        return pa.RecordBatch.from_arrays([pa.array([repr(row) for row in rows])], schema=self.schema)


def list_values(partition, batches):
    """The first column's values, less any that are marked as drawn. Results combine by `+`."""
    rest = (
        batch.filter(pc.invert(batch[DRAWN])) if DRAWN in batch.schema.names else batch for batch in batches
    )
    return [value for batch in rest for value in batch.column(0).to_pylist()]
