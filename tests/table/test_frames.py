"""`load_model` and `LocalSDCOR` on tables as pandas users really hold them."""

import subprocess
import sys
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from sdcor_spark import InputError
from sdcor_spark.columns.dates import DateStyle
from sdcor_spark.local import LocalKNN, LocalSDCOR, load_model
from tests.everywhere import orders


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    LocalSDCOR().fit(orders()).save(path := tmp_path_factory.mktemp("local") / "model")
    return path


@pytest.fixture(scope="module")
def model(folder):
    return load_model(folder)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.astype({"channel": "category", "price": float, "items": float}),
        lambda rows: rows.astype({"channel": "string[pyarrow]", "weight": "Float64"}),
        lambda rows: rows.astype({"weight": str, "gift": object}),
        lambda rows: rows.assign(weight=rows.weight.astype(object).where(rows.weight.notna(), "n/a")),
        lambda rows: rows.assign(
            placed=rows.placed.dt.tz_convert("America/St_Johns").map(pd.Timestamp.isoformat)
        ),
        lambda rows: rows.assign(
            placed=rows.placed.dt.strftime("%Y-%m-%d %H:%M"), shipped=pd.to_datetime(rows.shipped)
        ),
        lambda rows: rows.rename(columns=str.upper).iloc[:, ::-1],
        lambda rows: rows.assign(junk=[object()] * len(rows)),
    ],
)
def test_another_dtype_spelling_or_column_changes_no_score(model, change):
    assert_allclose(model.transform(change(orders())).outlier_score, model.transform(orders()).outlier_score)


@given(st.datetimes(datetime(1000, 1, 1), datetime(9999, 1, 1)), st.integers(-720, 840))
def test_a_time_as_text_is_the_same_instant(clock, minutes):
    time = clock.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    found = DateStyle().read(pa.array([time.isoformat(), str(time), "soon", None]))
    assert_allclose(found, [time.timestamp()] * 2 + [np.nan] * 2, rtol=0, atol=1e-4)


def test_a_column_of_nothing_but_gaps_may_have_any_dtype(model):
    def scores(gap):
        return model.transform(orders().assign(weight=gap, channel=gap, shipped=gap)).outlier_score

    for gap in (np.nan, pd.NaT, pd.NA):
        assert_allclose(scores(gap), scores(None))


def test_no_rows_give_no_rows_with_the_added_columns(model):
    assert list(model.transform(orders()[:0])) == list(model.transform(orders()))
    assert model.transform(pa.Table.from_pandas(orders())[:0]).column_names[-1] == "outlier_reasons"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.rename(columns={"price": "prize"}), "no column 'price'.*Did you mean 'prize'"),
        (lambda rows: rows.assign(is_outlier=1), "already a column named 'is_outlier'"),
        (lambda rows: pd.concat([rows, rows.price], axis=1), "more than one column named 'price'"),
        (lambda rows: rows.to_numpy(), "Give a pandas DataFrame or an Arrow table"),
    ],
)
def test_rows_that_do_not_suit_the_model_are_refused_by_name(model, change, message):
    with pytest.raises(InputError, match=message):
        model.transform(change(orders()))


def test_a_loaded_model_takes_the_settings_that_outlast_a_fit(folder):
    scored = load_model(folder, threshold=1.5, top_reasons=0, score_col="s").transform(orders())
    assert scored.is_outlier.equals(scored.s > 1.5)
    assert "outlier_reasons" not in scored
    with pytest.raises(InputError, match="no setting 'eps'"):
        load_model(folder, eps=1.0)


def test_saving_replaces_only_a_model_and_only_when_asked(model, tmp_path):
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="already exists"):
        model.save(tmp_path / "model")
    LocalKNN().fit(orders()).save(tmp_path / "model", overwrite=True)
    assert load_model(tmp_path / "model").summary.method == "knn"
    with pytest.raises(InputError, match="did not write"):
        model.save(tmp_path, overwrite=True)


def test_a_table_with_numbered_columns_scores_as_its_array_does():
    values = np.random.default_rng(0).normal(size=(500, 3))
    detector = LocalSDCOR(features=pd.DataFrame(values).columns, group_by=None).fit(pd.DataFrame(values))
    assert_allclose(detector.score_samples(values), detector.score_samples(pd.DataFrame(values)))
    with pytest.raises(NotFittedError, match="fit a DataFrame"):
        LocalSDCOR().fit(values).save("never")
    with pytest.raises(InputError, match="group_by must be a list"):
        LocalSDCOR(group_by="store").fit(orders())
    with pytest.raises(InputError, match="no names"):
        LocalSDCOR(group_by=["a"]).fit(values)


def test_a_notebook_shows_a_model_with_its_names_as_text():
    shown = LocalSDCOR().fit(orders().rename(columns={"price": "<b>price"})).saved._repr_html_()
    assert "&lt;b&gt;price" in shown
    assert "900" in shown


def test_it_loads_and_scores_with_no_pyspark(folder):
    program = (
        "import sys; sys.modules['pyspark'] = None; from tests.everywhere import orders;"
        "from sdcor_spark.local import load_model;"
        f"assert load_model('{folder}').transform(orders()).is_outlier[0]"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
