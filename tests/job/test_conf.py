"""The examples in conf/ parse, and what they would run is a real command with real flags."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from sdcor_spark import __version__, monitor_all
from sdcor_spark.job.cli.arguments import parse

CONF = Path(__file__).parents[2] / "conf"


@pytest.fixture
def recorded(tmp_path):
    """Runs a shell script, and gives the arguments of each call that it made to `program`."""

    def run(script, program, **env):
        stand_in = tmp_path / program
        stand_in.write_text(f"#!/bin/sh\n{{ printf '%s\\t' \"$@\"; echo; }} >>{tmp_path}/calls\n")
        stand_in.chmod(0o755)
        subprocess.run(
            ["/bin/sh", "-c", script], env={"PATH": f"{tmp_path}:/usr/bin:/bin", **env}, check=True
        )
        return [line.split("\t")[:-1] for line in (tmp_path / "calls").read_text().splitlines()]

    return run


def test_the_spark_submit_script_passes_the_config_and_its_own_arguments_to_the_job(recorded):
    (call,) = recorded(f"{shlex.quote(str(CONF))}/spark-submit.sh 'my orders' --output scans", "spark-submit")
    job = call.index(str(CONF.parent / "jobs/scan.py"))
    parsed = parse(["scan", *call[job + 1 :]])
    assert parsed.paths == ["my orders", "scans"]
    assert parsed.options["fail_above"] == 0.02


def test_the_crontab_watches_the_lake(recorded, tmp_path):
    command = (CONF / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    assert "%" not in command
    (call,) = map(parse, recorded(command, "sdcor", SCANS=str(tmp_path)))
    assert (call.command.run, call.paths, call.options) == (monitor_all, ["/lake", f"{tmp_path}/lake"], {})


def test_the_databricks_sdk_knows_every_key_of_the_job():
    jobs = pytest.importorskip("databricks.sdk.service.jobs", reason="the SDK comes with MLflow")
    written = json.loads((CONF / "databricks-job.json").read_text())
    job = jobs.JobSettings.from_dict(written)
    assert job.as_dict() == written
    assert job.tasks[0].environment_key == job.environments[0].environment_key


def test_the_databricks_job_passes_real_flags_to_a_notebook_that_installs_this_version():
    (task,) = json.loads((CONF / "databricks-job.json").read_text())["tasks"]
    call = parse(shlex.split(task["notebook_task"]["base_parameters"]["arguments"]))
    assert (call.command.run, call.paths[0]) == (monitor_all, "main.sales")
    notebook = (CONF / f"{Path(task['notebook_task']['notebook_path']).name}.py").read_text()
    compile(notebook, "notebook", "exec")
    assert f"sdcor_spark-{__version__}-py3-none-any.whl" in notebook
