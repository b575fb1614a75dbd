"""What a monitor with `--report-rows 0` keeps out of its pages, summaries and history."""

import io
import json
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sdcor_spark.job.reporting import CONTENTS, PAGE, period_page, rebuild
from sdcor_spark.job.summaries import SUMMARY, as_json
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Alert, Band, Measure, Period
from sdcor_spark.report.monitor.cards import PeriodPage
from sdcor_spark.report.privacy import WITHHELD, is_common, with_alerts_withheld
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.paths import child

# The others are counts and shares.
_IN_A_COLUMNS_UNITS = (m.LEVEL, m.SPREAD)


class Shown:
    """The figures that may be shown. An average of a few rows gives them away, and so does its band."""

    def __init__(self, periods: Sequence[Period], is_private: bool) -> None:
        self._is_private = is_private
        self._ever_sparse = {
            measure for period in periods for measure in period.measurements if self._hides(period, measure)
        }

    def value(self, period: Period, measure: Measure) -> float | None:
        if measure not in period.measurements or self._hides(period, measure):
            return None
        return period.measurements[measure].value

    def band(self, period: Period, measure: Measure) -> Band | None:
        return None if measure in self._ever_sparse else period.bands.get(measure)

    def alerts(self, period: Period) -> list[Alert]:
        return [self.alert(each) for each in period.alerts]

    def alert(self, alert: Alert) -> Alert:
        shown = alert | {"since": alert["since"]["period"]}
        without_values = shown.pop("text_without_values")
        if not self._is_private:
            return shown
        figures = ("value", "low", "high") if Measure.named(alert["measure"]) in self._ever_sparse else ()
        return shown | {"text": without_values} | dict.fromkeys(figures)

    def _hides(self, period: Period, measure: Measure) -> bool:
        if not self._is_private or measure.kind not in _IN_A_COLUMNS_UNITS:
            return False
        return not is_common(period.measurements[measure].rows, period.rows)


def private_history(file: bytes) -> bytes:
    """A file that was written before the monitor became private. It does not say which figures are safe."""
    lines = pq.read_table(pa.BufferReader(file))
    is_in_units = pc.is_in(lines["measure"], pa.array(_IN_A_COLUMNS_UNITS))
    columns = {name: lines[name] for name in lines.column_names}
    for name in ("value", "low", "expected", "high"):
        columns[name] = pc.if_else(is_in_units, None, lines[name])
    columns["alert"] = pc.if_else(lines["alert"].is_valid(), WITHHELD, lines["alert"])
    written = io.BytesIO()
    pq.write_table(pa.table(columns), written)
    return written.getvalue()


def make_result_private(storage: Storage, folder: str) -> None:
    """The same for a period's folder. Its flagged rows are the owner's to delete."""
    summary_file, report_file = child(folder, SUMMARY), child(folder, CONTENTS)
    if not storage.exists(summary_file):
        return
    if storage.exists(report_file):
        rebuild(folder, report_rows=0)
    else:
        summary = with_alerts_withheld(json.loads(storage.read_bytes(summary_file)))
        storage.write_bytes(summary_file, as_json(summary))
        storage.write_bytes(child(folder, PAGE), period_page(PeriodPage.of_summary(summary)))
