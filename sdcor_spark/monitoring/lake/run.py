"""`monitor_all`: find a lake's tables, judge them side by side, and tell of the night once."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor, as_completed
from typing import Any
from uuid import uuid4

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.job.config import read_config
from sdcor_spark.job.overlap import refuse_overlap
from sdcor_spark.job.runs import GateTripped
from sdcor_spark.monitoring.lake.discovery import Lake, LakeSource, find_lake
from sdcor_spark.monitoring.lake.history import update_history
from sdcor_spark.monitoring.lake.notices import listeners_of, post_news, queue
from sdcor_spark.monitoring.lake.options import LakeOptions, fits
from sdcor_spark.monitoring.lake.records import MISSING, TableRecord
from sdcor_spark.monitoring.lake.state import LakeState, Register
from sdcor_spark.monitoring.lake.table_run import TableRun
from sdcor_spark.monitoring.lake.views import LakeSummary, show
from sdcor_spark.monitoring.measuring.periods import wall_clock
from sdcor_spark.monitoring.notices import post_failure
from sdcor_spark.monitoring.run import zone_of
from sdcor_spark.monitoring.state.views import PAGE
from sdcor_spark.phases import Phases
from sdcor_spark.redact import logger_for, redact
from sdcor_spark.spark.shipping import ship_package
from sdcor_spark.spark.threads import threads_of

log = logger_for(__name__)

MOST_TABLES = 10_000
# What a config file may say to the command alone.
_OF_THE_COMMAND = ("source", "output", "master", "quiet", "verbose")


def monitor_all(
    spark: SparkSession | None, source: LakeSource, output: str, config: str | None = None, **options: Any
) -> LakeSummary:
    """Watch every table of a database or a folder, with the state in `output`. Alerts raise GateTripped.

    `source` may also be a dict of tables by name, and one of Arrow tables needs no session. `tables` holds
    each table's own options, by its name or a pattern. Keywords win over the TOML file `config`.
    """
    filed = read_config(config) if config else {}
    asked = LakeOptions({name: each for name, each in filed.items() if name not in _OF_THE_COMMAND} | options)
    try:
        with threads_of(spark, asked.watching.parallel) as pool:
            summary = _watch(LakeState(spark, output), source, asked, pool)
    except Exception as error:
        if asked.monitoring.webhook:
            name = redact(os.fspath(source)) if isinstance(source, str | os.PathLike) else "a lake"
            post_failure(asked.monitoring.webhook, name, error)
        raise
    if summary["alerts"]:
        raise GateTripped(summary)
    return summary


def _watch(state: LakeState, source: LakeSource, asked: LakeOptions, pool: Executor) -> LakeSummary:
    """Each step is saved before the next, so a killed run at worst posts an alert twice."""
    phases, night = Phases(), _night(state, asked)
    with phases("list", "Listing the lake's tables"):
        register = state.read()
        lake = find_lake(state.folder.spark, source, asked.named, pool)
        register = _enrolled(state, register, lake, asked, night)
    runs = _table_runs(state, register, lake, asked)
    new = [each.record.name for each in runs if each.record.verdict is None]
    with phases("tables", f"Judging {len(runs):,} tables"):
        for done, future in enumerate(as_completed([pool.submit(each.run) for each in runs]), 1):
            future.result()
            log.info("Finished %s of %s tables", done, len(runs))

    with phases("publish", "Writing the lake's page and history"):
        lake_url = asked.monitoring.webhook
        listeners = [
            listener
            for name in register.watched
            for listener in listeners_of(register.tables[name], lake_url, asked.of_table(name).get("webhook"))
        ]
        queue(listeners, {each.record.name: each.unposted for each in runs})
        update_history(state, register, [each.record for each in runs if not each.is_rested], pool)
        state.commit(register)
        summary = show(state, register)
        page = asked.watching.page_url or f"{state.folder.address}/{PAGE}"
        posted = post_news(listeners, register.source, page)
        if posted:
            summary["webhook"] = posted
            state.commit(register)
        list(pool.map(TableRun.finish, runs))
    for each in runs:
        summary["tables"][each.record.name] |= {"judged": each.judged, "is_new": each.record.name in new}
    summary.update(seconds=phases.elapsed, phases=phases.seconds)
    return summary


def _night(state: LakeState, asked: LakeOptions) -> str:
    zone = zone_of(state.folder.spark, asked.monitoring)
    until, now = (wall_clock(text, zone, "--until") for text in (asked.monitoring.until, None))
    if asked.monitoring.until and until > now:
        raise InputError(f"--until is in the future: it is {now:%Y-%m-%d %H:%M} ({zone}).")
    return f"{until:%Y-%m-%dT%H:%M}"


def _enrolled(
    state: LakeState, register: Register | None, lake: Lake, asked: LakeOptions, night: str
) -> Register:
    """With the tables that have appeared, and an alert for each that is not there."""
    found = [each.name for each in lake.tables if asked.watching.takes(each.name)]
    if len(found) > MOST_TABLES:
        raise InputError(
            f"{lake.address} has {len(found):,} tables, and a run takes {MOST_TABLES:,}. Use --include."
        )
    if register is None:
        if not found:
            fitting = " that fits --include and --exclude" if lake.tables else ""
            raise InputError(f"{lake.address} holds no table{fitting}.")
        refuse_overlap(state.folder.spark, state.folder.path, lake.paths, ("output", "table"))
        register = Register(lake.address)
    elif register.source != lake.address and register.tables.keys().isdisjoint(found):
        raise InputError(
            f"{state.folder.path} watches {register.source}, and {lake.address} has none of its tables. "
            "Give that lake, or name a new folder."
        )
    register.source, register.night, register.run = lake.address, night, uuid4().hex
    missing = _missing(state, register, found, asked)
    register.watched = [*found, *missing]
    for name in filter(asked.watching.takes, register.tables.keys() - set(register.watched)):
        del register.tables[name]  # It went before it was ever judged.
    for name in register.watched:
        record = register.tables.setdefault(name, TableRecord(name))
        record.owner = asked.of_table(name).get("owner")
        if name in missing:
            record.raise_problem(MISSING, night, missing[name], missing[name])
        else:
            record.is_dropped = False
    state.commit(register, takes_over=True)
    return register


def _missing(
    state: LakeState, register: Register, found: Sequence[str], asked: LakeOptions
) -> dict[str, str]:
    """What to say of each table that has a state or a section of the config, and is not in the lake."""
    gone = register.tables.keys() - set(found)
    missing = {
        name: "The table is gone."
        for name in sorted(filter(asked.watching.takes, gone))
        if state.of_table(register.tables[name]).version()
    }
    for name in filter(asked.watching.takes, asked.named):
        if not any(fits(each, name) for each in (*found, *missing)):
            missing[name] = f"The config names this table, which is not there.{did_you_mean(name, found)}"
    return missing


def _table_runs(state: LakeState, register: Register, lake: Lake, asked: LakeOptions) -> list[TableRun]:
    tables = [each for each in lake.tables if asked.watching.takes(each.name)]
    # Rounded up to a power of two, so that one more table seldom moves the others' bands.
    budget_shares = 1 << (len(register.tables) - 1).bit_length()
    if state.folder.spark:
        ship_package(state.folder.spark)
    runs = []
    for table in tables:
        record, options = register.tables[table.name], asked.of_table(table.name)
        runs.append(TableRun(table, record, state.of_table(record), options, budget_shares, register.night))
    return runs
