"""Both readers under what only a session of their own can have: task retries, and Spark Connect."""

import os
import shutil
from contextlib import nullcontext
from operator import add
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from pyspark import TaskContext
from pyspark.sql import SparkSession

from sdcor_spark import scan
from sdcor_spark.errors import InputError
from sdcor_spark.inputs.text import spans
from sdcor_spark.spark.direct import scheduling, scores_file
from sdcor_spark.spark.direct.table import DirectTable
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.table.protocol import Draw
from tests.job.both_readers import out_of_reach
from tests.platform.processes import LOOPBACK, ROOT, own_driver
from tests.spark.fakes import DoublingScorer, list_values
from tests.spark.test_parquet import parquet_pieces

ROWS = 240_000


@pytest.fixture(scope="module")
def local_result():
    """These tests need no scan to compare with."""


@pytest.fixture(scope="module", params=["classic", "connect"])
def call(request, tmp_path_factory):
    if request.param == "connect":
        pytest.importorskip("grpc")
    with own_driver(tmp_path_factory.mktemp("driver"), PYTHONPATH=str(ROOT)) as call:
        call(start, request.param)
        yield call
        call(stop)


def start(kind):
    # Each task may fail once.
    builder = SparkSession.builder.config("spark.ui.enabled", "false").config("spark.driver.host", LOOPBACK)
    if kind == "connect":
        builder.remote("local[2,2]").config("spark.connect.grpc.binding.address", LOOPBACK).getOrCreate()
    else:
        builder.master("local[2,2]").getOrCreate()
    scheduling.LEAST_TASK_BYTES = 1


def stop():
    SparkSession.active().stop()


def opened(path, reader):
    df = SparkSession.active().read.parquet(str(path))
    if reader == "spark and its writer":
        return FrameTable(df.selectExpr("*", "map('only Spark', 'writes this') as pairs"))
    return (
        DirectTable(df, *parquet_pieces(df, [], df.inputFiles())) if reader == "pyarrow" else FrameTable(df)
    )


class DyingScorer(DoublingScorer):
    """Ends its process in the middle of each task's first attempt, when part of a file is written."""

    def __init__(self, deaths):
        super().__init__("id")
        self.deaths, self.calls = deaths, 0

    def __call__(self, batch):
        task = TaskContext.get()
        scores_file.ROW_GROUP_BYTES = 1
        self.calls += 1
        if self.calls == 2 and task.attemptNumber() == 0:
            Path(self.deaths, str(task.partitionId())).touch()
            os._exit(1)
        return super().__call__(batch)


def write_with_deaths(path, reader, folder):
    return opened(path, reader).write_scored(
        DyingScorer(folder), f"file:{folder}/out", list_values, add, ["id"]
    )


@pytest.mark.parametrize("reader", ["pyarrow", "spark", "spark and its writer"])
def test_a_task_that_dies_and_is_retried_loses_and_doubles_no_row(call, reader, table, tmp_path):
    summarised = call(write_with_deaths, table, reader, tmp_path)
    assert (tmp_path / "0").exists()
    assert sorted(summarised) == list(range(ROWS))
    written = pd.read_parquet(tmp_path / "out")
    assert sorted(written.id) == list(range(ROWS))
    assert (written.score == 2 * written.id).all()
    assert not [entry for entry in (tmp_path / "out").iterdir() if entry.is_dir()]


def fail_at_the_end(partition, batches):
    values = list_values(partition, batches)
    if TaskContext.get().attemptNumber() == 0:
        raise OSError("lost")
    return values


def write_twice(path, folder):
    opened(path, "pyarrow").write_scored(DoublingScorer("id"), f"file:{folder}", fail_at_the_end, add, ["id"])


def test_the_whole_file_of_a_failed_attempt_is_not_kept(call, table, tmp_path):
    call(write_twice, table, tmp_path / "out")
    assert sorted(pd.read_parquet(tmp_path / "out").id) == list(range(ROWS))


def sample_and_rest(path, reader):
    table, draw = opened(path, reader), Draw(0.1, 3)
    drawn = table.sample(["id"], draw)["id"].to_pylist()
    return len(drawn), sum(table.reduce(["id"], fail_at_the_end, add, draw), drawn)


@pytest.mark.parametrize("reader", ["pyarrow", "spark"])
def test_a_retried_fold_counts_each_row_outside_the_sample_once(call, reader, table):
    drawn, seen = call(sample_and_rest, table, reader)
    assert drawn == pytest.approx(ROWS / 10, rel=0.05)
    assert sorted(seen) == list(range(ROWS))


def read_after_damage(path):
    table = opened(path, "pyarrow")
    (path / "part-2.parquet").write_bytes(b"PAR1")
    table.sample(["id"], Draw(1, 0))


def test_a_damaged_file_is_named_in_one_line(call, table, tmp_path):
    shutil.copytree(table, tmp_path / "copy")
    with pytest.raises(InputError, match=r"^Cannot read \S+/part-2\.parquet .* remove it\.$"):
        call(read_after_damage, tmp_path / "copy")


def scan_text(source, output, reachable):
    with (
        patch.object(spans, "SPAN_BYTES", 9000),
        nullcontext() if reachable else patch.object(spans, "StoreAccess", out_of_reach),
    ):
        return scan(SparkSession.active(), source, output, report=False)["reader"]


@pytest.mark.parametrize(("format", "reachable"), [("csv", True), ("json", False)])
def test_text_gives_its_rows_whether_or_not_pyarrow_reaches_it(call, format, reachable, tmp_path):
    rows = pd.DataFrame({"id": range(900), "note": "two\nlines", "x": [n % 17 / 4 for n in range(900)]})
    source = tmp_path / f"in put.{format}"
    rows.to_csv(source, index=False) if format == "csv" else rows.to_json(source, orient="records", indent=1)
    assert call(scan_text, source, tmp_path / "out", reachable) == ("pyarrow" if reachable else "spark")
    assert pd.read_parquet(tmp_path / "out/scores")[rows.columns].equals(rows)
