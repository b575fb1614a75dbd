import os
import shutil
import signal
import sys

import pytest

from tests.platform.outputs import FLAGS, READERS, assert_whole, beside, summary_of
from tests.platform.processes import (
    KILLED_AT,
    PATIENCE,
    SDCOR,
    has_live_member,
    private_disk,
    run,
    started,
    wait_until,
)

# Each point, and whether the new result is out by then.
POINTS = {
    r"write_bytes .*/claim": False,
    r"write_bytes .*/summary\.json": False,
    r"exchange": False,
    r"exchange then delete": True,
}


def scan_of(table, output, *flags):
    return ["scan", table, "--output", output, *FLAGS, "--overwrite", *flags]


@pytest.fixture
def output(local_result, tmp_path):
    return shutil.copytree(local_result, tmp_path / "out")


@pytest.mark.skipif(sys.platform != "linux", reason="the swap is in one step only on Linux")
def test_a_driver_killed_at_any_point_leaves_one_whole_result(small_table, output, tmp_path):
    rows_before = summary_of(output)["rows"]
    with started([SDCOR, *scan_of(small_table, output)], cwd=tmp_path) as driver:
        wait_until(lambda: any(tmp_path.glob(".sdcor-*/new/scores")), driver)
        os.killpg(driver.pid, signal.SIGKILL)
    assert assert_whole(output)["rows"] == rows_before
    for point, published in POINTS.items():
        command = [*KILLED_AT, point, *scan_of(small_table, output)]
        left_before = beside(output)
        run(command, cwd=tmp_path, expect=-signal.SIGKILL)
        assert assert_whole(output)["rows"] == (5000 if published else rows_before), point
        assert len([name for name in beside(output) if not name.endswith(".lease")]) == 1
        assert beside(output) != left_before
    run([SDCOR, *scan_of(small_table, output, "--threshold", 7.25)], cwd=tmp_path)
    assert (assert_whole(output)["threshold"], beside(output)) == (7.25, [])


@pytest.mark.parametrize("reader", READERS)
def test_a_full_disk_leaves_the_previous_result(can_mount, reader, table, small_table, tmp_path):
    if not can_mount:
        pytest.skip("this user may not mount a disk of its own")
    # The disk vanishes with its last process, so each state is copied off it.
    script = """
        sdcor=$0 small=$1 large=$2 && shift 2
        "$sdcor" scan "$small" --output disk/out --threshold 7.25 "$@" || exit
        "$sdcor" scan "$large" --output disk/out "$@" 2>errors
        echo $? >code && cp -a disk after-failure
        "$sdcor" scan "$small" --output disk/out --threshold 8.25 "$@" && cp -a disk after-retry
    """
    (tmp_path / "disk").mkdir()
    command = ["sh", "-c", script, SDCOR, small_table, table, *FLAGS, "--overwrite", "--reader", reader]
    run(private_disk(tmp_path / "disk", "6m", command), cwd=tmp_path)
    assert (tmp_path / "code").read_text() == "1\n"
    assert "No space left" in (tmp_path / "errors").read_text()
    for state, threshold in {"after-failure": 7.25, "after-retry": 8.25}.items():
        assert assert_whole(tmp_path / state / "out")["threshold"] == threshold
        assert beside(tmp_path / state / "out") == []


def test_two_runs_racing_for_one_output_leave_one_whole_result(small_table, output, tmp_path):
    with started([SDCOR, *scan_of(small_table, output, "--threshold", 7.25)], cwd=tmp_path) as slow:
        wait_until(lambda: any(tmp_path.glob(".sdcor-*/claim")) and len(beside(output)) == 1, slow)
        slow.send_signal(signal.SIGSTOP)
        run([SDCOR, *scan_of(small_table, output, "--threshold", 8.25)], cwd=tmp_path)
        assert assert_whole(output)["threshold"] == 8.25
        slow.send_signal(signal.SIGCONT)
        errors = slow.communicate(timeout=PATIENCE)[1]
    assert slow.returncode == 0, errors
    assert assert_whole(output)["threshold"] == 7.25
    assert beside(output) == []


def test_ctrl_c_while_scoring_leaves_nothing(table, tmp_path):
    with started([SDCOR, *scan_of(table, "new/out")], cwd=tmp_path) as driver:
        wait_until(lambda: any(tmp_path.glob("new/.sdcor-*/**/*.parquet")), driver)
        driver.send_signal(signal.SIGINT)
        errors = driver.communicate(timeout=PATIENCE)[1]
        wait_until(lambda: not has_live_member(driver.pid))
    assert (driver.returncode, "Traceback" in errors, os.listdir(tmp_path)) == (130, False, []), errors
