"""A folder on a store, and what a whole result in it looks like."""

import json
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sdcor_spark import InputError
from sdcor_spark.spark.storage import storage_for
from tests.job.results import files_of, publish

ROWS = 6000


@dataclass
class Place:
    """A new folder on one store. With no session, it is reached through PyArrow."""

    spark: object
    root: str

    @property
    def storage(self):
        return storage_for(self.spark, self.root)

    def published(self, output, run, **options):
        with suppress(InputError):
            publish(output, run, spark=self.spark, **options)
            return True
        return False

    def run_in(self, output):
        """The run that the summary vouches for, if there is a summary."""
        storage = self.storage
        if not (names := set(storage.files(output))) & {"summary.json"}:
            return None
        run = storage.read_bytes(f"{output}/summary.json").decode()
        assert names == {*files_of(run), "_sdcor.json"}
        assert storage.read_bytes(f"{output}/model/model.json").decode() == run
        return run

    def assert_whole(self, output, spark):
        storage = self.storage
        listed = json.loads(storage.read_bytes(f"{output}/_sdcor.json"))["files"]
        assert storage.files(output) == sorted([*listed, "_sdcor.json"])
        summary = json.loads(storage.read_bytes(f"{output}/summary.json"))
        scores = spark.read.parquet(f"{output.replace('s3:', 's3a:')}/scores").toPandas()
        assert sorted(scores.id) == list(range(ROWS))
        assert scores.is_outlier.sum() == (scores.outlier_score > summary["threshold"]).sum() > 0
        return summary


def use_keys(monkeypatch, s3):
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)


def orders_file(folder):
    values = np.random.default_rng(0).normal(size=(ROWS, 3))
    values[::500] += 30
    path = folder / "orders.parquet"
    pd.DataFrame(values, columns=list("abc")).assign(id=range(ROWS)).to_parquet(path)
    return path
