"""One column is spelt out inside another, as a town is in an address and a shop's code in an order's."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from operator import contains
from typing import ClassVar, Self

import numpy as np
import pyarrow.compute as pc

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.dependencies import FEWEST_PAIRS, LOSING_SHARE, MOST_COLUMNS, MOST_DIFFERING
from sdcor_spark.checks.failures import LONGEST_ODDS, Failure, Problem, beyond
from sdcor_spark.checks.known_texts import plain_texts
from sdcor_spark.columns.batches import LONGEST_TEXT
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.formats import is_placeholder
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import is_text
from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.records import ARRAY, INTEGER, Codec, many, record
from sdcor_spark.core.sums import Counts, States

NOT_WITHIN = Problem("part", "{column} is not found in its row's {other}")
LACKING = Problem("part", "{column} does not contain its row's {other}")

# These bound the work.
_SEARCHED_ROWS, _MOST_LINKS = 400, 6


@dataclass(frozen=True)
class Link:
    part: int
    whole: int
    # The rows in which the whole lacks its part, and all the rows that have both.
    seen: Floats = field(default_factory=lambda: np.zeros(2))

    @property
    def odds(self) -> float:
        lacking, rows = self.seen
        return LOSING_SHARE * rows / (lacking + 1)


@dataclass(frozen=True)
class Parts(Check):
    name: ClassVar = "parts"
    compares_cells: ClassVar = True
    reads_text: ClassVar = True
    gives_odds: ClassVar = True
    counts_every_row: ClassVar = False

    links: tuple[Link, ...] = ()

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, links=many(record(Link, part=INTEGER, whole=INTEGER, seen=ARRAY)))

    @classmethod
    def begin(cls, sample: Cells) -> Self:
        if not sample.layout.texts:
            return cls()
        some, layout = sample[:_SEARCHED_ROWS], sample.layout
        columns = some.single_columns[::-1][:MOST_COLUMNS]
        # Where the whole is a category, it settles its part, and that check suffices.
        wholes = [each for each in columns if each >= layout.first_text and is_text(some.arrow[each].type)]
        spelt, links = cache(partial(_spelt, some)), dict[frozenset[int], Link]()
        for whole in wholes:
            for part in columns:
                if part != whole and _is_within(spelt(part), spelt(whole)):
                    links.setdefault(frozenset((part, whole)), Link(part, whole))
        return cls(tuple(links.values())[:_MOST_LINKS])

    def count(self, cells: Cells) -> States:
        found = (_lacking(*each) for _, *each in self._texts(cells))
        return States(Counts(np.array([len(lacking), rows], float)) for lacking, rows in found)

    @property
    def counts(self) -> States:
        return States(Counts(link.seen) for link in self.links)

    def learn(self, evidence: Evidence, counts: States) -> Self:
        pairs = zip(self.links, counts, strict=True)
        links = (Link(link.part, link.whole, own.values) for link, own in pairs)
        return type(self)(tuple(link for link in links if link.odds > LONGEST_ODDS))

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for link, parts, wholes in self._texts(cells):
            if len(rows := _lacking(parts, wholes)[0]):
                scores = np.full(len(rows), beyond(link.odds))
                yield Failure(NOT_WITHIN, link.part, rows, scores, link.whole)
                yield Failure(LACKING, link.whole, rows, scores, link.part)

    def _texts(self, cells: Cells) -> Iterator[tuple[Link, np.ndarray, np.ndarray]]:
        spelt = cache(partial(_spelt, cells))
        return ((link, spelt(link.part), spelt(link.whole)) for link in self.links)


def _spelt(cells: Cells, column: int) -> np.ndarray:
    """Each row's text in small letters. It is empty where the cell says nothing, or has been cut short."""
    if column not in cells.arrow:
        return np.full(len(cells), "", object)
    text = (
        CodedText.of_column(cells.arrow[column])
        if column < cells.layout.first_category
        else cells.text(column)
    )
    assert text is not None
    spelt = plain_texts(text.distinct).to_numpy(zero_copy_only=False)
    spelt[is_placeholder(text.distinct) | (pc.utf8_length(text.distinct).to_numpy() >= LONGEST_TEXT)] = ""
    return text.by_row(spelt, "")


def _lacking(parts: np.ndarray, wholes: np.ndarray) -> tuple[Ints, int]:
    """The rows whose whole lacks its part, and the number that have both."""
    has_both: Bools = parts.astype(bool) & wholes.astype(bool)
    is_within = np.fromiter(map(contains, wholes, parts), bool, len(parts))
    return np.flatnonzero(has_both & ~is_within), int(has_both.sum())


def _is_within(parts: np.ndarray, wholes: np.ndarray) -> bool:
    """In nearly every row, and seldom in the next row's whole."""
    lacking, rows = _lacking(parts, wholes)
    if rows < FEWEST_PAIRS or len(lacking) > MOST_DIFFERING * rows:
        return False
    lacking, rows = _lacking(parts, np.roll(wholes, 1))
    return 2 * len(lacking) > rows
