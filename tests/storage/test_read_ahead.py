import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark.inputs.parquet.footers import as_parquet
from sdcor_spark.storage import read_ahead
from sdcor_spark.storage.read_ahead import ReadAhead

CONTENT = np.random.default_rng(0).bytes(5000)


class Counted(pa.BufferReader):
    def __init__(self, content):
        super().__init__(content)
        self.requests = []

    def read_at(self, size, offset):
        self.requests.append(size)
        return super().read_at(size, offset)


@given(st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 900)), max_size=40))
def test_any_reads_give_the_files_own_bytes(reads):
    with pytest.MonkeyPatch.context() as patch:
        for name, size in {"_GAP": 100, "_LARGEST_REQUEST": 700, "_KEPT_BYTES": 1500}.items():
            patch.setattr(read_ahead, name, size)
        file = pa.PythonFile(ReadAhead(pa.BufferReader(CONTENT)), "r")
        assert [file.read_at(size, at) for at, size in reads] == [
            CONTENT[at : at + size] for at, size in reads
        ]


def requests_for(columns, rows_a_group):
    table = pa.table({f"c{n}": np.random.default_rng(n).random(400_000) for n in range(10)})
    pq.write_table(table, sink := pa.BufferOutputStream(), row_group_size=rows_a_group, use_dictionary=False)
    remote = Counted(content := sink.getvalue())
    parquet = as_parquet(pa.PythonFile(ReadAhead(remote), "r"), len(columns))
    groups = range(parquet.num_row_groups)
    read = pa.concat_tables(parquet.read_row_group(number, columns, use_threads=False) for number in groups)
    assert read.equals(table.select(columns))
    return len(remote.requests), sum(remote.requests) / len(content)


def test_small_row_groups_are_fetched_together_and_once():
    requests, share = requests_for([f"c{n}" for n in range(10)], 5000)
    assert requests < 12
    assert share <= 1


def test_columns_that_are_not_wanted_are_not_fetched():
    assert requests_for(["c2", "c7"], 400_000)[1] < 0.21
