"""An opened input's rows from Spark's reader, once the direct reader is seen to give the same."""

import pyarrow as pa

from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.direct.refusals import NeedsSpark


def direct_rows(opened):
    reader, pieces = opened.pieces(opened.frame, opened.where)
    assert reader.schema.types == arrow_schema(opened.frame.schema).types
    table = pa.Table.from_batches([batch for _, batch in reader.read(pieces, reader.schema)], reader.schema)
    assert len(table) == sum(piece.rows for piece in pieces)
    return table.to_pylist()


def rows_of(opened):
    with opened.guard.explaining():
        rows = opened.frame.collect()
    assert sorted(map(repr, direct_rows(opened))) == sorted(repr(row.asDict(recursive=True)) for row in rows)
    return list(map(tuple, rows))


def out_of_reach(spark):
    """In place of `StoreAccess`, for a store that only Spark reaches."""
    raise NeedsSpark("PyArrow cannot reach the files.")
