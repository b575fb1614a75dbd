"""The whole fit, update and score of a table, with no JVM."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sdcor_spark.columns.batches import LONGEST_TEXT
from sdcor_spark.columns.schema import is_partition_key
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.phases import Phases
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.fitting import Roles, fit_table
from sdcor_spark.table.in_memory import ArrowTable
from sdcor_spark.table.protocol import Draw
from sdcor_spark.table.updating import Update, update_table


def noise(rows, seed=0, shift=0.0):
    return pd.DataFrame(np.random.default_rng(seed).normal([shift, 0], 1, (rows, 2)), columns=["a", "b"])


def table(frame):
    return ArrowTable(pa.Table.from_pandas(frame, preserve_index=False))


def fitted(frame, **roles):
    return fit_table(table(frame), SDCORDetector, SDCORSettings(), Roles(**roles), Phases())[0]


def updated(model, frame):
    return update_table(table(frame), model, 0.0, Phases())


def scores(model, frame):
    rows = table(frame)
    scorer = SavedModel(model).scorer_for(rows)
    return pa.Table.from_batches(map(scorer, rows.batches(scorer.columns))).to_pandas()


def test_fitting_and_saving_import_no_pyspark():
    modules = "sdcor_spark.table.fitting, sdcor_spark.table.updating, sdcor_spark.storage.saved_model"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'pyspark' not in sys.modules"], check=True
    )


def test_structs_are_opened_and_partition_keys_marked():
    rows = pa.table({"geo": [{"lat": 1.0, "at": {"x": 2}}, None], "day": [1, 1]})
    opened = ArrowTable(rows, partition_keys=["day"])
    assert {field.name: is_partition_key(field) for field in opened.schema} == {
        "geo.lat": False,
        "geo.at.x": False,
        "day": True,
    }
    assert opened.sample(["geo.at.x"], Draw(1.0, 0)).to_pydict() == {"geo.at.x": [2, None]}


def test_long_text_and_arrays_are_known_however_many_nulls_come_first():
    late = np.arange(1000) >= 300
    frame = noise(1000).assign(
        body=[f"{n} " + "lorem ipsum " * 99 if given else None for n, given in enumerate(late)],
        pair=[[1.0, 2.0, 3.0] if given else None for given in late],
    )
    sample = table(frame).sample(["body"], Draw(1.0, 0))
    assert max(map(len, sample["body"].drop_null().to_pylist())) == LONGEST_TEXT
    assert (fitted(frame).layout.texts, table(frame).typical_length("pair")) == (("body",), 3)


def test_a_long_category_or_group_key_is_the_same_in_the_sample_and_in_the_scores():
    frame = noise(600).assign(
        kind=np.resize(["a", "b" * 999], 600), store=np.resize(["c", "d", "e" * 999], 600)
    )
    frame.loc[frame.store != "c", "a"] += 40
    model = fitted(frame, features=["a", "b", "kind"], group_by=["store"])
    assert scores(model, frame).is_outlier.sum() < 5
    assert scores(model, frame[frame.store.str.len() > 1].assign(a=0.0)).is_outlier.all()


@pytest.mark.parametrize(("old", "new", "middle"), [(100_000, 4_000, 0.04), (300, 60_000, 0.99)])
def test_a_group_update_weighs_rows_and_not_samples(old, new, middle):
    model = fitted(noise(old).assign(store="x"), group_by=["store"])
    model, result = updated(model, noise(new, 1, shift=1.0).assign(store="x"))
    [group] = model.groups.values()
    [cluster] = group.detector.gaussians
    assert result is Update.LEARNT
    assert group.scaling.invert(cluster.mean)[0] == pytest.approx(middle, abs=0.05)


def test_a_held_back_day_stays_held_back_however_often_it_is_retried():
    model, bad = fitted(noise(2000)), noise(2000, 1, shift=30)
    for _ in range(4):
        model, result = updated(model, bad)
        assert (result, model.model.rows) == (Update.HELD_BACK, 2000)
    assert scores(model, bad).is_outlier.all()


@pytest.mark.parametrize("rows", [500, 60_000])
def test_a_retry_is_known_in_any_order_but_not_with_values_moved_between_rows(rows):
    day = noise(rows, 1).assign(kind=np.resize(["x", "y"], rows))
    model, _ = updated(fitted(noise(4000).assign(kind=np.resize(["x", "y"], 4000))), day)
    assert updated(model, day[::-1])[1] is Update.ALREADY_LEARNT
    for name in ("b", "kind"):
        assert updated(model, day.assign(**{name: np.roll(day[name], 1)}))[1] is Update.LEARNT
    turned = day.assign(a=-day.a, b=-day.b)
    assert updated(model, turned)[1] is Update.LEARNT
