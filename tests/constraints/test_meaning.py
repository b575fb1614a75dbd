"""What each constraint means, which both readers must agree on, and what is refused."""

import datetime
from decimal import Decimal
from operator import add

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sdcor_spark import InputError
from sdcor_spark.constraints import doubled_hashes
from sdcor_spark.constraints.constraints import Constraints
from sdcor_spark.constraints.options import Constraining
from sdcor_spark.inputs.dataframes import table_for
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.digests import keep_rows
from sdcor_spark.spark.direct import scheduling
from sdcor_spark.spark.direct.table import DirectTable
from sdcor_spark.table.protocol import BREACHES
from sdcor_spark.table.sampling import gathered

LONG = 2**60
DAY = datetime.date(2026, 3, 1)
OTHER_NAN = np.array([0x7FF8000000000001], np.uint64).view(float)[0]
COLUMNS = {
    "place": range(6),
    "a.b": [1, 1, 1, None, None, 2],
    "c`d": ["x", "x", "y", None, None, None],
    "e": [1, 2, 3, None, None, 2],
    "geo": [{"id": 7}, {"id": 7}, {"id": 8}, None, {"id": None}, {"id": 9}],
    "real": [0.0, -0.0, np.nan, OTHER_NAN, None, 1.0],
    "money": pa.array(
        [Decimal(LONG) + Decimal(each) / 100 for each in (1, 2, 3, 3, 4, 5)], pa.decimal128(30, 2)
    ),
    "reals": [[0.0], [-0.0], [1.0], [], None, None],
    "tags": pa.array([[("k", 1)]] * 6, pa.map_(pa.string(), pa.int32())),
    "long": [LONG, LONG + 1, 7, 8, None, 2**24 + 1],
    "text": ["007", "7.0", "7.4", "seven", None, str(LONG + 1)],
    "day": ["2026-03-01", "2026-03-02", "never", None, None, None],
    "user": ["ann", "", None, "bo", "cy", "di"],
}
OTHERS = {
    "long": [LONG, 7, None],
    "text": [str(LONG), "7.0", "x"],
    "single": pa.array([7, 2**24, None], pa.float32()),
    "date": [DAY, None, None],
    "p.q": [1, 2, 1],
    "s": [{"r": "x"}, {"r": None}, {"r": "x"}],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meaning")
    pq.write_table(pa.table(COLUMNS), folder / "rows.parquet", row_group_size=2)
    pq.write_table(pa.table(OTHERS), folder / "others.parquet")
    return folder


@pytest.fixture(scope="module")
def table(spark, folder):
    return table_for(spark.read.parquet(str(folder / "rows.parquet")))


def breaching(table, **options):
    """The places of the rows that breach each constraint, once both readers are seen to agree on them."""
    constraints = Constraints.of(Constraining(**options), table)
    marked, places = constraints.marked_table(), {each.id: [] for each in constraints.breaches}
    assert isinstance(marked, DirectTable)
    for row in gathered(marked.reduce(["place", BREACHES], keep_rows, add), None).to_pylist():
        for number in row[BREACHES] or ():
            places[constraints.breaches[number].id].append(row["place"])
    by_spark = constraints.failing_rows().selectExpr("explode(breaches)", "place").collect()
    assert sorted(map(tuple, by_spark)) == sorted((name, each) for name in places for each in places[name])
    return places


@pytest.mark.parametrize(
    ("key", "places"),
    [
        (["A.B", "c`d"], [0, 1]),
        (["c`d", "e"], []),
        (["geo.id"], [0, 1]),
        (["real"], [0, 1, 2, 3]),
        (["money"], [2, 3]),
        (["reals"], [0, 1]),
    ],
    ids=str,
)
def test_rows_that_share_a_key(table, key, places):
    assert list(breaching(table, key=key).values()) == [places]


def test_a_key_that_is_null_in_one_part_can_be_doubled(spark, tmp_path):
    pq.write_table(
        pa.table({"place": range(4), "a": [1, 1, None, None], "b": pa.nulls(4, "string")}), tmp_path / "t"
    )
    assert breaching(table_for(spark.read.parquet(str(tmp_path))), key=["a", "b"]) == {
        "duplicate:a+b": [0, 1]
    }


def test_keys_are_exact_when_their_hashes_cross_the_cluster_and_collide(spark, tmp_path, monkeypatch):
    keys = pd.Series(np.random.default_rng(0).integers(0, 20_000, 5_000)).astype(str)
    keys[::9] = "one for many"
    pd.DataFrame({"place": keys.index, "key": keys}).to_parquet(tmp_path / "t", row_group_size=300)
    monkeypatch.setattr(scheduling, "LEAST_TASK_BYTES", 1_000)
    monkeypatch.setattr(doubled_hashes, "HELD_AT_ONCE", 1_500)
    table, doubled = table_for(spark.read.parquet(str(tmp_path))), keys.duplicated(keep=False)
    assert len(doubled_hashes.doubled_hashes(table, ["key"], 5_000)) == keys[doubled].nunique()

    every_hash = np.unique(doubled_hashes.key_hashes(pa.record_batch([pa.array(keys, pa.string())], ["key"])))
    monkeypatch.setattr("sdcor_spark.constraints.direct.doubled_hashes", lambda *_: every_hash)
    assert breaching(table, key=["key"]) == {"duplicate:key": list(keys.index[doubled])}


def test_rows_that_break_rules(table):
    rules = {
        "odd names": "`a.b` = 1 AND `c``d` = 'x' -- and a comment",
        "nested": "GEO.id < 8 OR tags['k'] > 1",
        "exact": f"money <> {LONG}.02",
        "lambda": "forall(reals, e -> e < 1)",
        "also a function": "user <> ''",
        "clock": "e < year(current_timestamp()) - 2000 AND e IS NOT NULL",
        "subquery": "e IN (SELECT id FROM range(3))",
    }
    assert list(breaching(table, rules=rules).values()) == [[2, 5], [2, 5], [1], [2], [1], [3, 4], [2]]


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_orphans_across_types(spark, table, folder, ansi):
    other = folder / "others.parquet"
    references = {"text": f"{other}:long", "long": f"{other}:text", "day": f"{other}:date"}
    references |= {"a.b,c`d": f"{other}:p.q,s.r", "geo.id": f"{other}:LONG"}
    with configured(spark, {"spark.sql.ansi.enabled": ansi}):
        assert breaching(table, references=references) == {
            "orphan:text": [2, 3, 5],
            "orphan:long": [1, 3, 5],
            "orphan:day": [1, 2],
            "orphan:a.b+c`d": [2],
            "orphan:geo.id": [2, 5],
        }
        assert breaching(table, references={"long": f"{other}:single"}) == {"orphan:long": [0, 1, 3, 5]}


def test_a_table_may_refer_to_itself_and_breaches_are_counted_with_no_model(table, folder):
    options = Constraining(["place"], {"small": "e < 3"}, {"geo.id": f"{folder}/rows.parquet:long"})
    assert Constraints.of(options, table).count() == {
        "duplicate:place": 0,
        "rule:small": 1,
        "orphan:geo.id": 1,
    }


def test_a_referred_file_that_changes_is_named(table, tmp_path):
    pq.write_table(pa.table({"id": [1]}), tmp_path / "ids.parquet")
    constraints = Constraints.of(Constraining(references={"e": f"{tmp_path}/ids.parquet:id"}), table)
    pq.write_table(pa.table({"id": [1, 2, 3]}), tmp_path / "ids.parquet")
    with pytest.raises(InputError, match=r"ids\.parquet changed during the run"):
        constraints.count()


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("e >", "does not fit this input: Syntax error"),
        ("e > 0 AND", "does not fit this input"),
        ("e > 0 typo", "does not fit this input"),
        ("e > 0) OR (e < 0", "does not fit this input"),
        ("plaec > 0", "plaec.*Did you mean.*place"),
        ("_metadata.file_size > e", "does not fit this input"),
        ("e + 1", "is not a condition: it gives bigint"),
        ("1 < 2", "names no column"),
        ("'place' <> ''", "names no column"),
        ("sum(e) > 0", "one row at a time"),
        ("row_number() OVER (ORDER BY e) = 1", "one row at a time"),
        ("rand() < e", "not deterministic"),
        ("uuid() <> text", "not deterministic"),
        ("e > 0 AND to_json(struct(*)) <> ''", "in place of"),
    ],
)
def test_a_rule_that_cannot_judge_rows_is_refused(table, condition, message):
    with pytest.raises(InputError, match=f"The rule mine .*{message}"):
        Constraints.of(Constraining(rules={"mine": condition}), table)


@pytest.mark.parametrize(
    ("references", "message"),
    [
        ({"plaec": "{}:long"}, "no column 'plaec'.*Did you mean 'place'"),
        ({"place": "{}:lng"}, r"others\.parquet: The table has no column 'lng'"),
        ({"place": "{}.gone:long"}, "The table that place refers to cannot be used"),
        ({"place,e": "{}:long"}, "as many columns on each side"),
        ({"place": "{}:date"}, r"place \(bigint\) cannot be compared with .* \(date\)"),
        ({"place": "{}:long", "PLACE": "{}:text"}, "one reference"),
    ],
)
def test_a_reference_that_does_not_fit_is_refused(table, folder, references, message):
    given = {name: target.format(folder / "others.parquet") for name, target in references.items()}
    with pytest.raises(InputError, match=message):
        Constraints.of(Constraining(references=given), table)


def test_a_key_that_cannot_be_compared_is_refused(table):
    with pytest.raises(InputError, match="cannot compare the key tags"):
        Constraints.of(Constraining(key=["tags"]), table)
