"""Repeated text stays in Parquet's dictionaries while it is learnt and scored, and that changes no result."""

from operator import add

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark import scan
from sdcor_spark.columns.batches import BATCH_BYTES, LONGEST_TEXT, resized
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import texts
from sdcor_spark.inputs.dataframes import table_for
from sdcor_spark.table.protocol import Draw

ROWS = 60_000  # more than a sample, so that the pass reads them


def sales():
    random = np.random.default_rng(0)
    days = pd.date_range("2025-01-01", periods=300).strftime("%d/%m/%Y")
    table = pd.DataFrame(
        {
            "order": [f"ORD-{number:07}" for number in range(ROWS)],
            "amount": random.normal(50, 5, ROWS),
            "fee": random.choice([f"${number}.50" for number in range(40)], ROWS),
            "channel": random.choice(["online", "counter", "telephone", None], ROWS),
            "sku": random.choice([f"P{number:05}" for number in range(2_000)], ROWS),
            "sold": random.choice(days, ROWS),
            "shop": random.choice(["north", "south"], ROWS),
        }
    )
    faults = {"fee": "free", "channel": "telephnoe", "sku": None, "sold": "31/02/2025"}
    for row, (column, value) in enumerate(faults.items()):
        table.loc[row, column] = value
    return pa.table(table)


def test_only_text_that_is_stored_as_few_codes_comes_as_a_dictionary_and_only_to_learn(spark, tmp_path):
    def coded(partition, batches):
        return [each.name for each in next(batches).schema if pa.types.is_dictionary(each.type)]

    pq.write_table(sales(), tmp_path / "in.parquet")
    table, names = table_for(spark.read.parquet(str(tmp_path))), ["order", "amount", "sku"]
    assert list(table.reduce(names, coded, add, Draw(0.1, 0))) == [["sku"]]
    assert list(table.reduce(names, coded, add)) == [[]]


@pytest.mark.parametrize("group_by", [[], ["shop"]])
def test_a_scan_gives_the_same_however_the_files_store_their_text(spark, tmp_path, group_by):
    table, results = sales(), []
    for name, ways in {"plain": (False, False), "coded": (True, True), "mixed": (True, False)}.items():
        (tmp_path / name).mkdir()
        for part, way in enumerate(ways):
            rows = table.slice(part * ROWS // 2, ROWS // 2)
            pq.write_table(rows, tmp_path / name / f"{part}.parquet", use_dictionary=way)
        scan(spark, tmp_path / name, tmp_path / f"{name}-out", group_by=group_by)
        results.append(pq.read_table(tmp_path / f"{name}-out" / "scores"))
    assert results[0]["is_outlier"][:4].to_pylist() == [True] * 4
    assert results[0].select(table.column_names).to_pydict() == table.to_pydict()
    assert results[0].equals(results[1])
    assert results[0].equals(results[2])


LONG = b"x" * LONGEST_TEXT
VALUES = [b"a", b"", b"\xff", b"\xfe", LONG + b"1", LONG + b"2", b"of a deleted row"]


@given(st.lists(st.none() | st.integers(0, len(VALUES) - 2), max_size=12))
def test_a_dictionary_gives_the_distinct_texts_of_its_rows_and_no_others(places):
    stored = pa.DictionaryArray.from_arrays(pa.array(places, pa.int32()), pa.array(VALUES).view(pa.string()))
    found, wanted = CodedText.of_column(stored), texts(stored.dictionary_decode()).to_pylist()
    assert found.texts().to_pylist() == wanted
    assert sorted(found.distinct.to_pylist()) == sorted(set(wanted) - {None})


def test_a_dictionarys_long_text_counts_at_its_full_size_when_batches_are_joined():
    documents = pa.DictionaryArray.from_arrays(pa.array([0] * 20, pa.int32()), ["x" * (1 << 20)])
    batches = list(resized([pa.RecordBatch.from_arrays([documents], ["body"])] * 10))
    assert sum(map(len, batches)) == 200
    assert max(map(len, batches)) << 20 <= BATCH_BYTES
