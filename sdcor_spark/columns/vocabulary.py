"""The commonest values or words of a column, with their counts, in a bounded size."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import and_
from typing import Self

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.batches import bytes_of
from sdcor_spark.columns.characters import Characters
from sdcor_spark.columns.hashing import hashed_spans
from sdcor_spark.columns.text import CodedText
from sdcor_spark.core.arrays import Floats, Ints

MOST_TEXTS = 100_000
_SHORTEST_WORD = 4


@dataclass(frozen=True)
class Vocabulary:
    """Parts wait to be merged until they are many, since merging costs as much as all of them."""

    parts: tuple[tuple[pa.Array, Floats], ...]

    @classmethod
    def of(cls, texts: pa.Array, counts: Floats | Ints) -> Self:
        return cls(((texts, counts.astype(float)),))

    def __add__(self, other: "Vocabulary") -> "Vocabulary":
        both = Vocabulary(self.parts + other.parts)
        return (
            Vocabulary.of(*both.merged) if sum(len(each) for each, _ in both.parts) > 6 * MOST_TEXTS else both
        )

    def __reduce__(self) -> tuple:
        return Vocabulary, ((self.merged,),)

    def weighted(self, weight: float) -> "Vocabulary":
        return Vocabulary(tuple((texts, counts * weight) for texts, counts in self.parts))

    @cached_property
    def merged(self) -> tuple[pa.Array, Floats]:
        """Commonest first."""
        coded = pa.concat_arrays([texts for texts, _ in self.parts]).dictionary_encode()
        weights = np.concatenate([counts for _, counts in self.parts])
        counts = np.bincount(coded.indices.to_numpy(), weights, len(coded.dictionary))
        least = np.partition(counts, -MOST_TEXTS)[-MOST_TEXTS] if len(counts) > MOST_TEXTS else 0
        order = np.flatnonzero(counts >= least)
        order = order[np.argsort(-counts[order], kind="stable")[:MOST_TEXTS]]
        return coded.dictionary.take(order), counts[order].astype(float)


@dataclass(frozen=True)
class Words:
    """The longer runs of letters in some texts. Any sign that ASCII lacks is a letter."""

    codes: Ints  # the texts' bytes
    text_starts: Ints
    spans: Ints  # a row for each word: where it starts among the bytes, and where it ends

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        codes, text_starts = bytes_of(texts)
        is_letter = (codes | 32) - np.uint8(ord("a")) < 26
        is_letter |= codes > 127
        # Whether each byte goes on with the word of the byte before it.
        joins = np.zeros(len(codes) + _SHORTEST_WORD, bool)
        np.logical_and(is_letter[:-1], is_letter[1:], out=joins[1 : len(codes)])
        joins[text_starts] = False
        # Whether enough letters start at the byte before. It is False at both ends, so its edges pair up.
        has_enough = reduce(and_, (joins[step:][: len(codes) + 1] for step in range(_SHORTEST_WORD - 1)))
        spans = np.flatnonzero(has_enough[1:] != has_enough[:-1]).reshape(-1, 2)
        spans[:, 1] += _SHORTEST_WORD - 1
        return cls(codes, text_starts, spans)

    def only(self, kept: Ints) -> Self:
        return replace(self, spans=self.spans[kept])

    def hashes(self) -> Ints:
        starts, ends = self.spans.T
        return hashed_spans(self.codes, starts, ends - starts)

    def text(self) -> CodedText:
        """With a row for each word."""
        edges = np.append(0, self.spans).astype(np.int32)
        runs = Characters(self.codes, edges).texts()
        return CodedText.of(runs.take(np.arange(1, len(runs), 2)))

    def owners(self, words: Ints | slice = slice(None)) -> Ints:
        """The text that each is in."""
        return self.text_starts.searchsorted(self.spans[words, 0].astype(np.int32), "right") - 1
