"""The command in a session of its own making."""

import contextlib
import io
import shutil
import sys

import pytest

from tests.job.results import tree
from tests.platform.outputs import FLAGS, READERS, assert_same_result
from tests.platform.processes import (
    LOOPBACK,
    PATIENCE,
    ROOT,
    SDCOR,
    listening,
    own_driver,
    run,
    started,
    wait_until,
)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with own_driver(tmp_path_factory.mktemp("driver")) as call:
        yield call


def sdcor(folder, arguments, settings):
    from sdcor_spark.job.cli import main
    from sdcor_spark.spark.session import open_session

    spark = open_session("local[2]")
    for key, value in settings.items():
        spark.conf.set(key, value)
    with contextlib.chdir(folder), contextlib.redirect_stderr(io.StringIO()) as errors:
        return main([str(argument) for argument in arguments]), errors.getvalue()


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("ansi", ["true", "false"])
def test_file_uris_with_odd_names_give_one_result_in_either_ansi_mode(
    driver, ansi, reader, table, local_result_by, tmp_path
):
    folder = tmp_path / "50% #1 données a%20b"
    shutil.copytree(table, folder / "in")
    arguments = ["scan", f"file://{folder}/in", "--output", f"file:{folder}/out", "--reader", reader, *FLAGS]
    code, errors = driver(sdcor, tmp_path, arguments, {"spark.sql.ansi.enabled": ansi})
    assert code == 0, errors
    assert_same_result(folder / "out", local_result_by[reader], reader)


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("out/scores", "out"),
        ("out/scores", "out/scores"),
        ("out/scores", "link/new"),
        ("link", "file://HERE/x/../out/"),
        ("file:HERE/out/scores/*.parquet", "./out"),
    ],
)
def test_an_output_that_overlaps_the_input_exits_2_and_touches_nothing(
    driver, source, output, local_result, tmp_path
):
    shutil.copytree(local_result, tmp_path / "out")
    (tmp_path / "link").symlink_to("out/scores")
    before = tree(tmp_path)
    arguments = [
        part.replace("HERE", str(tmp_path)) for part in ("scan", source, "--output", output, "--overwrite")
    ]
    code, errors = driver(sdcor, tmp_path, arguments, {})
    assert (code, "the input" in errors) == (2, True), errors
    assert tree(tmp_path) == before


def test_a_scan_in_the_c_locale_listens_on_loopback_only_and_spark_says_nothing(small_table, tmp_path):
    hosts = set()
    with started(
        [SDCOR, "scan", small_table, "--output", "é/out", "--reader", "spark"],
        cwd=tmp_path,
        env={"LC_ALL": "C"},
    ) as scan:
        wait_until(
            lambda: hosts.update(host for host, _ in listening(scan)) or (tmp_path / "é/out").exists(), scan
        )
        printed = "".join(scan.communicate(timeout=PATIENCE))
    assert hosts == {LOOPBACK}
    assert not [word for word in ("WARN", "Warning", "log level", "[Stage") if word in printed], printed


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["missing.parquet"], {}, "missing.parquet"),
        (["broken.parquet"], {}, "broken.parquet"),
        (["broken.parquet"], {"JAVA_HOME": "/nowhere"}, "Install Java"),
        (["broken.parquet", "--master", "lokal"], {}, "lokal"),
    ],
)
def test_a_mistake_is_one_line_and_exit_code_2(arguments, env, cause, tmp_path):
    (tmp_path / "broken.parquet").write_bytes(b"PAR1 and no more")
    _, errors = run([SDCOR, "scan", *arguments, "--output", "a/out"], cwd=tmp_path, env=env, expect=2)
    assert cause in errors.splitlines()[-1]
    assert "Traceback" not in errors
    assert list(tree(tmp_path)) == ["broken.parquet"]


# `--where` is first tried on a few rows. With no connector, and for text, a Python worker makes those rows.
FIRST_ROWS = """
import sys, traceback
import deltalake, pandas
from pyspark.sql import SparkSession
from sdcor_spark import fit

def with_a_broken_pipe_of_its_own(batches):
    import sdcor_spark.spark.digests
    try:
        raise BrokenPipeError("of its own")
    except OSError:
        traceback.print_exc()
    yield from batches

rows = pandas.read_parquet(sys.argv[1])
deltalake.write_deltalake("delta", rows)
rows.to_csv("rows.csv", index=False)
spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate()
for source in ("delta", "rows.csv"):
    fit(spark, source, "out", where="id % 100 = 0", overwrite=True)
spark.range(1, numPartitions=1).mapInArrow(with_a_broken_pipe_of_its_own, "id long").collect()
"""


def test_a_worker_whose_first_rows_were_enough_prints_no_trace(table, tmp_path):
    _, errors = run([sys.executable, "-c", FIRST_ROWS, table], cwd=tmp_path, env={"PYTHONPATH": ROOT})
    assert errors.count("Traceback") == errors.count("BrokenPipeError: of its own") == 1, errors
