"""Runs are killed, starved of disk, stalled and raced, before each of their file operations in turn."""

import errno
import itertools
import json
import os
import random
import re
import shutil
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from pyarrow.fs import LocalFileSystem

from sdcor_spark.errors import InputError
from sdcor_spark.job.publish import publishing
from sdcor_spark.storage import lease, storage_at, swap
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.disk import DiskStorage
from sdcor_spark.storage.staging import recover
from tests.job.results import fill, publish, run_in, tree

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

WRITES = {"open_output_stream", "copy_file"}
CHANGES = WRITES | {"create_dir", "move", "delete_file", "delete_dir", "exchange"}
DISKS = ["exchange", "two renames", "two renames, apart"]
BUCKETS = ["move", "copy, apart", "s3a, apart"]


class Store:
    """The local disk, less what macOS and HDFS, then a bucket lack. `watch` precedes each operation.

    With "apart", each run is on a machine of its own.
    """

    def __init__(self, name):
        self.kind, self.watch = name.partition(",")[0], None
        self.is_one_machine, self.is_bucket = "apart" not in name, name in BUCKETS

    def __getattr__(self, operation):
        def call(*arguments, **options):
            self.announce(operation)
            return getattr(LocalFileSystem(), operation)(*arguments, **options)

        return "local" if operation == "type_name" else call

    def move(self, source, target):
        if self.kind == "copy":
            raise NotImplementedError
        self.announce("move")
        if self.kind != "s3a":
            return LocalFileSystem().move(source, target)
        # S3A refuses a name that is taken, copies a file of rows in parts, and then deletes the source.
        if os.path.exists(target):
            raise FileExistsError(target)
        content = Path(source).read_bytes()
        if "/part-" in source:
            self.announce("copy_file")
        Path(target).write_bytes(content)
        return self.delete_file(source)

    def copy_file(self, source, target):
        self.announce("copy_file")
        Path(target).write_bytes(
            Path(source).read_bytes()
        )  # With no source, a bucket leaves the target alone.

    def announce(self, operation):
        if self.watch:
            self.watch(operation)

    @contextmanager
    def disturbed(self, step, disturb):
        """Calls `disturb` once, before change number `step`. Yields a list that shows whether it did."""
        steps, reached = itertools.count(), []

        def watch(operation):
            if operation in CHANGES and next(steps) == step:
                self.watch = None
                reached.append(operation)
                disturb()

        self.watch = watch
        try:
            yield reached
        finally:
            self.watch = None


@pytest.fixture
def lock_files(tmp_path_factory):
    return tmp_path_factory.mktemp("locks")


@pytest.fixture(params=DISKS + BUCKETS)
def store(request, monkeypatch, lock_files):
    if request.param == "exchange" and sys.platform != "linux":
        pytest.skip("only Linux has renameat2")
    store, exchange = Store(request.param), DiskStorage.exchange

    def on_store(self):
        Storage.__init__(self, "file:")
        self._fs, self.renames_atomically = store, not store.is_bucket

    def exchanged(self, first, second):
        store.announce("exchange")
        return store.kind == "exchange" and exchange(self, first, second)

    monkeypatch.setattr(DiskStorage, "__init__", on_store)
    monkeypatch.setattr(DiskStorage, "exchange", exchanged)
    monkeypatch.setattr(tempfile, "tempdir", str(lock_files if store.is_one_machine else lock_files / "none"))
    monkeypatch.setattr(DiskStorage, "flush", Storage.flush)  # A killed process loses no written byte.
    monkeypatch.setattr(swap, "_MOVERS", 1)  # So that the steps have an order.
    monkeypatch.setattr(lease, "STALLED_AFTER", 600)
    monkeypatch.setattr(lease, "_LONGEST_SLEEP", 0.05)
    return store


@pytest.fixture
def impatient(monkeypatch):
    """A run takes any lease away at once, though no clock has moved for its holder."""
    monkeypatch.setattr(lease, "STALLED_AFTER", 0)


buckets = pytest.mark.parametrize("store", BUCKETS, indirect=True)


