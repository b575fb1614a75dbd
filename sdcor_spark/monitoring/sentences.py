"""Alerts in plain words."""

from dataclasses import dataclass

from sdcor_spark.monitoring import history as h
from sdcor_spark.monitoring.history import Measure, Period, Shift
from sdcor_spark.monitoring.periods import Every
from sdcor_spark.report import words

_NAMED = 5
_SHARES = {
    h.REPEATS: "{share} of the distinct rows are repeated, as exact duplicates",
    h.AGAIN: "{share} of the rows are the previous {period}'s rows again, apart from their dates",
    h.KEYS: "{share} of the values of the key {column} are repeated",
    h.FLAGGED: "{share} of the rows are flagged",
    h.NULLS: "{column} is null in {share} of the rows",
}
_TITLES = {
    h.ROWS: "row count",
    h.REPEATS: "duplicate rows",
    h.AGAIN: "rows of the period before",
    h.FLAGGED: "flagged rows",
    h.MODEL: "scoring",
    h.SCHEMA: "type of {}",
    h.KEYS: "repeats of {}",
    h.NULLS: "nulls in {}",
    h.LEVEL: "level of {}",
    h.SPREAD: "spread of {}",
    h.APPEARED: "new categories of {}",
    h.VANISHED: "missing categories of {}",
}


def title(measure: Measure) -> str:
    return _TITLES[measure.kind].format(words.clipped(measure.column))


def schema_changes(before: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """What happened to each column that changed."""
    changes = {name: f"was dropped (it was {kind})" for name, kind in before.items() if name not in now}
    for name, kind in now.items():
        if name not in before:
            changes[name] = f"was added, as {kind}"
        elif before[name] not in (kind, h.NO_TYPE):
            changes[name] = f"changed type from {before[name]} to {kind}"
    return changes


@dataclass(frozen=True)
class Sentences:
    period: Period
    every: Every
    shifts: dict[Measure, list[Shift]]
    changes: dict[str, str]

    def of(self, cause: Measure, effects: list[Measure], with_values: bool) -> str:
        said = [cause]
        if cause.kind == h.SCHEMA:
            said += [each for each in effects if each.kind == h.SCHEMA]
            columns = [f"{words.clipped(each.column)} {self.changes[each.column]}" for each in said]
            text = f"The schema changed: column {_some(columns, '; ')}."
        elif cause.kind == h.MODEL:
            text = "The model cannot score these rows." + f" {self.period.unscored}" * with_values
        elif cause.kind in (h.APPEARED, h.VANISHED):
            said += [each for each in effects if each in self.shifts and each.column == cause.column]
            text = " ".join(self._categories(each, with_values) for each in said)
        elif cause.kind in (h.LEVEL, h.SPREAD):
            text = self._numbers(cause, with_values)
        else:
            text = self._rows() if cause.kind == h.ROWS else self._share(cause)
        if cause.kind == h.FLAGGED and (findings := self.period.findings):
            name = max(findings, key=findings.__getitem__)
            text += (
                f" The largest finding is {words.clipped(name)}, with {words.count(findings[name], 'row')}."
            )
        if Measure(h.ROWS) in effects:
            said.append(Measure(h.ROWS))
            text += f" {self._rows()}"
        others = [title(each) for each in effects if each not in said and each.kind != h.MODEL]
        return text + (f" Also out of range: {_some(others, ', ')}." if others else "")

    def _rows(self) -> str:
        low, _, high = self.period.bands[Measure(h.ROWS)]
        count = words.count(self.period.rows, "row") if self.period.rows else "no rows"
        expected = f"{low:,.0f} to {high:,.0f}" if high < float("inf") else "some"
        return f"The {self.every.name} has {count}, where {expected} were expected."

    def _share(self, measure: Measure) -> str:
        share, (low, _, high) = self.period.measurements[measure].value, self.period.bands[measure]
        found = _SHARES[measure.kind].format(
            share=words.percent(share), column=words.clipped(measure.column), period=self.every.name
        )
        expected = f"at most {words.percent(high)}" if share > high else f"at least {words.percent(low)}"
        text = f"{found}, where {expected} was expected."
        return text[0].upper() + text[1:] if measure.kind != h.NULLS else text

    def _numbers(self, measure: Measure, with_values: bool) -> str:
        value, (low, _, high) = self.period.measurements[measure].value, self.period.bands[measure]
        name = words.clipped(measure.column)
        if not with_values:
            return f"The {title(measure)} is {'higher' if value > high else 'lower'} than expected."
        is_time = self.period.schema[measure.column].startswith(("date", "timestamp"))
        now = words.pair(value, high if value > high else low)[0] + " days" * is_time
        expected = " to ".join(dict.fromkeys(words.pair(low, high)))
        if measure.kind == h.SPREAD:
            return f"{name} spreads by {now} around its average, where {expected} was expected."
        since = f" from the {self.every.name}'s start" * is_time
        return f"{name} averages {now}{since}, where {expected} was expected."

    def _categories(self, measure: Measure, with_values: bool) -> str:
        shifts, name = self.shifts[measure], words.clipped(measure.column)
        values = _some([repr(words.clipped(each.category)) for each in shifts], ", ")
        what = f"{name} {values}" if with_values else f"{words.count(len(shifts), 'value')} of {name}"
        usual, now = (words.percent(min(1, sum(each[side] for each in shifts))) for side in (1, 2))  # type: ignore[misc]
        return f"{what} {measure.kind}: {now} of the rows, where about {usual} was expected."


def _some(parts: list[str], between: str) -> str:
    more = len(parts) - _NAMED
    return between.join(parts[:_NAMED]) + (f" and {more:,} more" if more > 0 else "")
