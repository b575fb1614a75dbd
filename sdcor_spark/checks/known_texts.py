"""A column's known values or words, and the odds that another text is a slip for one of them.

Slips come in proportion to the rows of the text that was meant. Natural neighbours, such as Marion and Maron,
come in proportion to the number of texts. The column's own pairs of neighbours show how many to expect.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.checks.failures import THRESHOLD, scores_of
from sdcor_spark.columns.edits import Edit, EditIndex, NearTexts
from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.vocabulary import MOST_TEXTS, Vocabulary
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.hash_index import HashIndex
from sdcor_spark.core.records import ARRAY, Codec, by_name, record

# Pairs are counted apart by sort: the kind of edit, and the length of the word that it is in. An edit at the
# end is often a plural, and a variant differs only in letter case or outer spaces.
_AT_END, _VARIANT = len(Edit), len(Edit) + 1
_SLIPS_BY_KIND = np.array([1, 1, 0.5, 1, 0.25, 1])
_LENGTHS = np.array([2, 4, 6, 9])
_UNSEEN_PAIRS_BY_LENGTH = np.array([20, 2, 0.2, 0.1, 0.05])
EDIT_SORTS = len(_SLIPS_BY_KIND) * len(_UNSEEN_PAIRS_BY_LENGTH)

# A slip's twin has this many times its rows. Slips seldom repeat, so one that does needs the second figure.
_COMMONER, _FAR_COMMONER = 3, 100
_MOST_REPEATS = 8
_MOST_OF_A_SLIP = 0.003  # as a share of the rows
_MOST_KEPT = 20_000
_SLOT_BITS = 22


class _Pairs(NamedTuple):
    text: Ints
    twin: Ints
    sort: Ints


@dataclass(frozen=True)
class KnownTexts:
    texts: pa.Array  # those that recur, commonest first
    counts: Floats
    odds: Floats  # by sort: that a text is a slip, for each row of its twin
    fine: Ints  # hashes of the texts that were seen, and are no slips
    slips: dict[str, tuple[str, float]]  # and near misses, that were seen: what was meant, and the score

    @classmethod
    def of(cls, seen: Vocabulary, slip_rate: float, variants_too: bool, earlier: Self | None) -> Self:
        """`slip_rate` is the share of the rows that are taken to have each kind of slip."""
        texts, counts = seen.merged
        plain = plain_texts(texts).dictionary_encode()
        spelling = plain.indices.to_numpy()
        usual = np.unique(spelling, return_index=True)[1]  # the commonest text of each plain spelling
        lengths = _LENGTHS.searchsorted(pc.utf8_length(texts).to_numpy(), "right")

        found = _pairs(EditIndex.of(plain.dictionary).own_neighbours())
        variants = np.flatnonzero((usual[spelling] != np.arange(len(texts))) & variants_too)
        pairs = _Pairs(
            np.concatenate([usual[found.text], variants]),
            np.concatenate([usual[found.twin], usual[spelling[variants]]]),
            np.concatenate([found.sort, _sort(lengths[variants], _VARIANT)]),
        )
        own, times = counts[pairs.text], counts[pairs.twin] / counts[pairs.text]
        is_natural = times <= np.where(own > 2, _FAR_COMMONER, _COMMONER)
        odds = slip_rate * _odds_by_sort(_Pairs(*(each[is_natural] for each in pairs)), lengths)
        may_be_slip = (own <= max(_MOST_OF_A_SLIP * counts.sum(), 1)) & (times >= _COMMONER)
        evidence = may_be_slip * times * odds[pairs.sort] / np.clip(own, 1, _MOST_REPEATS)
        meant, scores = _likeliest(len(texts), pairs, evidence)

        wrong = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        verdicts = zip(texts.take(meant[wrong]).to_pylist(), scores[wrong].tolist(), strict=True)
        slips = dict(zip(texts.take(wrong).to_pylist(), verdicts, strict=True))
        fine = np.delete(hashed(texts), wrong)
        if earlier:
            slips, fine = slips | earlier.slips, pd.unique(np.concatenate([fine, earlier.fine]))[:MOST_TEXTS]
        kept = np.flatnonzero((scores <= THRESHOLD) & (counts >= _COMMONER))[:_MOST_KEPT]
        return cls(texts.take(kept), counts[kept], odds, fine, dict(list(slips.items())[:_MOST_KEPT]))

    def in_doubt(self, hashes: Ints) -> Ints:
        """The places of those that are not known to be fine."""
        if not self._has_forgotten:
            return self._fine.missing(hashes)
        slots, marks = _slots_and_marks(hashes)
        unmet = np.flatnonzero(self._passed.take(slots) != marks)
        return unmet[self._fine.missing(hashes[unmet])]

    def judged(self, text: CodedText) -> tuple[Floats, dict[int, str]]:
        """Each distinct text's score, and by its place, the text that was meant."""
        unknown = self.in_doubt(text.distinct_hashes)
        scores, meant = self._judged(text.distinct, unknown)
        if self._has_forgotten:
            slots, marks = _slots_and_marks(text.distinct_hashes[unknown[scores[unknown] == 0]])
            self._passed[slots] = marks
        return scores, meant

    def _judged(self, texts: pa.Array, unknown: Ints) -> tuple[Floats, dict[int, str]]:
        scores, meant = np.zeros(len(texts)), dict[int, str]()
        if not len(unknown):
            return scores, meant
        is_known_slip = pc.is_in(texts.take(unknown), self._slips).to_numpy(zero_copy_only=False)
        for place in unknown[is_known_slip].tolist():
            meant[place], scores[place] = self.slips[texts[place].as_py()]

        new = unknown[~is_known_slip]
        if len(new) and len(self.texts):
            # A new variant passes: a whole day's file may well come in capitals.
            plain = plain_texts(texts.take(new))
            is_new = self._spellings.get_indexer(hashed(plain)) < 0
            new, pairs = new[is_new], _pairs(self._index.neighbours(plain.filter(pa.array(is_new))))
            best, scores[new] = _likeliest(len(new), pairs, self.counts[pairs.twin] * self.odds[pairs.sort])
            failed = scores[new] > 0
            meant.update(zip(new[failed].tolist(), self.texts.take(best[failed]).to_pylist(), strict=True))
        return scores, meant

    def __getstate__(self) -> dict:
        """Without the indexes, which are quicker to build than to send."""
        return {name: each for name, each in vars(self).items() if not name.startswith("_")}

    @property
    def _has_forgotten(self) -> bool:
        """If so, most of its column's texts would be searched for twins in every batch."""
        return len(self.fine) + len(self.slips) >= MOST_TEXTS

    @cached_property
    def _passed(self) -> Ints:
        """By the leading bits of a text's hash: the last bits of the latest such text that passed."""
        return np.zeros(1 << _SLOT_BITS, np.uint32)

    @cached_property
    def _index(self) -> EditIndex:
        return EditIndex.of(plain_texts(self.texts))

    @cached_property
    def _fine(self) -> HashIndex:
        return HashIndex(self.fine)

    @cached_property
    def _spellings(self) -> pd.Index:
        return pd.Index(pd.unique(plain_hashes(self.texts)))

    @cached_property
    def _slips(self) -> pa.Array:
        return pa.array(list(self.slips), pa.string())


