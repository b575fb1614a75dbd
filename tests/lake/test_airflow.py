"""The example DAG, imported and rendered by a real Airflow, which has an environment of its own."""

import json
from pathlib import Path

from sdcor_spark.job.cli.arguments import parse
from tests.platform.processes import ROOT, run

RENDER = """
import json, runpy, sys

dag = runpy.run_path(sys.argv[1])["dag"]
dag.validate()
(task,) = dag.tasks
print(json.dumps([task.application, task.render_template(task.application_args, {})]))
"""


def test_the_dag_gives_a_real_command_that_needs_no_logical_date(tmp_path):
    command = [ROOT / ".venv-airflow/bin/python", "-c", RENDER, ROOT / "conf/airflow_dag.py"]
    printed, _ = run(command, cwd=tmp_path, env={"AIRFLOW_HOME": tmp_path, "PYTHONPATH": ""})
    application, arguments = json.loads(printed.splitlines()[-1])
    assert (ROOT / application.removeprefix("/opt/sdcor/")).exists()
    command = Path(application).stem.replace("_", "-")
    assert parse([command, *arguments]).options == {"exclude": ["tmp_*"]}
