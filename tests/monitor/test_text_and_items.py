import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.replay import Replay, replaced
from tests.monitor.nights import DAY, days, events, ids, night, on, text

pytestmark = pytest.mark.usefixtures("no_pages")

DATES = days(32)
TODAY = DATES[30].to_pydatetime()
SYLLABLES = ["ba", "ken", "lo", "mar", "ti", "sun", "dor", "fel"]


def orders():
    table, random = (
        events(DATES, lambda day: 200).sort_values("at", ignore_index=True),
        np.random.default_rng(0),
    )
    count, gaps = len(table), random.random(len(table)) < 0.3
    table = table.assign(
        title=[" ".join(map("".join, each)).title() for each in random.choice(SYLLABLES, (count, 5, 3))],
        phone=[f"555-{each // 10_000:03}-{each % 10_000:04}" for each in random.integers(0, 10**7, count)],
        # It gains a digit on the day that is judged.
        number=[f"A-{each}" for each in np.arange(count) + 99_990 - on(table, DATES[0], DATES[29]).sum()],
        shipped=(table["at"] + pd.to_timedelta(random.integers(1, 4, count), "D")).dt.strftime("%d/%m/%Y"),
        coupon=pd.Series(random.choice(["SPRING", "FRIEND", "STAFF"], count)).mask(gaps),
        discount=pd.Series(random.normal(0, 1, count)).mask(gaps),
        paid=(table["at"] + DAY).mask(gaps),
        lines=[
            [{"sku": f"s{random.integers(20)}", "price": random.lognormal(2, 0.3)} for _ in range(size)]
            for size in random.integers(1, 5, count)
        ],
    )
    sizes = [[("height", each), ("weight", 100 * each)] for each in random.normal(10, 1, count)]
    return pa.Table.from_pandas(table).append_column(
        "sizes", pa.array(sizes, pa.map_(pa.string(), pa.float64()))
    )


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    replay = Replay(orders(), "at", tmp_path_factory.mktemp("text") / "state")
    assert ids(replay.run(TODAY)) == []
    return replay


def each_value(name, change):
    return lambda rows: replaced(
        rows, name, pa.array(list(map(change, rows[name].to_pylist())), rows[name].type)
    )


def filled(name, value):
    return each_value(name, lambda each: value if each is None else each)


def each_line(change):
    return each_value("lines", lambda lines: [each | change(each) for each in lines])


FAULTS = {
    "none": (None, None, ""),
    "cut": (
        each_value("title", lambda each: each[:30]),
        "title",
        "title is shorter than expected: 30 characters",
    ),
    "capitals": (each_value("title", str.upper), "title", "to A A A A A"),
    "no dashes": (
        each_value("phone", lambda each: each.replace("-", "")),
        "phone",
        "from 999-999-9999 to 9999999999",
    ),
    "some with a prefix": (
        each_value("phone", lambda each: "+1 " + each if each[-1] == "7" else each),
        "phone",
        "to +9 999-",
    ),
    "no prefix": (each_value("number", lambda each: each[2:]), "number", "from A-9 to 9"),
    "dates restyled": (
        each_value("shipped", lambda each: each.replace("/", ".")),
        "shipped",
        "from 9/9/9 to 9.9.9",
    ),
    "dates late": (each_value("shipped", lambda each: each[:-4] + "2025"), "shipped", "about 366 days later"),
    "a word for nulls": (filled("coupon", "N/A"), "coupon", "placeholder 'N/A' has taken the place of nulls"),
    "any word for nulls": (filled("coupon", "xx"), "coupon", "placeholder 'xx' has"),
    "blanks for nulls": (filled("coupon", " "), "coupon", "Blank text has taken the place of nulls"),
    "a number for nulls": (filled("discount", 0.0), "discount", "placeholder '0' has"),
    "a date for nulls": (filled("paid", pd.Timestamp("1900-01-01")), "paid", "placeholder '1900-01-01' has"),
    "a word for values": (
        each_value("phone", lambda each: "unknown" if each[-1] in "12" else each),
        "phone",
        "'unknown' has taken the place of values",
    ),
    "items in cents": (
        each_line(lambda line: {"price": 100 * line["price"]}),
        "lines.price",
        "100 times too high",
    ),
    "items null": (each_line(lambda line: {"sku": None}), "lines.sku", "is null in 100%"),
    "arrays emptied": (each_value("lines", lambda each: []), "lines", "has fewer items than expected: 0"),
    "one key in grams": (
        each_value("sizes", lambda each: [each[0], ("weight", 1_000 * each[1][1])]),
        "sizes[weight]",
        "1,000 times too high",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_in_text_or_in_items_gives_one_alert_that_names_it(begun, tmp_path, name):
    fault, column, said = FAULTS[name]
    summary = begun.fork(tmp_path / "state", fault).run(TODAY + DAY)
    assert [each["column"] for each in summary["alerts"]] == ([column] if fault else []), text(summary)
    assert said in text(summary)


def test_a_placeholder_never_becomes_normal_by_lasting(tmp_path):
    table = events(days(36))
    table.loc[on(table, DATES[30], days(36)[-1]) & (table.index % 10 == 0), "channel"] = "n/a"
    night(tmp_path, table, DATES[29])
    assert ids(night(tmp_path, table, days(36)[-1])) == ["category:channel"] * 6


def test_a_stale_load_is_known_though_its_times_are_text_or_numbers(tmp_path):
    table = events(DATES[:30])
    yesterday = table[on(table, DATES[29])]
    table = pd.concat([table, yesterday.assign(at=yesterday["at"] + DAY)])
    table = table.assign(loaded=table["at"].astype(str), updated_at=table["at"].astype("int64") // 10**9)
    assert ids(night(tmp_path, table, DATES[30])) == ["again"]


def test_a_date_that_only_follows_the_day_must_keep_its_format_too(tmp_path):
    table = events(days(12), lambda day: 60)
    due = table["at"] + pd.Timedelta(days=30)
    table["due"] = due.dt.strftime("%Y-%m-%d").mask(on(table, "2024-01-12"), due.dt.strftime("%d/%m/%Y"))
    assert [ids(night(tmp_path, table, day)) for day in days(12)[-2:]] == [[], ["format:due"]]
