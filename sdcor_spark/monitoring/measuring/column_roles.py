"""What a sample shows of a table's columns, and so what is measured of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns import meanings
from sdcor_spark.columns.meanings import Meaning
from sdcor_spark.columns.nested import common_keys, is_nested, items_of
from sdcor_spark.columns.profile import is_countable
from sdcor_spark.columns.schema import Kind, kind_of
from sdcor_spark.columns.text_styles import date_style
from sdcor_spark.columns.values import floats, is_text, whole
from sdcor_spark.core.arrays import Floats
from sdcor_spark.monitoring.measuring.clock import Clock
from sdcor_spark.monitoring.measuring.periods import Span

_ROWS_FOR_A_LABEL = 10
_CALENDAR = ("%Y", "%y", "%m", "%d", "%j", "%V", "%b", "%B", "%Y%m", "%Y-%m", "%Y%m%d", "%Y-%m-%d")
# The values of all columns of segments together, each of which is counted in each period.
_MOST_SEGMENTS = 3_000
# A column has segments if at most this share of the sampled rows has a value of its own.
_LONE_ROWS = 0.02
# The categories of a column with so few say all that their formats would.
_FEW_CATEGORIES = 50
_IN_STEP = 0.9


@dataclass
class ColumnRoles:
    calendar: list[str] = field(default_factory=list)  # They only restate the date.
    calendar_dates: list[str] = field(default_factory=list)  # Those of them that are dates as text.
    identifiers: list[str] = field(default_factory=list)  # Their numbers measure nothing.
    stamps: list[str] = field(default_factory=list)  # Those of them that count time.
    dates: dict[str, str | None] = field(default_factory=dict)  # text, with the order of its parts
    texts: list[str] = field(default_factory=list)  # They have a format and a length to keep.
    serials: list[str] = field(
        default_factory=list
    )  # identifiers and texts that count up, and so grow longer
    map_keys: dict[str, list[str]] = field(default_factory=dict)
    segments: dict[str, int] = field(default_factory=dict)  # with how many values each has, fewest first
    surveyed: list[str] = field(default_factory=list)

    def survey(self, sample: pa.Table, clock: Clock | None) -> None:
        """Those of the sample's columns that are new, or that have held no value before."""
        texts = (name for name in self.calendar if name in sample.column_names and is_text(sample[name].type))
        self.calendar_dates += [
            name for name in texts if name not in self.calendar_dates and date_style(whole(sample, name))
        ]
        known = {*self.surveyed, *self.calendar, *(clock.columns if clock else ())}
        new = {name: whole(sample, name) for name in sample.column_names if name not in known}
        for name, values in new.items():
            if pa.types.is_map(values.type) and values.null_count < len(values):
                self.map_keys[name] = list(common_keys(name, values))
        sizes = {}
        for name, values in with_items(new, self.map_keys).items():
            if name in known or values.null_count == len(values):
                continue
            self.surveyed.append(name)
            if is_text(values.type):
                self._of_text(name, values)
            elif kind_of(values.type) is Kind.NUMBER:
                self._of_numbers(name, values)
            may_count_up = name in new and name in (*self.texts, *self.identifiers)
            if clock and may_count_up and _counts_up(values, clock.wall_seconds(sample)):
                self.serials.append(name)
            if is_countable(values.type) and name not in (*self.calendar, *self.dates, *self.stamps):
                counts = values.drop_null().value_counts().field("counts").to_numpy()
                if len(counts) > 1 and (counts == 1).sum() <= _LONE_ROWS * counts.sum():
                    sizes[name] = (
                        pa.types.is_integer(values.type) and name not in self.identifiers,
                        len(counts),
                    )
        for name in sorted(sizes, key=sizes.__getitem__):
            if sum(self.segments.values()) + sizes[name][1] <= _MOST_SEGMENTS:
                self.segments[name] = sizes[name][1]

    def _of_numbers(self, name: str, values: pa.Array) -> None:
        meaning = meanings.of_numbers(name, floats(values), pa.types.is_integer(values.type))
        if meaning in (Meaning.DATE, Meaning.CLOCK):
            self.stamps.append(name)
        if meaning in (Meaning.DATE, Meaning.CLOCK, Meaning.IDENTIFIER, Meaning.COUNTER):
            self.identifiers.append(name)

    def _of_text(self, name: str, values: pa.Array) -> None:
        style = date_style(values)
        if style:
            self.dates[name] = style.order
        elif len(values.unique()) > _FEW_CATEGORIES:
            self.texts.append(name)


def with_items(columns: Mapping[str, pa.Array], map_keys: Mapping[str, Sequence[str]]) -> dict[str, pa.Array]:
    """With the items of arrays and maps as further columns, each of its own length."""
    found = dict(columns)
    for name, values in columns.items():
        if is_nested(values.type):
            tables = [items_of(name, values)[0]]
            tables += [items_of(name, values, map_keys[name])[0]] if map_keys.get(name) else []
            items = {each: whole(table, each) for table in tables for each in table.column_names}
            found = with_items(items, {}) | found
    return {name: found[name] for name in (*columns, *found)}


def _counts_up(values: pa.Array, times: Floats) -> bool:
    if is_text(values.type):
        values = pc.struct_field(pc.extract_regex(values, r"(?P<digits>[0-9]{1,15})$"), "digits")
    numbers = floats(values)
    ranks = pd.DataFrame({"numbers": numbers, "times": times}).dropna().rank()
    return len(ranks) > len(numbers) / 2 and ranks.corr().iloc[0, 1] > _IN_STEP


def calendar_columns(sample: pa.Table, clock: Clock, periods: Sequence[Span]) -> list[str]:
    """Columns such as `month`, which will bring a value that was never seen, and rightly so."""
    places = clock.places(sample, periods)
    # A day either side, since the column may follow another time zone.
    near = [
        [start + timedelta(step) for step in range(-1, (stop - start).days + 2)] for start, stop in periods
    ]
    parts = [[{day.strftime(part).lstrip("0") for day in days} for days in near] for part in _CALENDAR]
    found = []
    for name in sample.column_names:
        if name in clock.columns or not is_countable(sample[name].type):
            continue
        seen = pa.table({"place": places, "value": whole(sample, name).cast(pa.string())})
        seen = seen.filter(pa.array(places >= 0)).drop_null()
        pairs = seen.group_by(["place", "value"]).aggregate([]).to_pandas()
        if len(pairs) and (any(_restates(pairs, part) for part in parts) or _take_turns(pairs, len(seen))):
            found.append(name)
    return found


def _restates(pairs: pd.DataFrame, spellings: Sequence[set[str]]) -> bool:
    return all(
        value.lstrip("0") in spellings[place] for place, value in zip(pairs.place, pairs.value, strict=True)
    )


def _take_turns(pairs: pd.DataFrame, rows: int) -> bool:
    """Whether each value has a span of time to itself and never comes back, as a fiscal week does."""
    spans = pairs.groupby("value").place.agg(["min", "max"]).sort_values(["min", "max"]).to_numpy()
    is_label = 3 <= len(spans) <= min(rows / _ROWS_FOR_A_LABEL, pairs.place.nunique() + 1)
    return bool(is_label and (spans[1:, 0] >= spans[:-1, 1]).all())