_TEXTS = Codec(lambda texts: texts.to_pylist(), lambda tree: pa.array(tree, pa.string()))
SAVED_TEXTS = record(
    KnownTexts, texts=_TEXTS, counts=ARRAY, odds=ARRAY, fine=ARRAY, slips=by_name(Codec(list, tuple))
)


def plain_hashes(texts: pa.Array) -> Ints:
    """The same for texts that differ only in letter case or outer spaces."""
    return hashed(plain_texts(texts))


def plain_texts(texts: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim_whitespace(texts))


def _slots_and_marks(hashes: Ints) -> tuple[Ints, Ints]:
    return (hashes >> np.uint64(64 - _SLOT_BITS)).view(np.int64), hashes.astype(np.uint32) | 1


def _sort(length: Ints, kind: Ints | int) -> Ints:
    return length * len(_SLIPS_BY_KIND) + kind


def _pairs(found: NearTexts) -> _Pairs:
    sort = _sort(_LENGTHS.searchsorted(found.word, "right"), np.where(found.is_last, _AT_END, found.edit))
    return _Pairs(found.text, found.known, sort)


def _odds_by_sort(natural: _Pairs, lengths: Ints) -> Floats:
    """The texts that could have a natural neighbour of each sort, for each one that does."""
    ends = np.minimum(natural.text, natural.twin), np.maximum(natural.text, natural.twin)
    sorts = np.unique(np.stack([*ends, natural.sort]), axis=1)[2]
    pairs = np.bincount(sorts, minlength=EDIT_SORTS).reshape(-1, len(_SLIPS_BY_KIND))
    long_enough = np.bincount(lengths, minlength=len(pairs))[::-1].cumsum()[::-1]
    return (_SLIPS_BY_KIND * (long_enough[:, None] + 1) / (pairs + _UNSEEN_PAIRS_BY_LENGTH[:, None])).ravel()


def _likeliest(count: int, pairs: _Pairs, odds: Floats) -> tuple[Ints, Floats]:
    """For each of `count` texts, the twin with the best odds, and their score."""
    order = np.argsort(odds, kind="stable")
    meant, best = np.zeros(count, np.intp), np.zeros(count)
    meant[pairs.text[order]], best[pairs.text[order]] = pairs.twin[order], odds[order]
    return meant, scores_of(best)
