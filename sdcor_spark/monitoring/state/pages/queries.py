"""For each alert, the Spark SQL that shows its rows in the monitored table."""

from copy import copy
from datetime import datetime
from typing import NamedTuple

from sdcor_spark.columns.sql_text import literal, quoted
from sdcor_spark.inputs.catalog import name_parts
from sdcor_spark.job.reporting import SCORES
from sdcor_spark.monitoring.judging.categories import measure_categories
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Alert, Measure, Period
from sdcor_spark.monitoring.state.ledger import PERIODS, Ledger
from sdcor_spark.report.monitor.cards import Code
from sdcor_spark.storage.paths import escape_glob
from sdcor_spark.table.scoring.scorer import OutputColumns

# SQL can read these by their path alone. Text needs its reader's options, and a DataFrame has no name.
_READ_BY_PATH = ("parquet", "orc", "delta")
_VIEW, _COPIES = "monitored", "sdcor_copies"


class _Query(NamedTuple):
    gives: str
    conditions: tuple[str, ...] = ()
    select: str = "*"
    ending: str = ""


def of_period(ledger: Ledger, period: Period) -> Code | None:
    return _code(ledger, _during(ledger, [period.start]), _all_rows(ledger)) if period.rows else None


def of_rewrite(ledger: Ledger, labels: list[str]) -> Code:
    during = _during(ledger, list(map(datetime.fromisoformat, labels)))
    return _code(ledger, during, _Query("the rows that are there now"))


def of_alert(ledger: Ledger, period: Period, alert: Alert) -> Code | None:
    """None if there are no rows to show."""
    measure = Measure.named(alert["measure"])
    if measure.kind == m.UNTIMED and ledger.clock:
        return _code(ledger, [ledger.clock.untimed_condition()], _Query("all the rows with no time"))
    if not period.rows or measure.kind in (m.UNREADABLE, m.UNCHANGED):
        return None
    has_scores = period.has_report and ledger.preferences.report_rows and period.start >= ledger.oldest_kept
    if measure.kind in (m.FLAGGED, m.ORPHAN) and has_scores:
        return _of_scores(ledger, alert["period"], measure)
    query = _query(ledger, period, measure, alert["side"] == m.HIGH)
    cause = Measure(m.LEVEL, measure.column) if measure.kind == m.SPREAD else measure
    segment = period.segments.get(cause)
    if segment and segment.column in period.schema and ledger.preferences.report_rows:
        in_segment = _is_among(_column(ledger, segment.column), [segment.value])
        query = query._replace(
            gives=f"{query.gives}, for that segment only", conditions=(*query.conditions, in_segment)
        )
    return _code(ledger, _during(ledger, [period.start]), query)


def _of_scores(ledger: Ledger, label: str, measure: Measure) -> Code:
    """The table itself does not say which rows these are."""
    scores = f"{ledger.origin.output}/{PERIODS}/{label}/{SCORES}"
    text = f"SELECT * FROM parquet.{quoted(escape_glob(scores))}"
    if measure.kind == m.FLAGGED:
        return Code("query", "This Spark SQL returns the flagged rows.", text)
    is_orphan = f"r.kind = '{m.ORPHAN}' AND r.column = {literal(measure.column)}"
    text += f"\nWHERE exists({OutputColumns().reasons_col}, r -> {is_orphan})"
    return Code("query", "This Spark SQL returns the rows that refer to nothing.", text)


