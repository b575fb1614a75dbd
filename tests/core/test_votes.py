import pickle
from collections import Counter
from functools import reduce
from operator import add

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark.core.stats.votes import Votes

ROWS = st.lists(st.tuples(st.integers(1, 6), st.integers(0, 2), st.integers(0, 1)), min_size=1, max_size=40)


@given(st.lists(ROWS, min_size=1, max_size=4))
def test_votes_count_each_combination_as_a_counter_does(batches):
    columns = (np.array(rows, np.uint64).T for rows in batches)
    votes = reduce(add, (pickle.loads(pickle.dumps(Votes.of(each[0], each[1:]))) for each in columns))
    (lines,) = votes.merged().parts
    found = dict(zip(zip(lines.key, *lines.values, strict=True), lines.rows, strict=True))
    assert found == Counter(row for rows in batches for row in rows)
