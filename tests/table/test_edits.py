import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from sdcor_spark.columns.edits import EditIndex

TEXTS = st.text("ab1é2", max_size=5)


def keystroke_from(known):
    """Every text that one edit makes of it, unless the edit touches only digits."""
    for place in range(len(known) + 1):
        head, here, after, tail = (
            known[:place],
            known[place : place + 1],
            known[place + 1 :],
            known[place + 2 :],
        )
        edits = [(here, head + after), (here + after[:1], head + after[:1] + here + tail)]
        edits += [(new, head + new + here + after) for new in "ab1é2"]
        edits += [(new + here, head + new + after) for new in "ab1é2" if here]
        yield from (text for touched, text in edits if text != known and not touched.isdigit())


@settings(derandomize=True, deadline=None, max_examples=150)
@given(TEXTS, st.lists(TEXTS, max_size=30))
def test_the_neighbours_of_a_text_are_those_that_a_plain_search_finds(known, others):
    near = set(keystroke_from(known))
    texts = sorted({known, *near, *others})
    found = EditIndex.of(pa.array([known])).neighbours(pa.array(texts))
    assert {texts[each] for each in found.text} == near


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(TEXTS, min_size=1, max_size=40, unique=True))
def test_known_texts_are_near_each_other_only_by_one_keystroke(texts):
    found = EditIndex.of(pa.array(texts)).own_neighbours()
    for text, known in zip(found.text, found.known, strict=True):
        assert texts[text] in keystroke_from(texts[known])
