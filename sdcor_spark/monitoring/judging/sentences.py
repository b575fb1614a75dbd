"""Alerts in an owner's words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sdcor_spark.columns.formats import shown
from sdcor_spark.monitoring.judging.categories import Shifts
from sdcor_spark.monitoring.judging.number_sentences import in_segment, of_numbers, where
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import ROW_COUNT, Measure, Period
from sdcor_spark.monitoring.measuring.periods import Every
from sdcor_spark.report import words

_NAMED = 5
_SHARES = {
    m.REPEATS: "{share} of the distinct rows are repeated, as exact duplicates",
    m.AGAIN: "{share} of the rows are the previous {period}'s rows again, apart from their dates",
    m.KEYS: "{share} of the values of the key {column} are repeated",
    m.FLAGGED: "{share} of the rows are flagged",
    m.UNTIMED: "{share} of the new rows have no time that can be read",
    m.NULLS: "{column} is null in {share} of the rows",
}
_BREACHES = {
    m.DUPLICATE: "The key {subject} is not unique: it is shared in {rows}",
    m.RULE: "The rule {subject} is broken in {rows}",
    m.ORPHAN: "{subject} is missing from the table that it refers to in {rows}",
}
_TITLES = {
    m.DUPLICATE: "rows that share the key {}",
    m.RULE: "rows that break the rule {}",
    m.ORPHAN: "orphans of {}",
    m.UNCHECKED: "checking of the key, the rules and the references",
    m.ROWS: "row count",
    m.REPEATS: "duplicate rows",
    m.AGAIN: "rows of the period before",
    m.FLAGGED: "flagged rows",
    m.UNTIMED: "rows with no time",
    m.UNCHANGED: "days with no change",
    m.MODEL: "scoring",
    m.UNREADABLE: "reading",
    m.SCHEMA: "type of {}",
    m.KEYS: "repeats of {}",
    m.NULLS: "nulls in {}",
    m.LEVEL: "typical value of {}",
    m.SPREAD: "spread of {}",
    m.FORMAT: "format of {}",
    m.LENGTH: "length of {}",
    m.APPEARED: "new categories of {}",
    m.VANISHED: "missing categories of {}",
    m.STOPPED: "segments of {} that stopped",
}


def title(measure: Measure) -> str:
    return _TITLES[measure.kind].format(words.clipped(measure.column))


def schema_changes(before: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """What happened to each column that changed."""
    changes = {name: f"was dropped (it was {kind})" for name, kind in before.items() if name not in now}
    for name, kind in now.items():
        if name not in before:
            changes[name] = f"was added, as {kind}"
        elif before[name] not in (kind, m.NO_TYPE):
            changes[name] = f"changed type from {before[name]} to {kind}"
    return changes


@dataclass(frozen=True)
class Sentences:
    period: Period
    history: Sequence[Period]
    every: Every
    shifts: Shifts
    changes: dict[str, str]

    def of(self, cause: Measure, effects: list[Measure], with_values: bool) -> str:
        """Without values, it names no category and gives no figure in a column's own units."""
        text, said = self._cause(cause, effects, with_values)
        if cause.column in self.period.placeholders and cause.kind not in m.STATED:
            text += f" {self._placeholder(cause.column, with_values)}"
        if ROW_COUNT in effects:
            text += f" {self._rows()}"
        others = [title(each) for each in effects if each not in (*said, ROW_COUNT) and each.kind != m.MODEL]
        return text + (f" Also out of range: {some(others, ', ')}." if others else "")

    def _cause(self, cause: Measure, effects: list[Measure], with_values: bool) -> tuple[str, list[Measure]]:
        """Its sentences, and the effects that they speak of too."""
        period, own = self.period, [each for each in effects if each.column == cause.column]
        match cause.kind:
            case m.SCHEMA:
                said = [each for each in effects if each.kind == m.SCHEMA]
                columns = [
                    f"{words.clipped(each.column)} {self.changes[each.column]}" for each in (cause, *said)
                ]
                return f"The schema changed: column {some(columns, '; ')}.", said
            case m.APPEARED | m.VANISHED | m.STOPPED:
                said = [each for each in own if each.kind in m.CATEGORIES and self.shifts[each]]
                opposite = [each for each in said if period.side(each) != period.side(cause)]
                return " ".join(self._categories(each, with_values) for each in (cause, *opposite[:1])), said
            case m.LEVEL | m.SPREAD:
                return of_numbers(cause, period, self.history, with_values), [Measure(m.SPREAD, cause.column)]
            case m.DUPLICATE | m.RULE | m.ORPHAN:
                rows = f"{period.breaching()[cause]:,} of {words.count(period.rows, 'row')}"
                text = _BREACHES[cause.kind].format(subject=words.clipped(cause.column), rows=rows)
                return f"{text}.", effects[:1]
            case m.FORMAT:
                said = [each for each in own if each.kind == m.LENGTH]
                return " ".join([self._format(cause, with_values), *map(self._length, said)]), said
        return self._alone(cause, with_values), []

    def _alone(self, cause: Measure, with_values: bool) -> str:
        period = self.period
        match cause.kind:
            case m.ROWS:
                return self._rows_by_segment(with_values)
            case m.LENGTH:
                return self._length(cause)
            case m.FLAGGED:
                return self._flagged(cause, with_values)
            case m.MODEL:
                text = "The model cannot score these rows."
                return f"{text} {period.unscored}" if with_values else text
            case m.UNCHECKED:
                text = "The key, the rules and the references could not be checked."
                return f"{text} {period.unchecked}" if with_values else text
            case m.UNREADABLE:
                text = f"Some or all of the {self._subject}'s rows cannot be read."
                return f"{text} {period.unreadable}" if with_values else text
            case m.UNCHANGED:
                days, most = words.count(round(period.value(cause)), "day"), period.bands[cause].high
                return f"The table has not changed for {days}, where at most {most:,.0f} were expected."
        return self._share(cause, with_values)

    @property
    def _subject(self) -> str:
        return "table" if self.every.is_run else self.every.name

    def _rows(self) -> str:
        period, (low, _, high) = self.period, self.period.bands[ROW_COUNT]
        count = words.count(period.rows, "row") if period.rows else "no rows"
        expected = " to ".join(dict.fromkeys([f"{low:,.0f}", f"{high:,.0f}"])) if high < math.inf else "some"
        text = f"The {self._subject} has {count}, where {expected} were expected."
        earlier = [each for each in self.history if each.rows]
        if not period.rows and earlier and earlier[-1] is not self.history[-1]:
            text += f" Its last rows are from {self.every.label(earlier[-1].start)}."
        return text

    def _rows_by_segment(self, with_values: bool) -> str:
        segment = self.period.segments.get(ROW_COUNT)
        if not segment:
            return self._rows()
        counted = f"{words.count(round(segment.now), 'row')} {where(segment, with_values)}"
        usual = f"about {segment.usual:,.0f} were expected"
        return f"{self._rows()} One segment makes the difference: {counted}, and {usual}."

    def _share(self, measure: Measure, with_values: bool) -> str:
        share, (low, _, high) = self.period.value(measure), self.period.bands[measure]
        found = _SHARES[measure.kind].format(
            share=words.percent(share), column=words.clipped(measure.column), period=self.every.name
        )
        expected = f"at most {words.percent(high)}" if share > high else f"at least {words.percent(low)}"
        text = f"{found}, where {expected} was expected."
        segment = self.period.segments.get(measure)
        if segment:
            text += f" It is {words.percent(segment.now)} {where(segment, with_values)}."
        return text if measure.kind == m.NULLS else text[0].upper() + text[1:]

    def _flagged(self, measure: Measure, with_values: bool) -> str:
        findings, text = self.period.findings, self._share(measure, with_values)
        if not findings:
            return text
        name = max(findings, key=findings.__getitem__)
        level = Measure(m.LEVEL, name.partition(":")[2])
        if level in self.period.segments:
            return f"{in_segment(level.column, self.period.segments[level], with_values)} {text}"
        rows = words.count(findings[name], "row")
        return f"{text} The largest finding is {words.clipped(name)}, with {rows}."

    def _placeholder(self, column: str, with_values: bool) -> str:
        value, nulls = self.period.placeholders[column], Measure(m.NULLS, column)
        named = f"The placeholder {words.clipped(value)!r}" if value else "Blank text"
        has_fewer_nulls = nulls in self.period.breaches and self.period.side(nulls) == m.LOW
        replaced = "nulls" if has_fewer_nulls else "values"
        return f"{named if with_values else 'A placeholder'} has taken the place of {replaced}."

    def _format(self, measure: Measure, with_values: bool) -> str:
        share = words.percent(self.period.value(measure))
        text = f"{words.clipped(measure.column)} changed its format in {share} of its values"
        went = [shown(each.category) for each in self.shifts[measure] if each.now < each.usual]
        came = [shown(each.category) for each in self.shifts[measure] if each.now > each.usual]
        ends = [
            f"{word} {words.clipped(' or '.join(each[:2]))}"
            for word, each in (("from", went), ("to", came))
            if each
        ]
        return f"{text}, {' '.join(ends)}." if with_values else f"{text}."

    def _length(self, measure: Measure) -> str:
        value, expected = self.period.value(measure), self.period.bands[measure].expected
        if measure.column in self.period.categories:
            change, unit = "is longer" if value > expected else "is shorter", "characters"
        else:
            change, unit = "has more items" if value > expected else "has fewer items", "items"
        figures = (
            f"{words.number(value)} {unit} on average, where about {words.number(expected)} were expected"
        )
        return f"{words.clipped(measure.column)} {change} than expected: {figures}."

    def _categories(self, measure: Measure, with_values: bool) -> str:
        shifts, name = self.shifts[measure], words.clipped(measure.column)
        values = some([repr(words.clipped(each.category)) for each in shifts], ", ")
        what = f"{name} {values}" if with_values else f"{words.count(len(shifts), 'value')} of {name}"
        usual = words.percent(min(1, sum(each.usual for each in shifts)))
        if measure.kind == m.STOPPED:
            return f"{what} stopped: no rows, where about {usual} of the rows was expected."
        now = words.percent(min(1, sum(each.now for each in shifts)))
        return f"{what} {measure.kind}: {now} of the rows, where about {usual} was expected."


def some(parts: list[str], between: str) -> str:
    more = len(parts) - _NAMED
    return between.join(parts[:_NAMED]) + (f" and {more:,} more" if more > 0 else "")
