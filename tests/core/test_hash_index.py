import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sdcor_spark.core.hash_index import HashIndex

# Small numbers all share the first slot.
HASHES = st.integers(0, 2**64 - 1) | st.integers(0, 20)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(HASHES, min_size=1, unique=True), st.lists(HASHES))
def test_it_finds_what_a_dict_finds(known, others):
    places = {each: place for place, each in enumerate(known)}
    wanted = others + known
    found = HashIndex(np.array(known, np.uint64)).places(np.array(wanted, np.uint64))
    assert found.tolist() == [places.get(each, -1) for each in wanted]


@given(st.lists(HASHES), st.lists(HASHES))
def test_it_tells_which_are_missing_even_when_it_is_empty(known, others):
    wanted = known + others
    missing = HashIndex(np.array(known, np.uint64)).missing(np.array(wanted, np.uint64))
    assert missing.tolist() == [place for place, each in enumerate(wanted) if each not in known]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(HASHES))
def test_one_copy_of_each_hash_stands_for_all(given_hashes):
    hashes = np.array(given_hashes, np.uint64)
    index = HashIndex(hashes)
    assert hashes[index.own_places].tolist() == given_hashes
    assert sorted(hashes[index.stands_for_all].tolist()) == sorted(set(given_hashes))
    assert index.stands_for_all[index.own_places].all()
