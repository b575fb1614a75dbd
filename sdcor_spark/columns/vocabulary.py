"""The commonest values or words of a column, with their counts, in a bounded size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.batches import bytes_of, is_ascii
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

    text: CodedText  # a row for each word
    starts: Ints  # of the words, in bytes
    text_starts: Ints

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        codes, text_starts = bytes_of(texts)
        is_letter = np.zeros(len(codes) + 1, bool)
        np.less((codes | 32) - np.uint8(ord("a")), 26, out=is_letter[:-1])
        if not is_ascii(texts):
            is_letter[:-1] |= codes > 127
        is_edge = np.diff(is_letter, prepend=False)
        is_edge[text_starts] = True
        edges = np.flatnonzero(is_edge)
        words = np.flatnonzero(is_letter.take(edges[:-1]) & (np.diff(edges) >= _SHORTEST_WORD))
        offsets = pa.py_buffer(edges.astype(np.int32))
        runs = pa.StringArray.from_buffers(len(edges) - 1, offsets, pa.py_buffer(codes))
        return cls(CodedText.of(runs.take(words)), edges.take(words), text_starts)

    def owners(self, words: Ints | slice = slice(None)) -> Ints:
        """The text that each is in."""
        return self.text_starts.searchsorted(self.starts[words].astype(np.int32), "right") - 1
