"""Which of many known texts is one keystroke from each of some others, with no search through the pairs.

Two texts are one keystroke apart only if dropping a character from either or both makes them equal. So each
known text is filed under its own hash, and under that of each of its shortenings.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.columns.characters import DIGIT, LOWER, UPPER, Characters
from sdcor_spark.core.arrays import Bools, Ints

_BASE = 0x9E3779B97F4A7C15
_INVERSE = np.uint64(pow(_BASE, -1, 2**64))
_WHOLE = -1  # in place of the position of a dropped character


class Edit(IntEnum):
    DROPPED = 0
    ADDED = 1
    CHANGED = 2
    SWAPPED = 3


class NearTexts(NamedTuple):
    """Pairs of a text that was looked up and a known one."""

    text: Ints
    known: Ints
    edit: Ints
    is_numeric: Bools  # whether it touches nothing but digits
    is_last: Bools  # whether it is at the very end
    word: Ints  # the length of the known text's word that it is in


class _Shortenings(NamedTuple):
    hashes: Ints
    owner: Ints
    position: Ints

    @classmethod
    def of(cls, characters: Characters) -> Self:
        """Each whole text, and then each without one character. A hash is a polynomial in the characters."""
        owners, starts = characters.owners, characters.starts
        position = np.arange(len(owners), dtype=np.int32) - starts[owners]
        powers = np.full(characters.lengths.max(initial=1), _BASE, np.uint64).cumprod()
        sums = np.append(np.uint64(0), (powers[position] * (characters.codes + np.uint64(1))).cumsum())
        before, after = sums[:-1] - sums[starts[:-1]][owners], sums[starts[1:]][owners] - sums[1:]
        texts = np.arange(len(characters), dtype=np.int32)
        return cls(
            np.concatenate([np.diff(sums[starts]), before + after * _INVERSE]),
            np.concatenate([texts, owners]),
            np.concatenate([np.full(len(texts), _WHOLE, np.int32), position]),
        )


@dataclass(frozen=True)
class EditIndex:
    characters: Characters
    hashes: pd.Index
    owner: Ints
    position: Ints
    shortening: Ints  # for each character, the place among `hashes` of its text without it

    @classmethod
    def of(cls, known: pa.Array) -> Self:
        """Where several known texts share a shortening, the first stands for them."""
        characters = Characters.of(known)
        found = _Shortenings.of(characters)
        codes, hashes = pd.factorize(found.hashes)
        by_owner = np.argsort(found.owner, kind="stable")[::-1]
        first = np.empty(len(hashes), np.intp)
        first[codes[by_owner]] = by_owner  # The last write stands.
        return cls(
            characters, pd.Index(hashes), found.owner[first], found.position[first], codes[len(known) :]
        )

    @cached_property
    def _word_lengths(self) -> Ints:
        """For each character. A space or a sign counts with the word before it."""
        classes = self.characters.classes().codes
        in_word = (classes == LOWER) | (classes == UPPER) | (classes == DIGIT)
        words = (self.characters.is_first | (in_word & ~np.roll(in_word, 1))).cumsum()
        return np.bincount(words, in_word).astype(np.int32)[words]

    def neighbours(self, texts: pa.Array) -> NearTexts:
        """A text may have several, or the same one twice. It is never its own."""
        characters = Characters.of(texts)
        found = _Shortenings.of(characters)
        places = self.hashes.get_indexer(found.hashes)
        hits = np.flatnonzero(places >= 0)
        text, here = found.owner[hits], found.position[hits]
        known, there = self.owner[places[hits]], self.position[places[hits]]

        # Dropping either letter of a double gives the same. So try where we dropped ours, and beside it.
        we_drop, they_drop, lengths = here != _WHOLE, there != _WHOLE, self.characters.lengths[known]
        for place in here - 1, here + 1, here:
            found_there = np.append(self.shortening, -1).take(
                self.characters.starts[known] + place, mode="clip"
            )
            is_alike = we_drop & they_drop & (place >= 0) & (place < lengths) & (found_there == places[hits])
            there = np.where(is_alike, place, there)

        # The character that each side dropped. For a whole text it is any one, and is not used.
        ours, theirs = _at(characters, text, here), _at(self.characters, known, there)
        is_swapped = (
            (np.abs(here - there) == 1) & (ours == theirs) & (ours != _at(self.characters, known, here))
        )
        tests = {
            Edit.DROPPED: they_drop & ~we_drop,
            Edit.ADDED: we_drop & ~they_drop,
            Edit.CHANGED: we_drop & (here == there) & (ours != theirs),
            Edit.SWAPPED: we_drop & they_drop & is_swapped,
        }
        edit = np.select(list(tests.values()), list(tests), -1)
        first = np.where(we_drop, ours, theirs)
        second = np.select(
            [edit == Edit.CHANGED, edit == Edit.SWAPPED], [theirs, _at(characters, text, there)], first
        )

        position = np.maximum(here, there)
        is_last = (position == np.maximum(characters.lengths[text], lengths) - 1) & (edit != Edit.SWAPPED)
        word = np.append(self._word_lengths, 0)[
            self.characters.starts[known] + np.minimum(position, lengths - 1)
        ]
        pairs: tuple[np.ndarray, ...] = text, known, edit, _is_digit(first) & _is_digit(second), is_last, word
        return NearTexts(*(each[edit >= 0] for each in pairs))


def _at(characters: Characters, text: Ints, position: Ints) -> Ints:
    return np.append(characters.codes, 0).take(characters.starts[text] + position, mode="clip")


def _is_digit(codes: Ints) -> Bools:
    return (codes >= ord("0")) & (codes <= ord("9"))
