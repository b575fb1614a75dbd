"""How fast a loaded model scores one row, and a million, beside the job's own kernel: about half a minute.

python -m benchmarks.latency
"""

import statistics
import tempfile
import time

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark.columns.batches import BATCH_ROWS
from sdcor_spark.core.synthetic import Blobs
from sdcor_spark.local import LocalSDCOR, load_model

ROWS = 1_000_000


def tables():
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(np.asfortranarray(Blobs(columns=10).rows(ROWS)[0])).add_prefix("f")
    mixed = numbers.assign(
        channel=random.choice(np.array(["web", "shop", "phone"], object), ROWS),
        placed=pd.Timestamp("2026-01-01") + pd.to_timedelta(random.integers(10**7, size=ROWS), "s"),
        store=random.integers(20, size=ROWS),
    )
    return {"10 numbers": (numbers, []), "with a category, a time and 20 groups": (mixed, ["store"])}


def milliseconds(work, runs):
    """The median of each piece of work. They take turns, so that a busy moment slows them alike."""
    times = {name: [] for name in work}
    for _ in range(runs + 1):
        for name, function in work.items():
            start = time.perf_counter()
            function()
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def measure(frame, group_by):
    with tempfile.TemporaryDirectory() as folder:
        LocalSDCOR(group_by=group_by).fit(frame).save(f"{folder}/model")
        model = load_model(f"{folder}/model")
    table = pa.Table.from_pandas(frame)
    flagged = model.transform(frame).is_outlier.to_numpy()
    normal, odd = frame[~flagged][:1], frame[flagged][:1]
    one = {
        "one row": lambda: model.transform(normal),
        "one flagged row": lambda: model.transform(odd),
        "one row, Arrow": lambda: model.transform(table[:1]),
    }
    many = {
        "million": lambda: model.transform(frame),
        "million, Arrow": lambda: model.transform(table),
        "million, the job's kernel": lambda: list(map(model.scorer, table.to_batches(BATCH_ROWS))),
    }
    return milliseconds(one, 200) | milliseconds(many, 5)


if __name__ == "__main__":
    results = {name: measure(*table) for name, table in tables().items()}
    print("Milliseconds", pd.DataFrame(results).round(1).to_string(), sep="\n")
