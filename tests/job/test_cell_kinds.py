from itertools import product

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark.columns.spellings import CellKind, _traits, spellings


def kinds_of(texts):
    found, places = spellings(pa.array(texts))
    return [found[place].kind for place in places]


@pytest.mark.parametrize(
    ("kind", "spark_type", "endings"),
    [
        (CellKind.DATE, "date", [""]),
        (
            CellKind.LOCAL_TIME,
            "timestamp_ntz",
            ["T00:00", " 23:59:59.123456000", " 24:00", " 10:60", " 10:00:61"],
        ),
        (CellKind.INSTANT, "timestamp", ["T10:00:00Z", "T10:00Z", " 10:00:00.5-0530", " 10:00:00+19:00"]),
    ],
)
def test_a_cell_is_a_time_exactly_where_spark_can_cast_it(spark, kind, spark_type, endings):
    days = product((1900, 2000, 2023, 2024), range(14), (0, 1, 28, 29, 30, 31, 32), endings)
    texts = [f"{year}-{month:02}-{day:02}{ending}" for year, month, day, ending in days]
    cast = spark.createDataFrame([(text,) for text in texts], "text string")
    valid = cast.selectExpr(f"try_cast(text as {spark_type}) is not null").collect()
    assert [found == kind for found in kinds_of(texts)] == [each for (each,) in valid]


@given(st.sampled_from([-(2**63), 2**63, 10**18, -(10**18), 10**19]), st.integers(-3, 3))
def test_an_integer_too_long_for_64_bits_is_a_key(edge, step):
    fits = -(2**63) <= edge + step < 2**63
    assert kinds_of([str(edge + step)]) == [CellKind.LONG_INTEGER if fits else CellKind.KEY]


PARTS = [
    "0",
    "00",
    "1",
    "9",
    "12",
    "192",
    "300",
    "1234567890",
    ".",
    ",",
    " ",
    "-",
    "−",
    "e",
    "$",
    "%",
    "(",
    "x",
]
TIMES = ["2024-02-29", "2023-02-29", "2024-01-15 10:00:00.123456000", "192.168.100.200", "999.168.100.200"]


@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=6).map("".join), min_size=30, max_size=60))
def test_a_cells_outline_gives_the_kind_that_its_own_digits_give(texts):
    assert kinds_of(texts + TIMES) == _traits(pa.array(texts + TIMES))[0].tolist()


@pytest.mark.parametrize("values", [1, 2, 3])
def test_a_cell_has_its_kind_wherever_a_block_of_bytes_ends(values, monkeypatch):
    cells = pa.array(["10", "007", "", "0", "0.50", "100.0", "01", "1.234", "20", "0", "-0.250"])
    wanted, places = spellings(cells)
    monkeypatch.setattr("sdcor_spark.columns.spellings.CACHED_VALUES", values)
    found, own = spellings(cells)
    assert [found[each] for each in own] == [wanted[each] for each in places]
