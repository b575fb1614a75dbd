"""Numbers inside structs, and numbers stored as text, are measured like any others."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from sdcor_spark import SDCOR, InputError, scan, score

ROWS = 2000
READERS = ["auto", "spark"]


@pytest.fixture(scope="module")
def flat():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"user.id": np.arange(ROWS), "geo.lat": random.normal(50, 1, ROWS).round(3)})
    table["geo.in m.up"] = random.integers(100, 120, ROWS).astype(float)
    table.loc[5, "geo.lat"] = 5.0
    table.loc[9, ["geo.lat", "geo.in m.up"]] = np.nan
    table.loc[11, "geo.in m.up"] = np.nan
    return table


def scanned(spark, table, folder, **options):
    folder.mkdir()
    pq.write_table(table, folder / "in.parquet")
    summary = scan(spark, folder / "in.parquet", folder / "out", report=False, **options)
    scores = pq.read_table(folder / "out" / "scores")
    assert scores.select(table.column_names).to_pylist() == table.to_pylist()
    return summary, scores["outlier_score"].to_numpy()


def nested(flat):
    def row(number, lat, up):
        height = None if np.isnan(up) else {"up": up}
        return {"user": {"id": number}, "geo": None if np.isnan(lat) else {"lat": lat, "in m": height}}

    return pa.Table.from_pylist([row(*each) for each in flat.itertuples(index=False)])


def untyped(flat):
    return pa.Table.from_pandas(flat.astype(str).replace("nan", " N/A"))


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("form", [nested, untyped])
def test_it_scores_as_the_plain_table_does(spark, flat, tmp_path, form, reader):
    _, expected = scanned(spark, pa.Table.from_pandas(flat), tmp_path / "plain")
    summary, scores = scanned(spark, form(flat), tmp_path / "other", reader=reader)
    assert_allclose(scores, expected)
    assert (summary["reader"] == "spark", set(summary["features"])) == (
        reader == "spark",
        {*flat.columns},
    )
    assert (summary["top"][0]["keys"], summary["top"][0]["reasons"][0]["column"]) == (
        {"user.id": "5"},
        "geo.lat",
    )


def test_a_column_hides_a_field_of_its_name_and_a_struct_is_named_by_its_fields(spark):
    df = spark.range(200).selectExpr("named_struct('a', -id % 7, 'b', id % 3) as s", "100 + id % 5 as `s.a`")
    model = SDCOR().fit(df)
    assert model.summary.features == ["s.b", "s.a"]
    assert model.fitted.model.scaling.centre.tolist() == [1, 102]
    with pytest.raises(InputError, match=r"'s' is a struct; name its fields, such as 's\.b'"):
        SDCOR(inputCols=["s"]).fit(df)


def test_beside_typed_numbers_only_text_with_fractions_is_a_number(spark):
    columns = ["id % 7 as n", "string(id % 11 / 4) as price", "string(id % 3) as floor"]
    columns += ["string(id % 2 / 4) as version", "concat('0', id % 5 / 4) as region"]
    layout = SDCOR().fit(spark.range(200).selectExpr(*columns)).fitted.layout
    assert [each.column for each in layout.numeric] == ["n", "price"]
    assert [each.column for each in layout.categorical] == ["floor", "version", "region"]


@pytest.mark.parametrize("reader", READERS)
def test_text_that_is_no_number_is_flagged_and_kept_against_a_saved_model(spark, flat, tmp_path, reader):
    scanned(spark, untyped(flat), tmp_path / "first")
    day = flat.astype(str)
    day.loc[50, "geo.lat"] = "12.0 oz"
    day.to_parquet(tmp_path / "next.parquet")
    score(spark, tmp_path / "next.parquet", tmp_path / "first" / "out", tmp_path / "out", reader=reader)
    (row,) = (
        pq.read_table(tmp_path / "out" / "scores").to_pandas().query("`geo.lat` == '12.0 oz'").outlier_reasons
    )
    assert (row[0]["column"], row[0]["kind"], row[0]["category"]) == ("geo.lat", "unreadable", "12.0 oz")


def test_keys_are_shown_when_another_day_spells_them_in_another_case(spark, flat, tmp_path):
    scanned(spark, pa.Table.from_pandas(flat), tmp_path / "first")
    flat.rename(columns=str.upper).to_parquet(tmp_path / "next.parquet")
    summary = score(spark, tmp_path / "next.parquet", tmp_path / "first" / "out", tmp_path / "out")
    assert summary["top"][0]["keys"] == {"USER.ID": "5"}