def outputs(tmp_path, previous):
    for step in itertools.count():
        output = tmp_path / str(step) / "out"
        output.parent.mkdir()
        if previous:
            publish(output, "old")
        yield step, output


def published(output, run, **options):
    try:
        publish(output, run, **options)
    except InputError:
        return False
    return True


def recovered(output):
    """Whether it took a person, who does as the error says."""
    try:
        recover(storage_at(str(output)), str(output))
    except InputError as refusal:
        os.remove(re.search(r"delete file:(\S+) and run again", str(refusal))[1])
        recover(storage_at(str(output)), str(output))
        return "by a person"
    return "by itself"


def killed_runs(tmp_path, store, previous):
    for step, output in outputs(tmp_path, previous):
        if not (pid := os.fork()):
            with suppress(BaseException), store.disturbed(step, lambda: os.kill(os.getpid(), signal.SIGKILL)):
                publish(output, "new")
            os._exit(0)
        if os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) != -signal.SIGKILL:
            assert step > 10
            assert run_in(output) == "new"
            return
        yield output


def assert_markers_are_true(output):
    if (output / "summary.json").exists() and (output / "summary.json").stat().st_size:
        run_in(output)
    elif (output / "scores/_SUCCESS").exists():
        run, listed = (
            (output / "scores/_SUCCESS").read_text(),
            json.loads((output / "_sdcor.json").read_text()),
        )
        found = {name: content for name, content in tree(output).items() if content and name != "_sdcor.json"}
        assert found == dict.fromkeys(set(listed["files"]) - {"summary.json"}, run.encode())


def assert_next_run_succeeds_and_tidies(output):
    publish(output, "next")
    assert (run_in(output), os.listdir(output.parent)) == ("next", ["out"])


def data_beside(output):
    """The output, and the contents of the results that wait in work folders."""
    waiting = [file for file in output.parent.glob(".sdcor-*/*/**/*") if file.is_file()]
    return tree(output), sorted(file.read_bytes() for file in waiting)


@pytest.mark.parametrize("previous", [True, False])
def test_after_a_kill_at_any_step_the_old_or_the_new_result_is_whole(tmp_path, store, previous, impatient):
    seen, recoveries = set(), []
    for output in killed_runs(tmp_path, store, previous):
        assert_markers_are_true(output)
        if previous and store.kind == "exchange":
            run_in(output)
        if previous:
            before = data_beside(output)
            assert not published(output, "refused", overwrite=False)
            assert data_beside(output) == before
        recoveries.append(recovered(output))
        seen.add(run_in(output) if output.exists() else None)
        assert_next_run_succeeds_and_tidies(output)
    assert seen == {"old" if previous else None, "new"}
    # Before each of the four deletes of a name that every result has, and the two steps that record them.
    needs_a_person = previous and store.is_bucket and not store.is_one_machine
    assert recoveries.count("by a person") == (6 if needs_a_person else 0)


@buckets
def test_no_summary_arrives_beside_a_part_that_was_cleared_away_after_a_kill(tmp_path, store, impatient):
    for output in killed_runs(tmp_path, store, previous=False):
        shutil.rmtree(output, ignore_errors=True)
        recover(storage_at(str(output)), str(output))
        assert_markers_are_true(output)
        assert_next_run_succeeds_and_tidies(output)


@buckets
def test_the_old_result_stays_if_the_new_one_was_cleared_away_after_a_kill(tmp_path, store, impatient):
    kept = 0
    for output in killed_runs(tmp_path, store, previous=True):
        if any(output.parent.glob(".sdcor-*/ready")) and tree(output).get("summary.json") == b"old":
            shutil.rmtree(next(output.parent.glob(".sdcor-*/new/model")))
            recover(storage_at(str(output)), str(output))
            assert run_in(output) == "old"
            kept += 1
    assert kept


