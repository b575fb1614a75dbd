"""The example DAG, imported and rendered by a real Airflow, which has an environment of its own."""

import json

from sdcor_spark.job.cli.arguments import parse
from tests.platform.processes import ROOT, run

RENDER = """
import json, runpy, sys
from datetime import UTC, datetime
from types import SimpleNamespace
from airflow.sdk.execution_time import macros

dag = runpy.run_path(sys.argv[1])["dag"]
dag.validate()
(task,) = dag.tasks
started = datetime(2026, 3, 9, 2, 30, tzinfo=UTC)
runs = [SimpleNamespace(logical_date=date, run_after=started) for date in (started.replace(day=1), None)]
rendered = [task.render_template(task.application_args, {"dag_run": run, "macros": macros}) for run in runs]
print(json.dumps([task.application, *rendered]))
"""


def test_the_dag_gives_a_real_command_with_and_without_a_logical_date(tmp_path):
    command = [ROOT / ".venv-airflow/bin/python", "-c", RENDER, ROOT / "conf/airflow_dag.py"]
    printed, _ = run(command, cwd=tmp_path, env={"AIRFLOW_HOME": tmp_path, "PYTHONPATH": ""})
    application, *rendered = json.loads(printed.splitlines()[-1])
    assert (ROOT / application.removeprefix("/opt/sdcor/")).exists()
    scheduled, by_hand = (parse(["scan", *arguments]) for arguments in rendered)
    assert (scheduled.options["where"], by_hand.options["where"]) == (
        "day = '2026-02-28'",
        "day = '2026-03-08'",
    )
    assert by_hand.paths[1].endswith("/day=2026-03-08")
