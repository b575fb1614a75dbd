import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.profile import Profile
from sdcor_spark.model.reducers import unsampled

ROWS = st.lists(
    st.tuples(
        st.sampled_from([None, np.nan, -1.0, 0.0, 2.5]), st.sampled_from([None, "paid", "PAID ", "open"])
    ),
    min_size=1,
)


@given(ROWS, st.integers(0, 50))
def test_the_profiles_of_parts_add_up_to_what_pandas_counts(rows, cut):
    numbers, texts = zip(*rows, strict=True)
    table = pa.table({"number": pa.array(numbers, pa.float64()), "text": pa.array(texts, pa.string())})
    cut = min(cut, len(rows))
    number, text = (Profile.of(table[:cut]) + Profile.of(table[cut:])).columns
    frame = table.to_pandas()
    assert (number.missing, number.negatives) == (frame.number.isna().sum(), (frame.number < 0).sum())
    assert number.numbers.points.tolist() == sorted(frame.number.dropna())
    counts = {key: rows for key, (_, rows) in text.values.categories.items()}
    assert counts == pd.Series(texts, dtype="string").str.lower().str.strip().value_counts().to_dict()


@given(st.lists(st.none() | st.text("ab\0é", max_size=20)), st.integers(0, 5))
def test_texts_have_equal_hashes_exactly_when_they_are_equal(texts, start):
    hashes = hashed(pa.array(texts, pa.string())[min(start, len(texts)) :]).tolist()
    assert len(set(hashes)) == len(set(texts[start:]))
    assert hashes == [hashed(pa.array([each], pa.string()))[0] for each in texts[start:]]


def test_texts_of_any_length_hash_as_saved_models_have_them():
    texts = pa.array([(20 * "Straße 12 ")[:size] for size in range(200)])
    assert hashed(texts).sum() == np.uint64(0x2B7F58AA43D21E3D)
    mostly_short = np.append(np.arange(200), np.arange(2_000) % 12)
    assert hashed(texts.take(mostly_short)).tolist() == hashed(texts)[mostly_short].tolist()


def test_a_million_similar_texts_have_different_hashes():
    texts = pa.array(np.arange(10**14, 10**14 + 10**6)).cast(pa.string())
    assert len(np.unique(hashed(texts))) == len(texts)


@given(st.lists(st.booleans()))
def test_a_digest_meets_each_row_outside_the_sample_once(sampled):
    assert sorted(unsampled(np.array(sampled, bool))) == [row for row, each in enumerate(sampled) if not each]
