import re
import string
from collections import Counter

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from sdcor_spark.columns.characters import Characters
from sdcor_spark.columns.edits import Edit, EditIndex
from sdcor_spark.columns.formats import Grain, exact_formats, formats, is_placeholder
from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.vocabulary import Words

LETTERS = "abé12 "
quick = settings(max_examples=200, derandomize=True, deadline=None)


def slips_for(text):
    """Every text one keystroke away, by writing them all out. An edit of digits alone is none."""
    cuts = [(text[:place], text[place:]) for place in range(len(text) + 1)]
    found = {
        Edit.DROPPED: {(start + end[1:], end[:1]) for start, end in cuts},
        Edit.ADDED: {(start + new + end, new) for start, end in cuts for new in LETTERS},
        Edit.CHANGED: {
            (start + new + end[1:], new + end[0]) for start, end in cuts if end for new in LETTERS
        },
        Edit.SWAPPED: {(start + end[1::-1] + end[2:], end[:2]) for start, end in cuts},
    }
    return {
        edit: {slip for slip, touched in slips if not touched.isdigit()} - {text}
        for edit, slips in found.items()
    }


@quick
@given(st.text(LETTERS, min_size=1, max_size=5), st.lists(st.text(LETTERS, max_size=6), max_size=30))
def test_the_neighbours_of_a_text_are_those_one_keystroke_away(known, others):
    slips = slips_for(known)
    texts = sorted({known, *others}.union(*slips.values()))
    found = EditIndex.of(pa.array([known])).neighbours(pa.array(texts))
    pairs = {(texts[text], Edit(edit)) for text, edit in zip(found.text, found.edit, strict=True)}
    assert pairs == {(text, edit) for edit, each in slips.items() for text in each}


@quick
@given(st.lists(st.text(LETTERS, max_size=5), min_size=1, max_size=40, unique=True))
def test_the_known_texts_own_neighbours_are_one_keystroke_away(texts):
    texts = [*texts, "tangent", "tagnent"]
    found = EditIndex.of(pa.array(texts)).own_neighbours()
    pairs = {(texts[text], texts[known]) for text, known in zip(found.text, found.known, strict=True)}
    assert all(slip in set().union(*slips_for(known).values()) for slip, known in pairs)
    assert ("tagnent", "tangent") in pairs


@quick
@given(st.lists(st.text("abXY09-. @", max_size=8), min_size=1, max_size=10))
def test_formats_are_those_of_regular_expressions(texts):
    exact = exact_formats(CodedText.of(pa.array(texts)))
    expected = [each.translate(str.maketrans("abXY09", "aaAA99")) for each in texts]
    assert exact.distinct.take(exact.places).to_pylist() == expected
    runs = formats(exact.distinct, Grain.RUNS).take(exact.places).to_pylist()
    assert runs == [re.sub(r"([aA9])\1+", r"\1", each) for each in expected]


@quick
@given(st.lists(st.text("abXé0 ,", max_size=14), min_size=2, max_size=8))
def test_words_are_those_of_a_regular_expression(texts):
    words = Words.of(pa.array(texts)[1:])
    found = Counter(zip(words.owners().tolist(), words.text().texts().to_pylist(), strict=True))
    runs = ((row, run) for row, text in enumerate(texts[1:]) for run in re.findall("[a-zA-Zé]+", text))
    expected = ((row, run) for row, run in runs if len(run.encode()) >= 4)
    assert found == Counter(expected)
    assert words.hashes().tolist() == hashed(words.text().texts()).tolist()


def test_each_byte_has_the_class_of_its_character():
    codes = np.arange(256, dtype=np.uint8).repeat(1_000)
    table = bytes.maketrans(
        (string.ascii_uppercase + string.ascii_lowercase + string.digits).encode(),
        26 * b"A" + 26 * b"a" + 10 * b"9",
    )
    assert Characters(codes, codes[:0]).classes().codes.tobytes() == codes.tobytes().translate(table)


@quick
@given(st.lists(st.sampled_from([None, "", "a", "ab"])))
def test_texts_that_stay_apart_give_each_row_what_coded_ones_give(given_texts):
    texts = pa.array(given_texts, pa.string())
    apart, coded = CodedText.apart(texts), CodedText.of(texts)
    assert apart.texts() == coded.texts() == texts
    assert apart.hashes.tolist() == coded.hashes.tolist()
    assert exact_formats(apart).texts() == exact_formats(coded).texts()


@quick
@given(st.lists(st.sampled_from(["", "x", "-", "NA", "n/a", " Null", "**", "an", "Nancy", "é"])))
def test_placeholders_are_told_wherever_they_stand(texts):
    expected = [each in ("", "-", "NA", "n/a", " Null", "**") for each in texts]
    assert is_placeholder(pa.array(texts, pa.string())).tolist() == expected