def _query(ledger: Ledger, period: Period, measure: Measure, is_high: bool) -> _Query:
    name, column = measure.column, _column(ledger, measure.column)
    if measure.kind == m.REPEATS and is_high:
        return _repeated("the rows that are repeated", "to_json(struct(*))")
    key = [_column(ledger, each) for each in ledger.key]
    is_of_the_key = measure in (
        Measure(m.KEYS, ", ".join(ledger.key)),
        Measure(m.DUPLICATE, "+".join(ledger.key)),
    )
    if is_of_the_key and is_high:
        is_given = " OR ".join(f"{each} IS NOT NULL" for each in key)
        return _repeated("the rows that share a key", ", ".join(key), f"({is_given})")
    if measure.kind == m.RULE and name in ledger.preferences.rules:
        return _Query("the rows that break the rule", (f"NOT {_bracketed(ledger.preferences.rules[name])}",))
    if name not in period.schema:  # It is of the whole table, of a column that was dropped, or of items.
        return _all_rows(ledger)
    order = "DESC NULLS LAST" if is_high else "NULLS LAST"
    match measure.kind:
        case m.KEYS if is_high:
            return _repeated(f"the rows that share a value of {name}", column, f"{column} IS NOT NULL")
        case m.NULLS:
            may_be_nan = period.schema[name] in ("float", "double")
            is_null = f"({column} IS NULL OR isnan({column}))" if may_be_nan else f"{column} IS NULL"
            if is_high:
                return _Query(f"the rows where {name} is null", (is_null,))
            return _Query(f"the rows where {name} is filled", (f"NOT {is_null}",))
        case m.LEVEL | m.SPREAD:
            return _Query(f"the rows, in order of {name}", ending=f"ORDER BY {column} {order}")
        case m.LENGTH:
            length = f"length(CAST({column} AS STRING))"
            return _Query(f"the rows, by the length of {name}", ending=f"ORDER BY {length} {order}")
        case m.APPEARED if ledger.preferences.report_rows:
            shifts = measure_categories(copy(period), ledger.before(period.start), ledger.rules)
            values = [each.category for each in shifts.get(measure, [])]
            if values:
                return _Query(f"the rows with a new value of {name}", (_is_among(column, values),))
    if measure.kind in m.CATEGORIES:
        ending = f"GROUP BY {column} ORDER BY 2 DESC"
        return _Query(f"how many rows have each value of {name}", (), f"{column}, count(*)", ending)
    return _all_rows(ledger)


def _all_rows(ledger: Ledger) -> _Query:
    return _Query("the table's rows" if ledger.every.is_run else f"the {ledger.every.name}'s rows")


def _repeated(gives: str, alike: str, *conditions: str) -> _Query:
    return _Query(gives, conditions, f"*, count(*) OVER (PARTITION BY {alike}) AS {_COPIES}")


def _code(ledger: Ledger, during: list[str], query: _Query) -> Code:
    table, where = _table(ledger), ledger.origin.where
    conditions = [*during, *query.conditions]
    if where:
        conditions.append(_bracketed(where))
    lines = [f"SELECT {query.select} FROM {table or _VIEW}"]
    lines += [f"{'  AND' if place else 'WHERE'} {each}" for place, each in enumerate(conditions)]
    text = "\n".join(filter(None, [*lines, query.ending]))
    if query.select.endswith(_COPIES):
        text = f"SELECT * FROM (\n{text}\n) WHERE {_COPIES} > 1"
    purpose = f"This Spark SQL returns {query.gives}."
    if ledger.every.is_run:
        purpose += " It reads the table as it is now."
    if not table:
        purpose += f' First make a view of your table, with df.createOrReplaceTempView("{_VIEW}").'
    return Code("query", purpose, text)


def _bracketed(condition: str) -> str:
    """A line break ends any comment in it."""
    return f"({condition}\n)" if "--" in condition else f"({condition})"


def _table(ledger: Ledger) -> str | None:
    origin, format = ledger.origin, ledger.layout.format
    if origin.input is None or origin.options:
        return None
    if name_parts(origin.input):
        return origin.input
    return f"{format}.{quoted(origin.input)}" if format in _READ_BY_PATH else None


def _during(ledger: Ledger, starts: list[datetime]) -> list[str]:
    return [ledger.clock.condition(ledger.every.spans(starts))] if ledger.clock else []


def _column(ledger: Ledger, name: str) -> str:
    return quoted(*ledger.layout.struct_fields.get(name, [name]))


def _is_among(column: str, values: list[str]) -> str:
    """Spellings that differ in case or in surrounding spaces are one category."""
    listed = ", ".join(literal(each.strip().lower()) for each in values)
    return f"lower(trim(CAST({column} AS STRING))) IN ({listed})"
