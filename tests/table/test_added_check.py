"""The check that docs/contributing.md adds, from a module outside the package."""

import importlib
import sys

import numpy as np
import pandas as pd
import pytest

from sdcor_spark import SDCOR, InputError, SDCORModel, scan
from sdcor_spark.checks.registry import CHECKS
from sdcor_spark.local import LocalSDCOR, load_model
from tests.examples import blocks

SHOUTED = [3, 4]


@pytest.fixture
def added(spark, tmp_path):
    before = list(CHECKS)
    (tmp_path / "shouting.py").write_text(blocks("docs/contributing.md", "python")[0])
    spark.sparkContext.addPyFile(str(tmp_path / "shouting.py"))
    yield importlib.import_module("shouting")
    CHECKS[:] = before
    del sys.modules["shouting"]


def flagged(rows):
    found = rows[rows.is_outlier]
    return dict(zip(found.row, (reasons[0]["kind"] for reasons in found.outlier_reasons), strict=True))


def test_an_added_check_is_fitted_saved_loaded_scored_on_every_front_and_shown(spark, added, tmp_path):
    random = np.random.default_rng(0)
    city = random.choice(["Paris", "Rome", "New York"], 4000)
    city[SHOUTED] = "PARIS"
    rows = pd.DataFrame({"row": range(4000), "amount": random.normal(size=4000), "city": city})
    rows.to_parquet(source := str(tmp_path / "rows.parquet"))
    expected, frame, out = dict.fromkeys(SHOUTED, "shouting"), spark.read.parquet(source), tmp_path / "out"

    summary = scan(spark, source, str(out))
    assert [(each["id"], each["rows"]) for each in summary["findings"]] == [("shouting:city", 2)]
    assert "city is in capitals" in (out / "report.html").read_text()
    assert flagged(pd.read_parquet(out / "scores")) == expected

    model = SDCORModel.load(str(out))
    model.register(spark, "verdict")
    fronts = [
        load_model(out).transform(rows),
        LocalSDCOR().fit(rows).saved.transform(rows),
        model.update(frame.limit(500)).transform(frame).toPandas(),
        SDCOR(topReasons=1).fit(frame).transform(frame).toPandas(),
        frame.selectExpr("row", "verdict(struct(*)) AS v").select("row", "v.*").toPandas(),
    ]
    assert [flagged(each) for each in fronts] == [expected] * len(fronts)

    CHECKS.remove(added.Shouting)
    with pytest.raises(InputError, match="has the check 'shouting'"):
        load_model(out)
