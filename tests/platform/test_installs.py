"""The ways to get the package, each tried away from the checkout with only the libraries it asks for."""

import re
import shlex
import shutil
import sys
import tomllib
from datetime import UTC, datetime, timedelta
from importlib.metadata import distribution

import pyarrow.parquet as pq
import pytest
from packaging.requirements import Requirement

from tests.examples import blocks, put_inputs
from tests.platform.outputs import summary_of
from tests.platform.processes import ROOT, python_without_package, run, spark_submit

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
SESSION = "from sdcor_spark.spark.session import open_session; spark = open_session('local[2]')\n"
# What each extra makes possible.
PROBES = {
    "connect": "import pyspark.sql.connect.session",
    "mlflow": "from sdcor_spark.mlflow import save_model; save_model(sys.argv[1], 'served')",
    "delta": "import deltalake",
    "iceberg": "import pyiceberg.table",
}


def needed_by(requirements, extra=""):
    """The installed distributions that pip would bring in for these requirements."""
    for each in map(Requirement, requirements):
        if not each.marker or each.marker.evaluate({"extra": extra}):
            yield (found := distribution(each.name))
            own = found.requires or []
            yield from needed_by(own)
            for inner in each.extras:
                yield from needed_by([line for line in own if "extra" in line], inner)


def installed(package, extras, folder):
    wanted = [
        "pip",
        "hatchling",
        *PROJECT["dependencies"],
        *(each for name in extras for each in EXTRAS[name]),
    ]
    found = {each.name: each for each in needed_by(wanted)}
    python = python_without_package(
        folder / "venv", only={file.parts[0] for each in found.values() for file in each.files}
    )
    request = f"sdcor-spark[{','.join(extras)}] @ {package}"
    run([python, "-m", "pip", "install", "--no-index", "--no-build-isolation", request], cwd=folder)
    return python


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    project = folder / "project"
    shutil.copytree(ROOT / "sdcor_spark", project / "sdcor_spark")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)
    run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder], cwd=project)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--message", "Test"]):
        run(["git", *arguments], cwd=project)
    (wheel,) = folder.glob("*.whl")
    return {"wheel": wheel.as_uri(), "git": f"git+file://localhost{project}"}


@pytest.mark.parametrize(("source", "extras"), [("wheel", []), ("git", list(EXTRAS))])
def test_the_readmes_examples_run(packages, source, extras, tmp_path):
    python = installed(packages[source], extras, tmp_path)
    # The monitor judges yesterday.
    put_inputs(tmp_path, start=datetime.now(UTC).date() - timedelta(days=20))
    env = {
        "PYSPARK_PYTHON": python,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_TRACKING_URI": "sqlite:///runs.db",
    }
    commands = re.findall(r"^sdcor (.*)", "".join(blocks("README.md", "sh")), re.MULTILINE)
    examples = blocks("README.md", "python")
    assert commands
    assert examples
    for command in commands:
        if extras or "mlflow" not in command:
            run([python.with_name("sdcor"), *shlex.split(command, comments=True)], cwd=tmp_path, env=env)
    program = SESSION + "".join(each for each in examples if extras or "mlflow" not in each)
    run([python, "-c", program], cwd=tmp_path, env=env)
    assert list(tmp_path.glob("**/report.html"))


@pytest.mark.parametrize("extra", EXTRAS)
def test_an_extra_is_enough_by_itself(packages, extra, local_result, tmp_path):
    python = installed(packages["wheel"], [extra], tmp_path)
    program = [python, "-c", f"import sys; {PROBES[extra]}", local_result]
    run(program, cwd=tmp_path, env={"MLFLOW_DISABLE_TELEMETRY": "true"})


def test_a_missing_extra_is_named(packages, small_table, tmp_path):
    sdcor = installed(packages["wheel"], [], tmp_path).with_name("sdcor")
    for flags, extra in ((["--mlflow"], "[mlflow]"), (["--master", "sc://127.0.0.1:1"], "[connect]")):
        assert (
            extra in run([sdcor, "scan", small_table, "--output", "out", *flags], cwd=tmp_path, expect=2)[1]
        )
    assert not (tmp_path / "out").exists()


def test_the_demo_finds_the_wind_of_a_thousand_miles_an_hour(tmp_path):
    printed, _ = run([sys.executable, ROOT / "jobs/demo.py"], cwd=tmp_path)
    for text in (printed, blocks("README.md", "text")[0]):
        assert "of 26,115 rows" in text
        assert "wind_speed is missing" in text
        assert re.search(r"2013-02-12.*wind_speed.*1,?048", text)
    assert summary_of(tmp_path / "out/demo/scan")["flagged_share"] < 0.01


def test_spark_submit_scans_with_no_settings_but_the_shipped_defaults(tmp_path):
    put_inputs(tmp_path)
    defaults = ["--properties-file", ROOT / "conf/spark-defaults.conf"]
    run(spark_submit(*defaults, ROOT / "jobs/scan.py", "orders.parquet", "--output", "out"), cwd=tmp_path)
    assert summary_of(tmp_path / "out")["top"][0]["reasons"][0]["column"] == "amount"
    assert pq.read_table(tmp_path / "out/scores").num_rows == 2000
    assert (tmp_path / "out/report.html").stat().st_size > 0
