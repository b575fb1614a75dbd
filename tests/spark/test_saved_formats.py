"""Models saved by earlier releases, which every later one must open whole. Never rewrite them.

For a new format, add a folder with `python -m tests.spark.test_saved_formats`.
"""

import json
from pathlib import Path

import pyarrow as pa
import pytest

from sdcor_spark.core.state import to_state
from sdcor_spark.methods import METHODS
from sdcor_spark.spark.estimator import fronts_of
from sdcor_spark.storage.saved_model import FORMAT
from sdcor_spark.table.scorer import BatchScorer, OutputColumns

SAVED = Path(__file__).parent / "saved_models"
PROBES = {
    "x": [0.1, 9.0, None, 0.3, 20.2],
    "y": [0.2, -9.0, 0.5, 0.1, 0.4],
    "kind": ["a", "b", "a", "new", None],
    "store": [0, 0, 1, 7, 1],
}


def probed(model):
    fitted = model.fitted
    scorer = BatchScorer(fitted, OutputColumns(), fitted.model.threshold, 0)
    return scorer(pa.RecordBatch.from_pydict(PROBES)).to_pydict()


def some_rows(spark, seed):
    columns = [
        f"randn({seed}) + 20 * (id % 2) as x",
        f"randn({seed + 1}) as y",
        "if(id % 3 = 0, 'a', 'b') as kind",
    ]
    return spark.range(160, numPartitions=1).selectExpr(*columns, "int(id % 2) as store")


@pytest.mark.parametrize(
    "folder", sorted(SAVED.glob("*/*/")), ids=lambda folder: f"{folder.parent.name}/{folder.name}"
)
def test_a_saved_model_opens_whole_and_scores_as_it_did(spark, folder):
    model = fronts_of(folder.name)[1].load(str(folder))
    saved = json.loads((folder / "model.json").read_text())
    if saved["format"] == FORMAT:
        assert to_state(model.fitted)[0] == saved["state"]
    expected, found = json.loads(folder.with_suffix(".json").read_text()), probed(model)
    assert found["outlier_score"] == pytest.approx(expected["outlier_score"], rel=1e-6)
    assert (found["is_outlier"], found["cluster"]) == (expected["is_outlier"], expected["cluster"])


def test_every_method_has_a_saved_model_in_todays_format():
    assert {folder.name for folder in SAVED.glob(f"format-{FORMAT}/*/")} == set(METHODS)


def test_a_model_of_the_first_format_can_still_be_updated(spark):
    model = fronts_of("sdcor")[1].load(str(SAVED / "format-1" / "sdcor"))
    assert model.update(some_rows(spark, 5)).summary.rows == model.summary.rows + 160


if __name__ == "__main__":
    from sdcor_spark.spark.session import open_session

    session = open_session()
    for method in METHODS:
        if not (path := SAVED / f"format-{FORMAT}" / method).exists():
            estimator = fronts_of(method)[0]
            if method == "sdcor":
                made = estimator(groupBy=["store"]).fit(some_rows(session, 1)).update(some_rows(session, 3))
            else:
                made = estimator(inputCols=["x", "y", "kind"]).fit(some_rows(session, 1))
            made.save(str(path))
            path.with_suffix(".json").write_text(json.dumps(probed(made)) + "\n")