def test_a_disk_that_fills_at_any_step_loses_no_result(tmp_path, store):
    def full(operation):
        if operation in WRITES:
            raise OSError(errno.ENOSPC, "No space left on device")

    for step, output in outputs(tmp_path, previous=True):
        succeeded = False
        with store.disturbed(step, lambda: setattr(store, "watch", full)) as reached, suppress(OSError):
            succeeded = published(output, "new")
        if not reached:
            break
        assert_markers_are_true(output)
        # In a bucket, a swap that has begun only goes forward.
        has_begun = any(output.parent.glob(".sdcor-*/ready"))
        assert os.listdir(output.parent) == ["out"] or has_begun
        assert recovered(output) == "by itself"
        assert run_in(output) == ("new" if succeeded or has_begun else "old")
        assert_next_run_succeeds_and_tidies(output)


@pytest.mark.parametrize(
    ("previous", "overwrite"), [(True, True), (True, False), (False, True), (False, False)]
)
def test_a_rival_that_starts_at_any_step_breaks_no_rule(tmp_path, store, previous, overwrite, monkeypatch):
    monkeypatch.setattr(lease, "LONGEST_WAIT", 0)  # The first run stands still, so waiting would be in vain.
    outcomes = set()
    for step, output in outputs(tmp_path, previous):
        rival_won = []

        def rival(output=output, rival_won=rival_won):
            assert_markers_are_true(output)
            before = data_beside(output)
            rival_won.append(published(output, "rival", overwrite=overwrite))
            assert run_in(output) == "rival" if rival_won[0] else data_beside(output) == before

        with store.disturbed(step, rival) as reached:
            won = published(output, "new", overwrite=previous or overwrite)
        if not reached:
            break
        assert {"new": won, "rival": rival_won[0]}[run_in(output)]
        if not overwrite:
            assert won != rival_won[0]
        elif store.is_one_machine:
            assert won
        assert os.listdir(output.parent) == ["out"]
        outcomes.add(rival_won[0])
    assert outcomes == ({False} if previous and not overwrite else {True, False})


@pytest.mark.parametrize("previous", [True, False])
def test_a_run_that_wakes_before_any_step_leaves_its_successors_result_alone(
    tmp_path, store, previous, impatient
):
    refusals = 0
    for step, output in outputs(tmp_path, previous):
        successors, leases, won = [], [], False

        def pause(output=output, successors=successors, leases=leases):
            leases.extend(output.parent.glob("*.lease"))
            if published(output, "successor"):
                successors.append(tree(output))

        with store.disturbed(step, pause) as reached, suppress(OSError):
            won = published(output, "paused")
        if not reached:
            break
        refusals += not successors
        if successors and leases:
            assert [tree(output)] == successors
        else:  # The successor was refused, or was an ordinary rival of a run that held no lease.
            assert {"paused": won, "successor": successors}[run_in(output)]
        assert_next_run_succeeds_and_tidies(output)
    assert step > 10
    assert refusals == (6 if previous and store.is_bucket else 0)


def test_a_run_that_wakes_leaves_the_work_of_a_successor_that_is_still_running(tmp_path, store, impatient):
    finished = 0
    for step, output in outputs(tmp_path, previous=True):
        leases, folders = [], []
        with suppress(InputError), ExitStack() as successor:

            def pause(output=output, successor=successor, leases=leases, folders=folders):
                leases.extend(output.parent.glob("*.lease"))
                run = publishing(None, str(output), overwrite=True, inputs=[])
                with suppress(InputError):
                    folders.append(successor.enter_context(run))
                    fill(folders[0], "successor")

            with store.disturbed(step, pause) as reached, suppress(OSError):
                published(output, "paused")
        if not reached:
            break
        if leases and folders:
            assert run_in(output) == "successor"
            finished += 1
    assert finished > 5


