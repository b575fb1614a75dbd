"""What a lake decides before it judges: its tables, their time columns, their options and their folders."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark import InputError
from sdcor_spark.job.cli.arguments import parse
from sdcor_spark.monitoring.lake.discovery import in_folder
from sdcor_spark.monitoring.lake.options import LakeOptions
from sdcor_spark.monitoring.lake.records import TableRecord
from sdcor_spark.monitoring.lake.time_column import choose_time
from sdcor_spark.monitoring.measuring.periods import EVERY
from sdcor_spark.storage import storage_at
from sdcor_spark.table.in_memory import ArrowTable
from tests.monitor.nights import DAY, days, events

AT = events(days(60), lambda _: 40)["at"]
RANDOM = np.random.default_rng(0)
LAG = pd.to_timedelta(RANDOM.random(len(AT)), "D").round("s").to_numpy()
TIME_COLUMNS = {
    "ordered before shipped": ({"shipped": AT + 3 * LAG, "ordered": AT}, ["ordered"]),
    "a customer's first day": ({"since": AT - 900 * LAG, "ordered": AT}, ["ordered"]),
    "a birthday": ({"born": AT - 9000 * DAY - 9000 * LAG}, None),
    "only a time of change": ({"lastModified": AT, "updated_at": AT, "DateEdited": AT}, None),
    "a name that only looks like one": ({"exchange_time": AT}, ["exchange_time"]),
    "another such name": ({"credited_at": AT}, ["credited_at"]),
    "mostly null": ({"cancelled": AT.where(RANDOM.random(len(AT)) < 0.3)}, None),
    "text": ({"name": "x", "day": AT.dt.strftime("%Y-%m-%d")}, ["day"]),
    "milliseconds": ({"ts": AT.astype("datetime64[ns]").astype("int64") // 10**6}, ["ts"]),
    "identifiers as large as times": ({"id": RANDOM.integers(2 * 10**8, 4 * 10**9, 100_000)}, None),
    "parts": ({"Day": AT.dt.day, "Month": AT.dt.month, "Year": AT.dt.year}, ["Year", "Month", "Day"]),
    "weekdays only": ({"at": AT[AT.dt.dayofweek < 5]}, ["at"]),
    "weekly": ({"at": AT[AT.dt.dayofweek == 0]}, None),
    "stopped last month": ({"at": AT - 30 * DAY}, ["at"]),
    "stopped last year": ({"at": AT - 365 * DAY}, None),
    "two days, long ago": ({"at": AT[days(3)[-1] > AT]}, None),
    "one time of loading": ({"loaded": [AT.max()] * 100}, None),
}


@pytest.mark.parametrize("case", TIME_COLUMNS)
def test_the_time_column_is_the_one_by_which_rows_arrive(case):
    columns, expected = TIME_COLUMNS[case]
    rows = pa.Table.from_pandas(pd.DataFrame(columns), preserve_index=False)
    until = (days(60)[-1] + DAY).to_pydatetime()
    assert choose_time(ArrowTable(rows), rows[:100], "UTC", EVERY["day"], until).columns == expected


def listed(folder, *files, named=()):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    with ThreadPoolExecutor(2) as pool:
        lake = in_folder(storage_at(str(folder)), str(folder), lambda name: name in named, pool)
    return {each.name: each for each in lake.tables}


def test_a_folders_tables_are_found_at_any_depth(tmp_path):
    tables = {
        "delta": "delta/_delta_log/0.json",
        "shop.db/iceberg": "shop.db/iceberg/metadata/v1.metadata.json",
        "shop.db/by_day": "shop.db/by_day/day=1/a.parquet",
        "dated": "dated/2024/01/a.csv",
        "flat": "flat/a.parquet",
        "rates.v2": "rates.v2.csv.gz",
        "flat.json": "flat.json",
        "batches": "batches/first/a.parquet",
    }
    others = ["README.md", "_tmp/a.parquet", "notes/a.txt", "done/_SUCCESS", "out/_sdcor.json", "out/s.json"]
    found = listed(tmp_path, *tables.values(), *others, named=["batches"])
    assert found.keys() == tables.keys()
    assert all(str(tmp_path / tables[name]).startswith(each.rows) for name, each in found.items())

    before = {name: each.stamps() for name, each in found.items()}
    for file in ("delta/_delta_log/1.json", "flat/b.parquet", tables["dated"], "flat.json"):
        (tmp_path / file).write_text("new")
    changed = {name for name, each in found.items() if each.stamps() != before[name]}
    assert changed == {"delta", "flat", "dated", "flat.json"}


@pytest.mark.parametrize("file", ["_delta_log/0.json", "day=1/a.parquet", "_SUCCESS", "part-00000.parquet"])
def test_one_table_is_no_lake(tmp_path, file):
    with pytest.raises(InputError, match="is one table"):
        listed(tmp_path, file)


def test_a_tables_section_wins_over_a_patterns_and_that_over_the_defaults(tmp_path):
    (tmp_path / "lake.toml").write_text(
        """
        source = "shop"
        exclude = "tmp_*"
        webhook = "https://hooks.example/lake"
        rules.all = "id > 0"
        [tables.Orders]
        owner = "checkout"
        exclude = "note,memo"
        rule.own = "amount > 0"
        option.ssl.mode = "on"
        [tables."ord*"]
        owner = "sales"
        keep-periods = 5
        """
    )
    call = parse(["monitor-all", "--config", str(tmp_path / "lake.toml"), "--output=s", "--owner=platform"])
    asked = LakeOptions(call.options)
    assert {name: each for name, each in asked.of_table("orders").items() if each} == {
        "owner": "checkout",
        "exclude": ["note", "memo"],
        "rules": {"all": "id > 0", "own": "amount > 0"},
        "options": {"ssl.mode": "on"},
        "keep_periods": 5,
        "sensitivity": "normal",
    }
    assert [asked.of_table(name)["owner"] for name in ("ordnance", "stores")] == ["sales", "platform"]
    assert (call.paths, asked.named, asked.watching.takes("TMP_1")) == (["shop", "s"], ["Orders"], False)


def test_the_example_config_holds_real_flags():
    config = Path(__file__).parents[2] / "conf/lake.toml"
    call = parse(["monitor-all", "shop", "--output=state", f"--config={config}"])
    assert LakeOptions(call.options).of_table("orders")["key"] == ["order_id"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tables": {"a": {"time-coll": "x"}}}, "tables.a: A table has no option 'time_coll'. Did you mean"),
        ({"tables": {"a": {"webhook": "hooks.example/hush"}}}, "tables.a: webhook must start with"),
        ({"tables": {"a": {"webhook": ["https://hooks.example/hush"]}}}, "tables.a: webhook must be text"),
        ({"tables": {"a": {"references": {"id": "b"}}}}, "tables.a: The reference of id"),
        ({"tables": {"owner": "me"}}, "tables.owner: It must be a section"),
        ({"tables": ["a"]}, "tables must hold a section"),
        ({"include": ""}, "--include is blank"),
        ({"until": "tonight"}, "--until must be like"),
    ],
)
def test_a_wrong_option_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message) as refusal:
        LakeOptions(options)
    assert "hush" not in str(refusal.value)


@given(st.sets(st.lists(st.sampled_from([*"aB1._-/ '$é\n", "x" * 80]), min_size=1).map("".join), max_size=20))
def test_each_name_has_a_folder_of_its_own_that_needs_no_quoting(names):
    folders = {TableRecord(name).folder for name in names}
    assert len(folders) == len(names)
    assert all(re.fullmatch(r"tables/[A-Za-z0-9][\w.-]{0,90}", each, re.ASCII) for each in folders)
