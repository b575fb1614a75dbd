"""From a period's breaches to its alerts: one for each cause, with the other breaches as its effects."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from sdcor_spark.model.lasting import LASTING, has_lasted, keeps_old_rows
from sdcor_spark.monitoring import history as h
from sdcor_spark.monitoring.history import Measure, Period, Shift
from sdcor_spark.monitoring.limits import set_bands
from sdcor_spark.monitoring.periods import Every
from sdcor_spark.monitoring.sentences import Sentences, schema_changes

Alert = dict[str, Any]

_MOST = 0.5
# A spread that changes this many times is a change of unit, whichever rows came or went.
_UNIT_FACTOR = 5
_FEW_CATEGORIES = 3
_CATEGORIES = (h.VANISHED, h.APPEARED)
_NUMBERS = (h.LEVEL, h.SPREAD)
_KINDS = dict.fromkeys(_CATEGORIES, "category")


def judge(
    period: Period, history: Sequence[Period], every: Every, key: str = "", muted: Collection[str] = ()
) -> None:
    """Give `period` its bands, alerts and status, against the periods before it."""
    learnt = [each for each in history if each.is_learnt]
    shifts = h.category_shifts(period, learnt)
    h.with_shifts(period, shifts)
    set_bands(period, history, every, key)
    period.breaches = [each for each in period.breaches if alert_id(each) not in muted]
    schema = next((each.schema for each in reversed(learnt) if each.rows), period.schema)
    # A column with no values is saved as any type.
    period.schema |= {name: kind for name, kind in schema.items() if period.schema.get(name) == h.NO_TYPE}
    changes = schema_changes(schema, period.schema) if period.rows else {}
    changed = [each for name in changes if alert_id(each := Measure(h.SCHEMA, name)) not in muted]
    changed += [Measure(h.MODEL)] if period.unscored and h.MODEL not in muted else []
    causes = _causes(period, changed + period.breaches, shifts)
    sentences = Sentences(period, every, shifts, changes)
    period.alerts = [_alert(period, every, sentences, *cause) for cause in causes]
    period.status = h.ALERTED if causes else h.HEALTHY
    with_rows = [*(each for each in history if each.rows), period]
    if has_lasted([each.status == h.ALERTED and _only_adds(each) for each in with_rows[-LASTING:]]):
        period.status, period.alerts = h.LASTED, []


def alert_id(measure: Measure) -> str:
    return str(Measure(_KINDS.get(measure.kind, measure.kind), measure.column))


def may_be_a_segment(period: Period) -> bool:
    """Whether the flagged rows, if they were new and fine, could account for every alert."""
    flagged = Measure(h.FLAGGED)
    return flagged in period.breaches and all(
        _has_grown(period, cause)
        or (cause.kind in (*_NUMBERS, h.FLAGGED) and _keeps_old_rows(period, flagged))
        for cause in (Measure.named(alert["measure"]) for alert in period.alerts)
    )


def _only_adds(period: Period) -> bool:
    """Rows that are flagged, with no new category to tell them by, are for the model to decide on."""
    causes = [Measure.named(alert["measure"]) for alert in period.alerts]
    is_plain = Measure(h.FLAGGED) not in period.breaches
    return all(_has_grown(period, each) and (is_plain or each.kind == h.APPEARED) for each in causes)


def _has_grown(period: Period, cause: Measure) -> bool:
    """More rows, a new category beside the old ones, or values where there were nulls."""
    if cause.kind == h.NULLS:
        # A filler would show in the column's other measures, and values that moved in another column's nulls.
        related = [each for each in period.breaches if each.kind == h.NULLS or each.column == cause.column]
        return all(
            each.kind == h.NULLS and period.measurements[each].value < period.bands[each].low
            for each in related
        )
    if cause.kind == h.APPEARED:
        return Measure(h.VANISHED, cause.column) not in period.breaches and _keeps_old_rows(period, cause)
    return cause.kind == h.ROWS and period.rows > period.bands[cause].high


def _keeps_old_rows(period: Period, new: Measure) -> bool:
    rows = period.bands.get(Measure(h.ROWS))
    return rows is not None and keeps_old_rows(
        period.rows * (1 - period.measurements[new].value), rows.expected
    )


def _causes(
    period: Period, breaches: list[Measure], shifts: dict[Measure, list[Shift]]
) -> list[tuple[Measure, list[Measure]]]:
    """Each cause, with the breaches that it explains. The surest explanations go first."""
    left, causes = list(breaches), []

    def take(candidates: Sequence[Measure], explains: Callable[[Measure, Measure], bool]) -> None:
        for cause in candidates:
            if cause in left:
                effects = [each for each in left if each != cause and explains(cause, each)]
                left[:] = [each for each in left if each != cause and each not in effects]
                causes.append((cause, effects))

    def of(*kinds: str) -> list[Measure]:
        found = [each for each in left if each.kind in kinds]
        return sorted(found, key=lambda each: (kinds.index(each.kind), -_excess(period, each)))

    def moved(measure: Measure) -> float:
        return abs(period.measurements[measure].value - period.bands[measure].expected)

    def changed_unit(column: str) -> bool:
        """The level and the spread have both changed by one large factor."""
        level, spread = Measure(h.LEVEL, column), Measure(h.SPREAD, column)
        if spread not in breaches or not period.bands[spread].expected:
            return False
        now = period.measurements[spread].value
        factor = now / period.bands[spread].expected
        in_step = abs(period.measurements[level].value - factor * period.bands[level].expected) < 2 * now
        return in_step and not 1 / _UNIT_FACTOR < factor < _UNIT_FACTOR

    def same_column(cause: Measure, other: Measure) -> bool:
        """With the flagged rows, which any broken column brings about."""
        return other.column == cause.column or other.kind == h.FLAGGED

    def left_alike(other: Measure) -> bool:
        """Rows that a lost column no longer tells apart. True duplicates would add to the rows."""
        return (
            other.kind == h.REPEATS
            and Measure(h.ROWS) not in breaches
            and period.measurements[other].value < 1
        )

    def with_schema(cause: Measure, other: Measure) -> bool:
        return (
            Measure(h.SCHEMA, other.column) in breaches
            or other.kind in (h.FLAGGED, h.MODEL)
            or left_alike(other)
        )

    def with_nulls(cause: Measure, other: Measure) -> bool:
        twin = Measure(h.NULLS, other.column)
        together = twin in breaches and _MOST < moved(twin) / moved(cause) < 1 / _MOST
        return together or same_column(cause, other) or (left_alike(other) and moved(cause) > _MOST)

    def with_numbers(cause: Measure, other: Measure) -> bool:
        together = changed_unit(other.column) == changed_unit(cause.column)
        return same_column(cause, other) or (other.kind in _NUMBERS and together)

    def with_rows(cause: Measure, other: Measure) -> bool:
        """Rows that come or go move every other measure a little."""
        if other.kind in _CATEGORIES and other.column != cause.column and cause.kind != h.AGAIN:
            return moved(other) < 0.9 or (cause.kind in _CATEGORIES and moved(cause) >= _MOST)
        return True

    take(of(h.SCHEMA), with_schema)
    take([each for each in of(h.NULLS) if moved(each) > _MOST], with_nulls)
    take(
        [each for each in of(*_NUMBERS) if changed_unit(each.column)],
        with_numbers,
    )
    take(of(h.AGAIN, h.REPEATS), with_rows)
    take(of(h.KEYS), lambda cause, other: same_column(cause, other) or other.kind in (h.KEYS, h.ROWS))
    # One airport explains the routes that went with it, and not the other way round.
    by_size = sorted(of(*_CATEGORIES), key=lambda each: -abs(shifts[each][0].now - shifts[each][0].usual))
    few = [each for each in by_size if len(shifts[each]) <= _FEW_CATEGORIES]
    take([each for each in few if Measure(h.NULLS, each.column) not in left], with_rows)
    take(of(h.ROWS), with_rows)
    take(of(h.NULLS), with_nulls)
    take(of(*_NUMBERS), lambda cause, other: with_numbers(cause, other) or other.kind in _CATEGORIES)
    take(by_size, with_rows)
    take(of(h.MODEL, h.FLAGGED), same_column)
    return causes


def _excess(period: Period, measure: Measure) -> float:
    """How many times as far from what was expected as the band allows."""
    if measure not in period.bands:
        return 0.0
    value, band = period.measurements[measure].value, period.bands[measure]
    allowed = band.high - band.expected if value > band.expected else band.expected - band.low
    return abs(value - band.expected) / max(allowed, 1e-12)


def _alert(
    period: Period, every: Every, sentences: Sentences, cause: Measure, effects: list[Measure]
) -> Alert:
    band = period.bands.get(cause)
    return {
        "id": alert_id(cause),
        "period": every.label(period.start),
        "kind": _KINDS.get(cause.kind, cause.kind),
        "column": cause.column or None,
        "text": sentences.of(cause, effects, with_values=True),
        "text_without_values": sentences.of(cause, effects, with_values=False),
        "measure": str(cause),
        "value": period.measurements[cause].value if band else None,
        "low": band and band.low,
        "high": band.high if band and band.high < float("inf") else None,
        "effects": list(map(str, effects)),
    }
