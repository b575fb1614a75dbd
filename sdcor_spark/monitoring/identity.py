"""A state belongs to one table. At another address, that is the table which has the same rows."""

from sdcor_spark.errors import InputError
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Measure, Period
from sdcor_spark.monitoring.reader import TableReader
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.monitoring.tables.sources import TableSource

_COMPARED_PERIODS = 7
_MOST = 0.5
# Of a column's spread. Two readings of the same rows differ a little, as their batches do.
_SAME_LEVEL = 0.02


def require_same_table(ledger: Ledger, source: TableSource, reader: TableReader, state: str) -> None:
    has_moved = source.address != ledger.address if ledger.address else source.name != ledger.table
    if has_moved and not _has_the_same_rows(ledger, source, reader):
        raise InputError(
            f"{state} watches {ledger.address or ledger.table}, and {source.address} does not hold the rows "
            "that it has judged. Give that table, or name a new folder."
        )
    ledger.table, ledger.address = source.name, source.address


def _has_the_same_rows(ledger: Ledger, source: TableSource, reader: TableReader) -> bool:
    known = [each for each in ledger.periods if each.rows][
        -(1 if ledger.every.is_run else _COMPARED_PERIODS) :
    ]
    if not known:
        return True
    now = reader.measure([each.start for each in known]).periods
    if ledger.every.is_run and ledger.address and source.is_gone(ledger.address):
        # A snapshot that was rebuilt as it moved has only its columns to be known by.
        return known[0].schema.keys() == now[known[0].start].schema.keys()
    matches = [_are_alike(each, now[each.start]) for each in known if now[each.start].rows]
    return bool(matches) and sum(matches) >= _MOST * len(matches)


def _are_alike(old: Period, new: Period) -> bool:
    if old.contents and new.contents and new.contents.shared_with(old.contents)[0] > _MOST:
        return True
    # A column was added or dropped, or the state's release kept no hashes that compare.
    levels = [each for each in old.measurements if each.kind == m.LEVEL and each in new.measurements]
    is_comparable = old.contents is None or (old.schema.keys() != new.schema.keys() and bool(levels))
    return (
        is_comparable
        and old.rows == new.rows
        and all(
            abs(old.value(each) - new.value(each)) <= _SAME_LEVEL * old.value(Measure(m.SPREAD, each.column))
            for each in levels
        )
    )
