"""The format of a text, from fine to coarse: C-0042 is A-9999 at the finest grain."""

import string
from enum import IntEnum
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.batches import bytes_of, is_ascii
from sdcor_spark.columns.characters import DIGIT, LOWER, SIGN, UPPER, Characters
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.text_numbers import MISSING_SPELLINGS
from sdcor_spark.core.arrays import Bools

_PLACEHOLDERS = pa.array([*MISSING_SPELLINGS, "unknown", "undefined", "missing", "tbd", "not available"])
_LONGEST_PLACEHOLDER = 20
# UTF-8 that was read as Windows-1252 or Latin-1, and the sign that stands for bytes that could not be read.
_GARBLED = r"[ÂÃÅÐÑ][\x{80}-\x{bf}€‚ƒ„…†‡ˆ‰Š‹ŒŽ˜™š›œžŸ]|â[€\x{80}]|ï»¿|\x{fffd}"
_ALIKE = np.frombuffer(bytes.maketrans(b"Aa9", b"xxx"), np.uint8)
_POWERS_OF_TEN = 10 ** np.arange(1, 19)
_INTEGER_FORMATS = pa.array([sign + "9" * digits for sign in ("", "-") for digits in range(1, 20)])


class Grain(IntEnum):
    EXACT = 0  # Ab-1234 is Aa-9999
    PLACES = 1  # xx-xxxx, which suits hexadecimal and random codes
    WORDS = 2  # Aa-9999 too, and so is Abcd-1234
    RUNS = 3  # Aa-9
    FIRST = 4  # A


def formats(exact: pa.Array, grain: Grain) -> pa.Array:
    """From `exact_formats` to a coarser grain."""
    characters = Characters.of(exact)
    codes = characters.codes
    if grain is Grain.PLACES:
        return characters.translated(_ALIKE).texts()
    if grain is Grain.FIRST:
        return characters.firsts().texts()
    if grain is Grain.EXACT:
        return exact
    merges = (codes == UPPER) | (codes == LOWER)
    if grain is Grain.RUNS:
        merges |= codes == DIGIT
    return characters.only(~merges | characters.is_first | (codes != np.roll(codes, 1))).texts()


def exact_formats(values: CodedText | pa.Array) -> CodedText:
    """Of text, or of whole numbers, which are spared being spelt out. A format may be listed twice."""
    if isinstance(values, CodedText):
        # Bytes are far quicker than characters, and leave few different texts for those to finish.
        classes = Characters(*bytes_of(values.distinct)).classes().texts()
        rough = values.through(CodedText.if_worthwhile(classes))
        if is_ascii(rough.distinct):
            return rough
        return rough.mapped(Characters.of(rough.distinct).classes().texts())
    numbers = values.fill_null(0).to_numpy()
    places = _POWERS_OF_TEN.searchsorted(np.abs(numbers), "right") + len(_INTEGER_FORMATS) // 2 * (
        numbers < 0
    )
    if values.null_count:
        places[values.is_null().to_numpy(zero_copy_only=False)] = len(_INTEGER_FORMATS)
    return CodedText(_INTEGER_FORMATS, places)


def shown(format: str) -> str:
    return format.replace(chr(SIGN), "?")


def is_placeholder(texts: pa.Array) -> Bools:
    """Blank, only signs such as ***, or a word that stands for no value."""
    found = np.zeros(len(texts), bool)
    codes, starts = bytes_of(texts)
    sizes = np.diff(starts)
    is_suspect = sizes < 2
    if len(codes) > 1:
        pairs = np.ndarray(len(codes) - 1, "<u2", codes, strides=1)
        first_two = pairs[np.minimum(starts[:-1], len(pairs) - 1, dtype=np.intp)]
        is_suspect |= _placeholder_starts().take(first_two) & (sizes <= _LONGEST_PLACEHOLDER)
    if not len(suspects := np.flatnonzero(is_suspect)):
        return found
    words = pc.ascii_lower(pc.ascii_trim_whitespace(texts.take(suspects)))
    says_nothing = pc.or_(pc.is_in(words, _PLACEHOLDERS), pc.match_substring_regex(words, "^[[:punct:] ]+$"))
    found[suspects] = says_nothing.to_numpy(zero_copy_only=False)
    return found


def is_garbled(texts: pa.Array) -> Bools:
    found = np.zeros(len(texts), bool)
    if is_ascii(texts):
        return found
    foreign = np.flatnonzero(~pc.string_is_ascii(texts).to_numpy(zero_copy_only=False))
    found[foreign] = pc.match_substring_regex(texts.take(foreign), _GARBLED).to_numpy(zero_copy_only=False)
    return found


@cache
def _placeholder_starts() -> Bools:
    """By two bytes: whether a placeholder can begin with them. Most texts need no closer look."""
    starts = np.zeros((256, 256), bool)
    starts[: ord(" ") + 1] = starts[:, : ord(" ") + 1] = True
    signs = list(string.punctuation.encode())
    starts[np.ix_(signs, signs)] = True
    for word in _PLACEHOLDERS.to_pylist():
        if len(word) > 1:
            starts[np.ix_(*([ord(each.lower()), ord(each.upper())] for each in word[:2]))] = True
    return starts.ravel(order="F")
