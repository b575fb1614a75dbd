import pickle
from collections import Counter
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark.core.stats import votes
from sdcor_spark.core.stats.votes import Votes

ROWS = st.lists(st.tuples(st.integers(1, 6), st.integers(0, 2), st.integers(0, 1)), min_size=1, max_size=40)


@given(st.lists(ROWS, min_size=1, max_size=4))
def test_votes_count_each_combination_as_a_counter_does(batches):
    columns = (np.array(rows, np.uint64).T for rows in batches)
    total = reduce(add, (pickle.loads(pickle.dumps(Votes.of(each[0], each[1:]))) for each in columns))
    (lines,) = total.merged().parts
    found = dict(zip(zip(lines.key, *lines.values, strict=True), lines.rows, strict=True))
    assert found == Counter(row for rows in batches for row in rows)


@pytest.mark.parametrize("most_lines", [votes.MOST_LINES, 100_000])
def test_many_keys_are_counted_share_by_share_as_pandas_counts_them(monkeypatch, most_lines):
    monkeypatch.setattr(votes, "MOST_LINES", most_lines)
    random = np.random.default_rng(0)
    keys = random.choice(random.integers(2**64, size=150_000, dtype=np.uint64), 900_000)
    values = (random.random(len(keys)) < 0.1).astype(np.uint64)
    batches = zip(np.split(keys, 18), np.split(values, 18), strict=True)
    total = reduce(add, (Votes.of(own, cast[None]) for own, cast in batches)).merged()
    (lines,) = total.parts
    found = pd.Series(lines.rows, [lines.key, lines.values[0]]).sort_index()
    expected = pd.Series(values).groupby([keys, values]).size()
    assert found.to_dict() == expected[expected.index.get_level_values(0) <= total.highest_key].to_dict()
    assert min(len(expected), most_lines - 2) <= len(found) <= most_lines
