import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

from sdcor_spark.table.sampling import _without


@given(st.lists(st.booleans(), min_size=1, max_size=30))
def test_dropping_the_drawn_rows_leaves_each_other_row_once(drawn):
    rows = np.arange(2.0 * len(drawn)).reshape(-1, 2)
    expected = rows[~np.array(drawn)].tolist()
    assert _without(csr_matrix(rows), np.flatnonzero(drawn)).toarray().tolist() == expected
    assert sorted(_without(rows, np.flatnonzero(drawn)).tolist()) == expected
