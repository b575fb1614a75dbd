"""What is too common to flag: fillers and faults in bulk. The sample shows them, and the pass counts them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.checks.bulk import bulk_faults
from sdcor_spark.checks.ranges import fillers_of
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.dates import written
from sdcor_spark.columns.values import Rows, number_text, whole
from sdcor_spark.core.arrays import Ints
from sdcor_spark.table.model import TableModel

# More values than these would make a query that nobody reads.
_MOST_VALUES = 50
FILLERS = ("filler", "open")


@dataclass(frozen=True)
class CommonFault:
    kind: str
    subject: str
    column: str
    text: str
    sampled: Ints  # the sample's rows that have it
    values: pa.Array | None = None  # that those rows have, if they are few

    def rows_in(self, batch: Rows) -> int:
        """0 if it has too many values to be counted by them."""
        if self.values is None:
            return 0
        return pc.is_in(whole(batch, self.column).cast(self.values.type), self.values).true_count


def common_faults(fitted: TableModel, sample: pa.Table, cells: Cells) -> tuple[CommonFault, ...]:
    """`cells` are the `sample`'s."""
    if not (fitted.model.checks and len(cells)):
        return ()
    names, found = fitted.layout.names, list(_fillers(cells))
    for problem, column, rows in bulk_faults(cells, fitted.model.checks):
        name = names[column]
        found.append(CommonFault(problem.kind, name, name, problem.about(name, None), rows))
    return tuple(replace(each, values=_few_values(sample, each)) for each in found)


def _fillers(cells: Cells) -> Iterator[CommonFault]:
    layout = cells.layout
    for column, values in enumerate(cells.matrix.T[: layout.first_category]):
        for value in fillers_of(values):
            rows, name = np.flatnonzero(values == value), layout.names[column]
            spelt = written(value) if layout.is_date(column) else number_text(value)
            if layout.is_date(column) and value > time.time():
                yield CommonFault(
                    "open", name, name, f"{name} is {spelt} in many rows, as an open end is", rows
                )
            else:
                text = f"{name} is exactly {spelt} in many rows, far from its other values"
                yield CommonFault("filler", f"{name}={spelt}", name, text, rows)


def _few_values(sample: pa.Table, fault: CommonFault) -> pa.Array | None:
    if fault.column not in sample.column_names or sample[fault.column].type.num_fields:
        return None
    values = whole(sample, fault.column).take(fault.sampled).unique().drop_null()
    return values if 0 < len(values) <= _MOST_VALUES else None
