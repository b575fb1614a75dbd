import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sdcor_spark.spark.direct.scores_file import ScoresFile
from tests.table.shop import orders, sales


def written(rows):
    sink = pa.BufferOutputStream()
    file = ScoresFile(sink, rows.schema, [])
    for batch in rows.to_batches(3_000):
        file.add(batch)
    file.close()
    return sink.getvalue()


TABLES = {
    "numbers": lambda: pa.table({"a": np.random.default_rng(0).normal(size=20_000)}),
    "orders": lambda: pa.Table.from_pandas(orders(20_000)),
    "text": lambda: pa.Table.from_pandas(sales(20_000)),
    "nested": lambda: pa.table({"a.b": [{"tags": ["x", None], "n": 1.5}, None] * 5_000}),
    "empty": lambda: pa.schema({"a": pa.float64(), "b": pa.list_(pa.string())}).empty_table(),
}


@pytest.mark.parametrize("name", TABLES)
def test_the_rows_come_back_from_a_file_of_about_the_default_size(name):
    rows, default = TABLES[name](), pa.BufferOutputStream()
    pq.write_table(rows, default)
    file = written(rows)
    assert pq.read_table(pa.BufferReader(file)).to_pylist() == rows.to_pylist()
    assert file.size <= 1.1 * default.getvalue().size
