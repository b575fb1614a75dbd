import sys

from tests.platform.processes import ROOT, run


def test_the_guide_and_the_recipes_run_and_print_what_they_show(tmp_path):
    run([sys.executable, ROOT / "docs/run_examples.py"], cwd=tmp_path, env={"PYTHONPATH": ROOT})
