"""The ledger as it is saved: one JSON document, compressed."""

import base64
import gzip
import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime
from functools import cache
from typing import Any

import numpy as np

from sdcor_spark.core.records import Codec, by_name, optional, record
from sdcor_spark.core.stats.sketches import Checksum, Distinct
from sdcor_spark.monitoring.judging.rules import Mute
from sdcor_spark.monitoring.measuring.census import Census
from sdcor_spark.monitoring.measuring.clock import Clock
from sdcor_spark.monitoring.measuring.column_roles import ColumnRoles
from sdcor_spark.monitoring.measuring.measures import (
    Band,
    Measure,
    Measurement,
    Numbers,
    Period,
    Segment,
    Version,
)
from sdcor_spark.monitoring.measuring.periods import EVERY
from sdcor_spark.monitoring.measuring.segments import SegmentTotals
from sdcor_spark.monitoring.state.ledger import (
    Acceptance,
    AcceptedAlert,
    Ledger,
    Preferences,
    Rewrite,
    SeenChange,
)
from sdcor_spark.monitoring.state.migrations import MIGRATIONS
from sdcor_spark.monitoring.tables.file_index import FileIndex, FileTimes
from sdcor_spark.monitoring.tables.origin import Layout, Origin

FORMAT = 2


class NewerFormat(Exception):
    pass


def saved(ledger: Ledger) -> bytes:
    document = _LEDGER.write(ledger) | {"format": FORMAT}
    return gzip.compress(json.dumps(document, separators=(",", ":")).encode(), compresslevel=1, mtime=0)


def loaded(data: bytes) -> Ledger:
    document = json.loads(gzip.decompress(data))
    found = document["format"]
    if found > FORMAT:
        raise NewerFormat(found)
    for step in range(found, FORMAT):
        document = MIGRATIONS[step](document)
    return _LEDGER.read(document)


def _listed(codec: Codec) -> Codec:
    return Codec(lambda values: list(map(codec.write, values)), lambda tree: list(map(codec.read, tree)))


def _keyed(key: Codec, value: Codec) -> Codec:
    return Codec(
        lambda values: {key.write(name): value.write(each) for name, each in values.items()},
        lambda tree: {key.read(name): value.read(each) for name, each in tree.items()},
    )


def _in_order(kind: Callable[..., Any]) -> Codec:
    """A named tuple of plain values."""
    return Codec(list, lambda tree: kind(*tree))


def _plain_fields(kind: Callable[..., Any]) -> Codec:
    return Codec(asdict, lambda tree: kind(**tree))


def _array(dtype: str) -> Codec:
    return Codec(
        lambda values: base64.b64encode(np.asarray(values, dtype).tobytes()).decode(),
        lambda text: np.frombuffer(base64.b64decode(text), dtype),
    )


_PLAIN = Codec(lambda value: value, lambda tree: tree)
_TIME = Codec(datetime.isoformat, datetime.fromisoformat)
_MEASURE = Codec(str, cache(Measure.named))
_MEASURES = _listed(_MEASURE)
_VALUES = _keyed(_MEASURE, _PLAIN)
_CENSUS = record(
    Census,
    rows=_PLAIN,
    checksum=optional(record(Checksum, sums=_array("<i8"))),
    columns=Codec(sorted, frozenset),
)
_TOTALS = Codec(
    lambda totals: [[*key, each.tolist()] for key, each in totals.items()],
    lambda tree: {(column, value): np.array(each) for column, value, each in tree},
)
_PERIOD = record(
    Period,
    start=_TIME,
    measurements=_keyed(_MEASURE, _in_order(Measurement)),
    numbers=by_name(_in_order(Numbers)),
    contents=optional(record(Distinct, hashes=_array("<u8"), counts=_array("<i8"), size=_PLAIN)),
    versions=_listed(
        Codec(
            lambda each: [each.age, _VALUES.write(each.values)],
            lambda tree: Version(tree[0], _VALUES.read(tree[1])),
        )
    ),
    segments=_keyed(_MEASURE, _in_order(Segment)),
    bands=_keyed(_MEASURE, _in_order(Band)),
    **dict.fromkeys(["breaches", "steps", "early"], _MEASURES),
    **dict.fromkeys(
        ["rows", "schema", "categories", "flagged", "findings", "unscored", "unreadable"], _PLAIN
    ),
    **dict.fromkeys(
        ["only_breaching", "unchecked", "formats", "modes", "length_deviations", "times", "placeholders"],
        _PLAIN,
    ),
    **dict.fromkeys(["holidays", "age", "has_report", "is_in_model", "status", "alerts"], _PLAIN),
)
_ACCEPTANCE = record(
    Acceptance,
    alerts=_listed(_in_order(AcceptedAlert)),
    mutes=_listed(_in_order(Mute)),
    **dict.fromkeys(["rewrites", "cleared", "latest", "model", "unlearnt"], _PLAIN),
)
_REWRITE = record(
    Rewrite, originals=by_name(_CENSUS), **dict.fromkeys(["number", "alert", "found", "is_reported"], _PLAIN)
)
_LEDGER = record(
    Ledger,
    clock=optional(_plain_fields(Clock)),
    every=Codec(lambda every: every.name, EVERY.__getitem__),
    preferences=_plain_fields(Preferences),
    origin=_plain_fields(Origin),
    layout=_plain_fields(Layout),
    roles=_plain_fields(ColumnRoles),
    periods=_listed(_PERIOD),
    usual_segments=optional(
        record(
            SegmentTotals,
            measures=Codec(_MEASURES.write, lambda tree: tuple(_MEASURES.read(tree))),
            totals=_TOTALS,
        )
    ),
    acceptances=_listed(_ACCEPTANCE),
    index=record(FileIndex, files=optional(by_name(_in_order(FileTimes)))),
    censuses=optional(_keyed(_TIME, _CENSUS)),
    rewrites=_listed(_REWRITE),
    seen_changes=_listed(_in_order(SeenChange)),
    **dict.fromkeys(["until", "last_cut", "watched_from"], _TIME),
    **dict.fromkeys(["table", "address", "zone", "choices", "keep_periods", "model"], _PLAIN),
    **dict.fromkeys(["untimed", "untimed_judged", "looks", "unlearnt", "stale"], _PLAIN),
    **dict.fromkeys(["reported", "finished", "unposted", "posted", "changed", "version"], _PLAIN),
)
