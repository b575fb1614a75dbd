"""Which of many known texts is one keystroke from each of some others, with no search through the pairs.

Two texts are one keystroke apart only if dropping a character from either or both makes them equal. So each
known text is filed under its own hash, and under that of each of its shortenings.

An edit of digits alone does not count: shop 12 is no slip for shop 1.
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
_LEADING_BITS = 22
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
    is_last: Bools  # whether it is at the very end
    word: Ints  # the length of the known text's word that it is in


class _Shortenings(NamedTuple):
    hashes: Ints
    owner: Ints
    position: Ints
    drops_letter: Bools  # or any other character that is no digit

    @classmethod
    def of(cls, characters: Characters) -> Self:
        """Each whole text, and then each without one character. A hash is a polynomial in the characters."""
        starts, lengths = characters.starts, characters.lengths
        position = np.arange(len(characters.codes), dtype=np.int32) - starts[:-1].repeat(lengths)
        powers = np.full(lengths.max(initial=1), _BASE, np.uint64).cumprod()
        sums = np.append(np.uint64(0), (powers[position] * (characters.codes + np.uint64(1))).cumsum())
        before = sums[:-1] - sums[starts[:-1]].repeat(lengths)
        after = sums[starts[1:]].repeat(lengths) - sums[1:]
        texts = np.arange(len(characters), dtype=np.int32)
        return cls(
            np.concatenate([np.diff(sums[starts]), before + after * _INVERSE]),
            np.concatenate([texts, characters.owners]),
            np.concatenate([np.full(len(texts), _WHOLE, np.int32), position]),
            np.concatenate([np.zeros(len(texts), bool), ~_is_digit(characters.codes)]),
        )


@dataclass(frozen=True)
class EditIndex:
    characters: Characters
    shortenings: _Shortenings
    hashes: pd.Index
    places: Ints  # of each shortening among `hashes`
    first: Ints  # for each hash, the shortening that stands for all that have it

    @classmethod
    def of(cls, known: pa.Array) -> Self:
        """Where several known texts share a shortening, the first stands for them."""
        characters = Characters.of(known)
        found = _Shortenings.of(characters)
        places, hashes = pd.factorize(found.hashes)
        by_owner = np.argsort(found.owner, kind="stable")[::-1]
        first = np.empty(len(hashes), np.intp)
        first[places[by_owner]] = by_owner  # The last write stands.
        return cls(characters, found, pd.Index(hashes), places, first)

    @cached_property
    def _by_leading_bits(self) -> Ints:
        """2 where a hash may come from dropping a letter, 1 where it may come otherwise, and 0 elsewhere.

        Most texts have no neighbour, and this table says so several times sooner than the index.
        """
        table, bits = np.zeros(1 << _LEADING_BITS, np.int8), _leading_bits(self.shortenings.hashes)
        table[bits] = 1
        table[bits[self.shortenings.drops_letter]] = 2
        return table

    @cached_property
    def _word_lengths(self) -> Ints:
        """For each character, and then a 0. A space or a sign counts with the word before it."""
        classes = self.characters.classes().codes
        in_word = (classes == LOWER) | (classes == UPPER) | (classes == DIGIT)
        words = (self.characters.is_first | (in_word & ~np.roll(in_word, 1))).cumsum()
        return np.append(np.bincount(words, in_word).astype(np.int32)[words], 0)

    def neighbours(self, texts: pa.Array) -> NearTexts:
        """A text may have several, or the same one twice. It is never its own."""
        characters = Characters.of(texts)
        found = _Shortenings.of(characters)
        theirs = self._by_leading_bits.take(_leading_bits(found.hashes))
        likely = np.flatnonzero(theirs + found.drops_letter > 1)  # One side or the other must drop a letter.
        places = self.hashes.get_indexer(found.hashes[likely])
        hits = likely[places >= 0]
        return self._near(characters, found.owner[hits], found.position[hits], places[places >= 0])

    def own_neighbours(self) -> NearTexts:
        """Those of the known texts themselves."""
        owner, position = self.shortenings.owner, self.shortenings.position
        hits = np.flatnonzero(owner[self.first][self.places] != owner)
        return self._near(self.characters, owner[hits], position[hits], self.places[hits])

    def _near(self, characters: Characters, text: Ints, here: Ints, places: Ints) -> NearTexts:
        """Each `text`, without its character `here`, has the hash at one of these `places`."""
        shortenings = self.first[places]
        known, there = self.shortenings.owner[shortenings], self.shortenings.position[shortenings]

        # Dropping either letter of a double gives the same. So try where we dropped ours, and beside it.
        we_drop, they_drop, lengths = here != _WHOLE, there != _WHOLE, self.characters.lengths[known]
        first_shortening = len(self.characters) + self.characters.starts[known]
        for place in here - 1, here + 1, here:
            found_there = self.places.take(first_shortening + place, mode="clip")
            is_alike = we_drop & they_drop & (place >= 0) & (place < lengths) & (found_there == places)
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
        word = self._word_lengths[self.characters.starts[known] + np.minimum(position, lengths - 1)]
        kept = np.flatnonzero((edit >= 0) & ~(_is_digit(first) & _is_digit(second)))
        return NearTexts(text[kept], known[kept], edit[kept], is_last[kept], word[kept])


def _at(characters: Characters, text: Ints, position: Ints) -> Ints:
    codes = characters.codes if len(characters.codes) else np.zeros(1, np.uint8)
    return codes.take(characters.starts[text] + position, mode="clip")


def _leading_bits(hashes: Ints) -> Ints:
    return (hashes >> np.uint64(64 - _LEADING_BITS)).view(np.int64)


def _is_digit(codes: Ints) -> Bools:
    return (codes >= ord("0")) & (codes <= ord("9"))
