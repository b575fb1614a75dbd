"""The first run on a state of an earlier release reads its periods again, for what that did not keep."""

from sdcor_spark.monitoring.first_run import FirstRun
from sdcor_spark.monitoring.judging.categories import measure_categories
from sdcor_spark.monitoring.judging.past import judge_past
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.census import NO_ROWS, Census
from sdcor_spark.monitoring.measuring.measures import Period
from sdcor_spark.monitoring.reader import Counted, TableReader
from sdcor_spark.monitoring.state.ledger import Ledger


def complete(ledger: Ledger, reader: TableReader, first_run: FirstRun) -> Counted:
    """What was measured stays as it is. Returns the periods' rows as they now are, to judge any change."""
    starts = [each.start for each in ledger.periods]
    first_run.take_censuses(starts[-1] + ledger.every.length)
    first_run.survey(starts)
    now = reader.measure(starts)
    ledger.usual_segments = now.segments
    ledger.censuses = {start: each for start, each in (ledger.censuses or {}).items() if start not in starts}
    for period in (each for each in ledger.periods if each.rows):
        new = now.periods[period.start]
        ledger.censuses[period.start] = (
            now.censuses[period.start] if new.rows == period.rows else Census(period.rows)
        )
        if new.rows:
            _add_measures(period, new)
    first_run.spread_untimed(ledger.periods)
    for place, period in enumerate(ledger.periods):
        kept = period.measurements
        measure_categories(period, ledger.periods[:place], ledger.rules, in_bulk_only=True)
        period.measurements |= kept
    past = [each for each in ledger.periods if each.status == m.PAST]
    if any(each.rows for each in past):
        judge_past(past, ledger.rules)
    ledger.changed += map(ledger.label, ledger.recent())
    readable = [start for start in starts if not now.periods[start].unreadable]
    return Counted({start: now.censuses.get(start, NO_ROWS) for start in readable}, set(), {})


def _add_measures(period: Period, new: Period) -> None:
    """Counts are scaled to the rows that the period had when it was judged."""

    def scaled(counts: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
        share = period.rows / new.rows
        return {name: {value: rows * share for value, rows in each.items()} for name, each in counts.items()}

    period.measurements = new.measurements | period.measurements
    period.numbers |= new.numbers
    period.categories |= scaled(new.categories)
    period.formats, period.modes = scaled(new.formats), scaled(new.modes)
    period.contents, period.length_deviations, period.times = new.contents, new.length_deviations, new.times
