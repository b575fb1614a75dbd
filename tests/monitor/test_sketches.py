from collections import Counter
from datetime import date, datetime
from decimal import Decimal
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import trim_mean

from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.profile import ColumnProfile
from sdcor_spark.core.stats.sketches import Checksum, Distinct, Quantiles


@given(st.integers(0, 99), st.integers(1, 30), st.booleans())
def test_merged_quantiles_give_the_trimmed_mean_however_the_values_are_split(seed, parts, ordered):
    values = np.random.default_rng(seed).lognormal(0, 1, 5_000)
    split = np.array_split(np.sort(values) if ordered else values, parts)
    merged = reduce(add, map(Quantiles.of, [values[:0], *split]))
    assert merged.count == 5_000
    assert len(merged.points) == 256
    assert (merged.total, merged.lowest, merged.highest) == (
        pytest.approx(values.sum()),
        values.min(),
        values.max(),
    )
    assert merged.level_and_spread()[0] == pytest.approx(trim_mean(values, 0.05), rel=0.03)


@given(st.lists(st.lists(st.integers(0, 60), min_size=1), min_size=1), st.integers(1, 80))
def test_merged_samples_and_counts_are_those_of_all_the_values(parts, size):
    arrays, everything = [pa.array(each) for each in parts], [value for each in parts for value in each]
    merged = reduce(add, (Distinct.of(hashed(each), size) for each in arrays))
    lowest = sorted(Counter(hashed(pa.array(everything)).tolist()).items())[:size]
    assert list(zip(merged.hashes.tolist(), merged.counts.tolist(), strict=True)) == lowest
    assert reduce(add, map(ColumnProfile.of, arrays)).values.counts == Counter(map(str, everything))


def test_a_small_sample_tells_the_repeats_and_the_overlap_of_many_values():
    values = np.concatenate([np.arange(100_000), np.arange(20_000)])
    today, yesterday = (
        Distinct.of(hashed(pa.array(each)), 2_048) for each in (values, np.arange(7e4, 3e5, dtype=int))
    )
    assert today.repeated()[0] == pytest.approx((pd.Series(values).value_counts() > 1).mean(), abs=0.03)
    assert today.shared_with(yesterday)[0] == pytest.approx(0.3, abs=0.05)


@given(st.integers(0, 99), st.integers(0, 5_000), st.integers(0, 5_000))
def test_a_checksum_tells_about_how_many_rows_two_sets_do_not_share(seed, lost, gained):
    rows = hashed(pa.array(np.arange(20_000) + 10**6 * seed))
    before, after = rows[:10_000], np.random.default_rng(seed).permutation(rows[lost : 10_000 + gained])
    merged = reduce(add, map(Checksum.of, np.array_split(after, 3)))
    assert Checksum.of(before).rows_apart(merged) == pytest.approx(lost + gained, rel=0.7)


@pytest.mark.parametrize(
    ("one", "other", "kind"),
    [
        (2**62, 2**62 + 1, None),
        (0, -1, pa.int8()),
        (True, False, None),
        (0.0, 0.5, pa.float32()),
        ("", "é", None),
        (b"\xff", b"\xfe", None),
        (Decimal("1.10"), Decimal("1.11"), None),
        (date(2024, 1, 1), date(2024, 1, 2), None),
        (datetime(2024, 1, 1), datetime(2024, 1, 1, 1), None),
        ([1, 2], [2, 1], None),
        ([1, 2], [2, 1], pa.list_(pa.int32(), 2)),
        ({"a": ["x"]}, {"a": ["y"]}, None),
        ([("k", 1)], [("k", 2)], pa.map_(pa.string(), pa.int32())),
    ],
)
def test_values_of_any_type_hash_alike_only_if_they_are_equal(one, other, kind):
    first, second, missing, again = hashed(pa.array([other, one, other, None, one], kind)[1:])
    assert first == again
    assert len({first, second, missing}) == 3
