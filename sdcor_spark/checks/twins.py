"""A near twin: a rare value or word that is one keystroke from a much commoner one.

Codes and short names are often one keystroke apart by nature. So a twin counts only as far as the column's
other texts show that such pairs are rare in it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import Failure, Problem
from sdcor_spark.checks.known_texts import SAVED_TEXTS, KnownTexts
from sdcor_spark.columns.batches import bytes_of
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import is_text
from sdcor_spark.columns.vocabulary import Vocabulary, Words
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.records import (
    Codec,
    by_place,
    optional,
    record,
)
from sdcor_spark.core.sums import ByKey

MISSPELT = Problem("misspelt", "{column} looks like a misspelling of a common value")
MISSPELT_WORD = Problem("misspelt", "{column} has a word that looks misspelt")

# A column is checked if this share of its sampled values, or words, have come before.
_REPEATING_VALUES, _REPEATING_WORDS = 0.05, 0.25
# Of the characters. A hash or a UUID has runs of letters by chance, which hold about 7% of its own.
_IN_WORDS = 0.15


@dataclass(frozen=True)
class Twins(Check):
    name: ClassVar = "twins"
    reads_text: ClassVar = True
    gives_odds: ClassVar = True
    slip_rate: ClassVar = 0.001
    variants_too: ClassVar = True

    columns: dict[int, KnownTexts | None] = field(default_factory=dict)  # None before it has learnt

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, columns=by_place(optional(SAVED_TEXTS)))

    @classmethod
    def begin(cls, sample: Cells) -> Self:
        """The columns of text in which values repeat."""
        found = (
            (column, sample.text(column))
            for column in sample.text_columns
            if is_text(sample.arrow[column].type)
        )
        return cls({column: None for column, text in found if text and cls._suits(sample, column, text)})

    @staticmethod
    def _suits(sample: Cells, column: int, text: CodedText) -> bool:
        return len(text.distinct.unique()) < (1 - _REPEATING_VALUES) * text.counts.sum()

    def count(self, cells: Cells) -> ByKey:
        found = ((column, cells.text(column)) for column in self.columns)
        return ByKey({column: self._vocabulary(text) for column, text in found if text})

    def _vocabulary(self, text: CodedText) -> Vocabulary:
        return Vocabulary.of(text.distinct, text.counts)

    @property
    def counts(self) -> ByKey:
        return ByKey(
            {column: Vocabulary.of(each.texts, each.counts) for column, each in self.columns.items() if each}
        )

    def learn(self, evidence: Evidence, counts: ByKey) -> Self:
        learnt = {
            column: KnownTexts.of(seen, self.slip_rate, self.variants_too, self.columns[column])
            for column, seen in counts.items()
        }
        return type(self)(self.columns | learnt)

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column, known in self.columns.items():
            text = cells.text(column)
            if known and text:
                problem, scores, meant = self._judged(known, text)
                if len(rows := text.rows_where(scores > 0)):
                    places = text.places[rows]
                    expected = np.array([meant[place] for place in places.tolist()], object)
                    yield Failure(
                        problem, column, rows, scores[places], expected_text=expected, is_telling=True
                    )

    def _judged(self, known: KnownTexts, text: CodedText) -> tuple[Problem, Floats, dict[int, str]]:
        return MISSPELT, *known.judged(text)


@dataclass(frozen=True)
class WordTwins(Twins):
    """For names and free text, whose whole values seldom repeat."""

    name: ClassVar = "word twins"
    counts_every_row: ClassVar = False
    slip_rate: ClassVar = 0.0001
    variants_too: ClassVar = False

    @staticmethod
    def _suits(sample: Cells, column: int, text: CodedText) -> bool:
        if column < sample.layout.first_text:
            return False
        distinct = text.distinct.unique()
        words = Words.of(distinct).text()
        in_words = words.counts @ np.diff(bytes_of(words.distinct)[1])
        is_wordy = in_words >= _IN_WORDS * len(bytes_of(distinct)[0])
        return bool(is_wordy) and len(words.distinct) < (1 - _REPEATING_WORDS) * len(words.places)

    def _vocabulary(self, text: CodedText) -> Vocabulary:
        found = Words.of(text.distinct)
        words, rows = found.text(), text.counts[found.owners()]
        return Vocabulary.of(words.distinct, np.bincount(words.places, rows, len(words.distinct)))

    def _judged(self, known: KnownTexts, text: CodedText) -> tuple[Problem, Floats, dict[int, str]]:
        found = Words.of(text.distinct)
        # Most words are known to be fine, and their hashes tell that sooner than their texts.
        found = found.only(known.in_doubt(found.hashes()))
        words = found.text()
        by_word, right = known.judged(words)
        scores, meant = np.zeros(len(text.distinct)), dict[int, str]()
        wrong = words.rows_where(by_word > 0)
        for owner, word in zip(found.owners(wrong).tolist(), words.places[wrong].tolist(), strict=True):
            scores[owner] = max(scores[owner], by_word[word])
            spelt = meant.get(owner) or text.distinct[owner].as_py()
            meant[owner] = spelt.replace(words.distinct[word].as_py(), right[word])
        return MISSPELT_WORD, scores, meant
