"""`STATE/history/`: the tables' own histories side by side, in a file for each week."""

import io
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from sdcor_spark.monitoring.lake.records import TableRecord
from sdcor_spark.monitoring.lake.state import LakeState, Register
from sdcor_spark.monitoring.state.views import HISTORY, HISTORY_SCHEMA

_SCHEMA = HISTORY_SCHEMA.insert(0, pa.field("table_name", pa.string()))


def update_history(
    lake: LakeState, register: Register, judged: Sequence[TableRecord], pool: Executor
) -> None:
    """Write again each week of which one of the `judged` tables has another file than before."""
    weeks = set[str]()
    for record, now in zip(judged, pool.map(partial(_stamps, lake), judged), strict=True):
        weeks |= {week for week in {*now, *record.history} if now.get(week) != record.history.get(week)}
        record.history = now
    wanted = {week for record in register.tables.values() for week in record.history}
    weeks |= wanted - set(lake.storage.list(lake.folder.uri(HISTORY)))
    for week in sorted(weeks):
        records = [each for _, each in sorted(register.tables.items()) if week in each.history]
        if records:
            files = pool.map(partial(_read, lake, week), records)
            lake.folder.write([(f"{HISTORY}/{week}", _joined(week, records, files))])
        else:
            lake.folder.delete(lake.folder.uri(HISTORY, week))


def _stamps(lake: LakeState, record: TableRecord) -> dict[str, list[int]]:
    found = lake.storage.stamps(lake.folder.uri(record.folder, HISTORY))
    return {name: list(stamp) for name, stamp in found.items() if name.endswith(".parquet")}


def _read(lake: LakeState, week: str, record: TableRecord) -> bytes:
    with suppress(FileNotFoundError):
        return lake.storage.read_bytes(lake.folder.uri(record.folder, HISTORY, week))
    return b""


def _joined(week: str, records: Sequence[TableRecord], files: Iterable[bytes]) -> bytes:
    joined = io.BytesIO()
    with pq.ParquetWriter(joined, _SCHEMA) as writer:
        for record, file in zip(records, files, strict=True):
            try:
                lines = pq.ParquetFile(pa.BufferReader(file)).read(use_threads=False)
            except pa.ArrowException:  # It is gone or cut short. Its table's next run finds it anew.
                del record.history[week]
                continue
            writer.write_table(lines.add_column(0, _SCHEMA[0], pa.repeat(record.name, len(lines))))
    return joined.getvalue()