def interleaved(store, jobs, seed, between_steps):
    """Runs one job at a time, and now and then pauses it before an operation to go on with another."""
    chance, turns = random.Random(seed), {job: threading.Semaphore(0) for job in jobs}
    current, failures = [jobs[0]], []

    def pass_on():
        current[0] = chance.choice(list(turns))
        turns[current[0]].release()

    def watch(operation):
        between_steps()
        if chance.random() < 0.02:
            own = turns[current[0]]
            pass_on()
            own.acquire()

    def run(job):
        turns[job].acquire()
        try:
            job()
        except BaseException as error:
            failures.append(error)
        del turns[job]
        if turns:
            pass_on()

    threads = [threading.Thread(target=run, args=[job]) for job in jobs]
    store.watch = watch
    for thread in threads:
        thread.start()
    pass_on()
    for thread in threads:
        thread.join()
    store.watch = None
    assert failures == []


@pytest.mark.parametrize("seed", range(6))
def test_updates_that_pause_and_wake_at_random_never_undo_each_other(
    tmp_path, store, impatient, monkeypatch, seed
):
    monkeypatch.setattr(lease, "_LONGEST_SLEEP", 0)
    output, succeeded, seen = tmp_path / "out", [], [""]
    publish(output, "first")

    def updating(letter):
        def job():
            for attempt in range(3):
                with suppress(InputError, OSError):
                    update = publishing(None, str(output), overwrite=True, inputs=[], builds_on_it=True)
                    with update as folder:
                        fill(folder, f"{(output / 'summary.json').read_text()} {letter}{attempt}")
                    succeeded.append(f"{letter}{attempt}")

        return job

    def only_goes_forward():
        with suppress(FileNotFoundError):
            now = (output / "summary.json").read_text()
            assert now.startswith(seen[0])
            seen[0] = now

    interleaved(store, list(map(updating, "abc")), seed, only_goes_forward)
    assert recovered(output) == "by itself"
    assert run_in(output).startswith(seen[0])
    assert set(succeeded) <= set(run_in(output).split())
    assert_next_run_succeeds_and_tidies(output)


def test_updates_that_run_at_once_never_undo_each_other(tmp_path, store):
    output, added = tmp_path / "out", []
    publish(output, "0")

    def add_one():
        for _ in range(5):
            with suppress(InputError, OSError):
                with publishing(None, str(output), overwrite=True, inputs=[], builds_on_it=True) as folder:
                    fill(folder, str(int((output / "summary.json").read_text()) + 1))
                added.append(1)

    threads = [threading.Thread(target=add_one) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert int(run_in(output)) == len(added) > 1


@buckets
def test_a_lease_is_taken_away_only_when_the_output_stops_changing(tmp_path, store, monkeypatch):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += 10
            if is_moving:
                (output / f"part-{self.now}").touch()

    clock, output, storage = Clock(), tmp_path / "out", storage_at(str(tmp_path))
    monkeypatch.setattr(lease, "time", clock)
    monkeypatch.setattr(lease, "STALLED_AFTER", 30)
    output.mkdir()
    with lease.leased(swap.Run.named(storage, storage.qualify(str(output)), "holder")):
        is_moving = True
        with pytest.raises(InputError, match="is publishing"):
            publish(output, "refused")
        assert clock.now == 60
        shutil.rmtree(output)
        is_moving = False
        assert_next_run_succeeds_and_tidies(output)
        assert clock.now == 90


@pytest.mark.parametrize("store", ["two renames"], indirect=True)
def test_no_lock_file_outlasts_a_run_that_is_refused_fails_or_succeeds(tmp_path, store, lock_files):
    publish(tmp_path / "out", "first")
    assert not published(tmp_path / "out", "refused", overwrite=False)
    with pytest.raises(KeyError), publishing(None, str(tmp_path / "out"), overwrite=True, inputs=[]):  # noqa: PT012
        assert len(os.listdir(lock_files)) == 1
        raise KeyError
    assert os.listdir(lock_files) == []


@buckets
def test_a_store_that_cannot_move_or_copy_keeps_the_old_result(tmp_path, store):
    def refuse(operation):
        if operation in ("move", "copy_file"):
            raise PermissionError

    publish(tmp_path / "out", "old")
    store.watch = refuse
    with pytest.raises(PermissionError):
        publish(tmp_path / "out", "new")
    assert (run_in(tmp_path / "out"), os.listdir(tmp_path)) == ("old", ["out"])
