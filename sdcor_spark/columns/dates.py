"""Dates and times as seconds since 1970, whatever type or spelling holds them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.date_parts import CENTURY_TURNS, ISO, ORDERS, DateParts
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import texts
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.recurring import RECURRING_ROWS, RECURRING_SHARE

_IN_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_time(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


@dataclass(frozen=True)
class DateStyle:
    """How a column of text writes its dates. By default in any way, in the order that most of them fit."""

    order: str | None = None  # of three numbers, the first of which is no long year, where its values show it
    outline: int | None = None  # which all its dates share: see `DateParts`
    is_padded: bool = False  # whether its days and months all have two digits
    century_turns: int = CENTURY_TURNS  # the lowest year of two digits that is in the 1900s

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        """The style that reads most of these texts."""
        text = CodedText.of_column(values)
        parts = DateParts.of(text.distinct)
        read = {order: text.counts[~np.isnan(parts.seconds(order))].sum() for order in ORDERS}
        best = max(read, key=read.__getitem__)
        is_read = ~np.isnan(parts.seconds(best))
        rows = np.bincount(parts.outline[is_read], text.counts[is_read], minlength=1)
        strays = max(RECURRING_SHARE * rows.sum(), min(RECURRING_ROWS, rows.max() / 20))
        is_one_way = rows.sum() - rows.max() < strays
        padded = text.counts[is_read & ((parts.digits == 2) & (parts.fields < 10)).any(axis=0)].sum()
        short = text.counts[is_read & (parts.digits == 1).any(axis=0)].sum()
        is_shown = best == "ymd" or read["mdy"] != read["dmy"]
        return cls(
            best if is_shown else None,
            int(rows.argmax()) if is_one_way else None,
            bool(short < min(strays, padded / 20)),
            _turn_of_century(parts.seconds(best)[is_read & parts.has_short_year]),
        )

    def read(self, values: pa.Array) -> Floats:
        """NaN for a gap, and for a value that is no date in this style."""
        if values.null_count == len(values):
            return np.full(len(values), np.nan)
        if is_time(values.type):
            return _typed_seconds(values)
        # With no order, each distinct text has one vote.
        text = CodedText.of_column(values, may_stay_apart=bool(self.order))
        if self.outline in (None, ISO):
            for kind in pa.timestamp("us"), pa.timestamp("us", "UTC"):
                with suppress(pa.ArrowInvalid):
                    text.distinct[:1].cast(kind)  # A cast is slow to fail on many values.
                    return text.by_row(_typed_seconds(text.distinct.cast(kind)), np.nan)
        parts = DateParts.of(text.distinct)
        if self.order:
            seconds = parts.seconds(self.order, self.century_turns)
        else:
            by_month, by_day = (parts.seconds(order, self.century_turns) for order in ("mdy", "dmy"))
            day_first = parts.has_dots | (np.isnan(by_day).sum() < np.isnan(by_month).sum())
            seconds = np.where(np.isnan(by_month) | (day_first & ~np.isnan(by_day)), by_day, by_month)
        if self.outline is not None:
            seconds[parts.outline != self.outline] = np.nan
        if self.is_padded:
            seconds[(parts.digits == 1).any(axis=0)] = np.nan
        return text.by_row(seconds, np.nan)


def needs_an_order(values: pa.Array) -> bool:
    """Whether some of these texts are one date if the day is first, and another if the month is."""
    parts = DateParts.of(texts(values).unique().drop_null())
    return bool((np.abs(parts.seconds("mdy") - parts.seconds("dmy"))[~parts.has_dots] > 0).any())


def _turn_of_century(seconds: Floats) -> int:
    """Births from 55 to 05 lie close on both sides of the usual turn. It then moves to their widest gap."""
    years = np.unique(1970 + seconds.astype("datetime64[s]").astype("datetime64[Y]").astype(int))
    gaps = np.diff(years, append=years[:1] + 100)
    if not len(years) or 2 * gaps[-1] >= gaps.max():
        return CENTURY_TURNS
    return int(years[gaps.argmax()] + (gaps.max() + 1) // 2) % 100


def written(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def _typed_seconds(values: pa.Array) -> Floats:
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("s"))
    return values.view(pa.int64()).to_numpy(zero_copy_only=False) / _IN_A_SECOND[values.type.unit]
