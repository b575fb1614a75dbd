"""Real processes are killed, starved of disk and raced, before each of their file operations in turn."""

import errno
import itertools
import os
import signal
import sys
import traceback
from contextlib import suppress

import pytest

from sdcor_spark.errors import InputError
from sdcor_spark.job.publish import publishing
from sdcor_spark.spark.storage import Storage
from sdcor_spark.storage.disk import DiskStorage
from sdcor_spark.storage.staging import recover
from tests.job.results import fill, publish, run_in

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "fcntl.flock", "ctypes.dlsym"}
REFUSED = 2


@pytest.fixture(params=["exchange", "two renames", "no locks", "no atomic rename"])
def store(request, monkeypatch):
    """The local disk, less what macOS, then HDFS, then a bucket lacks."""
    if request.param == "exchange" and sys.platform != "linux":
        pytest.skip("only Linux has renameat2")
    if request.param != "exchange":
        monkeypatch.setattr(DiskStorage, "exchange", Storage.exchange)
    if request.param in ("no locks", "no atomic rename"):
        monkeypatch.setattr(DiskStorage, "lock", Storage.lock)
    monkeypatch.setattr(DiskStorage, "renames_atomically", request.param != "no atomic rename")
    monkeypatch.setattr(DiskStorage, "flush", Storage.flush)  # A killed process loses no written byte.
    return request.param


atomic_stores = pytest.mark.parametrize("store", ["exchange", "two renames", "no locks"], indirect=True)


def writes(event, arguments):
    return event == "open" and bool(arguments[2] & os.O_WRONLY)


def publish_in_child(output, run, *, at_step, disturb, overwrite=True):
    """The exit code of a run whose file operations from number `at_step` on call `disturb`, or None if it
    ended before that."""
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return None if code == 99 else code
    steps = itertools.count()

    def hook(event, arguments):
        if (event in CHANGES or writes(event, arguments)) and (step := next(steps)) >= at_step:
            disturb(step == at_step, event, arguments)

    code = 1
    try:
        sys.addaudithook(hook)
        publish(output, run, overwrite=overwrite)
        code = 0 if next(steps) > at_step else 99
    except InputError:
        code = REFUSED
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def disturbed_runs(tmp_path, disturb, *, previous, overwrite=True):
    for step in itertools.count():
        output = tmp_path / str(step) / "out"
        output.parent.mkdir()
        if previous:
            publish(output, "old")
        code = publish_in_child(output, "new", at_step=step, disturb=disturb(output), overwrite=overwrite)
        if code is None:
            assert step > 10
            return
        yield output, code


def assert_next_run_succeeds_and_tidies(output):
    publish(output, "next")
    assert (run_in(output), os.listdir(output.parent)) == ("next", ["out"])


@pytest.mark.parametrize("previous", [True, False])
def test_after_a_kill_at_any_step_the_output_is_one_whole_result(tmp_path, store, previous):
    def kill(output):
        return lambda *_: os.kill(os.getpid(), signal.SIGKILL)

    seen = set()
    for output, code in disturbed_runs(tmp_path, kill, previous=previous):
        assert code == -signal.SIGKILL
        if (output / "summary.json").exists() or (previous and store == "exchange"):
            run_in(output)
        elif store != "no atomic rename":
            assert not output.exists()
        recover(None, str(output))
        seen.add(run_in(output) if output.exists() else None)
        assert_next_run_succeeds_and_tidies(output)
    assert seen == {"old" if previous else None, "new"}


def test_a_disk_that_fills_at_any_step_leaves_one_whole_result(tmp_path, store):
    def fill_disk(output):
        def disturb(first, event, arguments):
            if writes(event, arguments) or (event == "os.mkdir" and not os.path.exists(arguments[0])):
                raise OSError(errno.ENOSPC, "No space left on device")

        return disturb

    for output, code in disturbed_runs(tmp_path, fill_disk, previous=True):
        if store == "no atomic rename":
            recover(None, str(output))
        else:
            assert run_in(output) == ("old" if code else "new")
            assert os.listdir(output.parent) == ["out"]
        run_in(output)
        assert_next_run_succeeds_and_tidies(output)


@atomic_stores
@pytest.mark.parametrize(("previous", "overwrite"), [(True, True), (False, True), (False, False)])
def test_a_whole_rival_run_at_any_step_leaves_one_whole_result(tmp_path, store, previous, overwrite):
    def race(output):
        def disturb(first, *_):
            if first:
                publish_in_child(output, "rival", at_step=10**6, disturb=None, overwrite=overwrite)

        return disturb

    for output, code in disturbed_runs(tmp_path, race, previous=previous, overwrite=overwrite):
        winner = run_in(output)
        assert code in (0, REFUSED)
        assert winner == "rival" or (winner, code) == ("new", 0)
        if not overwrite:
            assert (winner == "new") == (code == 0)
        elif store != "no locks":
            assert code == 0
        assert_next_run_succeeds_and_tidies(output)


def test_of_two_overlapping_runs_the_slower_one_never_publishes_a_part(tmp_path, store):
    output = tmp_path / "out"
    with suppress(InputError), publishing(None, str(output), overwrite=True, inputs=[]) as folder:
        fill(folder, "slow")
        publish(output, "quick")
        os.makedirs(f"{folder.removeprefix('file:')}/scores", exist_ok=True)
    assert run_in(output) == ("slow" if store in ("exchange", "two renames") else "quick")
    assert os.listdir(tmp_path) == ["out"]
