"""A text that hardly recurs, in a column where nearly all do. It flags no row, and adds to other doubts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from sdcor_spark.checks.categories import RARE
from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.failures import LONGEST_ODDS, Failure, beyond, rarity
from sdcor_spark.checks.known_texts import plain_hashes
from sdcor_spark.checks.twins import Twins
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.text import CodedText
from sdcor_spark.core.arrays import Ints
from sdcor_spark.core.records import ARRAY, NUMBER, Codec, by_place, record

_BEST_ODDS = 0.5


@dataclass(frozen=True)
class RareTexts(Check):
    name: ClassVar = "rare texts"
    reads_text: ClassVar = True
    gives_odds: ClassVar = True

    odds: dict[int, float] = field(default_factory=dict)  # by column. An update leaves them as they are.
    recurring: dict[int, Ints] = field(default_factory=dict)  # as `plain_hashes` gives them

    @classmethod
    def saved(cls) -> Codec:
        return record(cls, odds=by_place(NUMBER), recurring=by_place(ARRAY))

    def learn(self, evidence: Evidence, counts: None) -> Self:
        twins, odds = evidence.find(Twins) or Twins(), dict(self.odds)
        recurring = {column: plain_hashes(known.texts) for column, known in twins.columns.items() if known}
        for column, hashes in recurring.items():
            if text := evidence.sample.text(column):
                times = rarity(len(_rare_rows(text, hashes)) + 1, text.counts.sum())
                odds[column] = _BEST_ODDS * min(float(times), 1)
        odds = {column: each for column, each in odds.items() if each > LONGEST_ODDS}
        return type(self)(odds, {column: recurring[column] for column in odds})

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for column, odds in self.odds.items():
            text = cells.text(column)
            if text and len(rows := _rare_rows(text, self.recurring[column])):
                yield Failure(RARE, column, rows, np.full(len(rows), beyond(odds)))


def _rare_rows(text: CodedText, recurring: Ints) -> Ints:
    return text.rows_where(~pd.Index(plain_hashes(text.distinct)).isin(recurring))
