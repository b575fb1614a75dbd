"""The monitor's part of a period's page. It ends with that period, so later nights leave it true."""

from sdcor_spark.monitoring.judging.sentences import title
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import FLAGGED_SHARE, ROW_COUNT, Period
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.monitoring.state.pages import commands, queries
from sdcor_spark.monitoring.state.pages.alerts import alerts_on, card, status_of
from sdcor_spark.monitoring.state.pages.measures import chart, judged_in, point
from sdcor_spark.monitoring.state.privacy import Shown
from sdcor_spark.report.monitor.cards import PeriodPage, Reading
from sdcor_spark.report.monitor.chart import MOST_POINTS


def contents_of(ledger: Ledger, shown: Shown, period: Period) -> PeriodPage:
    drawn = [*ledger.before(period.start), period][-MOST_POINTS:]
    alerts, measures = alerts_on(ledger, period), judged_in([period], shown)
    by_column = sorted(measures, key=lambda each: each.column)
    readings = [Reading(title(each), point(ledger, shown, period, each)) for each in by_column]
    undoable = ledger.undoable()[-1:]
    is_undoable = bool(undoable) and ledger.label(period) in ledger.periods_of(undoable[0])
    return PeriodPage(
        table=ledger.table,
        every=ledger.every.name,
        label=ledger.label(period),
        status=status_of(period, alerts),
        rows=period.rows,
        flagged=period.flagged,
        cards=[card(ledger, shown, each, drawn) for each in alerts],
        is_holiday=bool(period.holidays),
        charts=[chart(ledger, shown, drawn, each) for each in (ROW_COUNT, FLAGGED_SHARE) if each in measures],
        readings=sorted(readings, key=lambda each: (each.point.mark != m.ALERTED, not each.point.mark)),
        query=queries.of_period(ledger, period),
        redo=commands.to_judge_again(ledger, [ledger.label(period)]),
        undo=commands.to_undo(ledger, undoable[0]) if is_undoable else None,
    )
