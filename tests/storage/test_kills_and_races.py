"""Runs are killed, starved of disk, stalled and raced, before each of their file operations in turn."""

import errno
import itertools
import json
import os
import shutil
import signal
import sys
import threading
import time
from contextlib import contextmanager, suppress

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


class Store:
    """The local disk, less what macOS, then HDFS, then a bucket lacks. `watch` precedes each change."""

    def __init__(self, kind):
        self.kind, self.watch = kind, None
        self.has_locks = kind in ("exchange", "two renames")
        self.is_bucket = kind in ("no atomic rename", "no move")

    def __getattr__(self, operation):
        def call(*arguments, **options):
            if operation == "move" and self.kind == "no move":
                raise NotImplementedError
            self.announce(operation)
            return getattr(LocalFileSystem(), operation)(*arguments, **options)

        return "local" if operation == "type_name" else call

    def announce(self, operation):
        if self.watch and operation in CHANGES:
            self.watch(operation)

    @contextmanager
    def disturbed(self, step, disturb):
        """Calls `disturb` once, before change number `step`. Yields a list that shows whether it did."""
        steps, reached = itertools.count(), []

        def watch(operation):
            if next(steps) == step:
                self.watch = None
                reached.append(operation)
                disturb()

        self.watch = watch
        try:
            yield reached
        finally:
            self.watch = None


@pytest.fixture(params=["exchange", "two renames", "no locks", "no atomic rename", "no move"])
def store(request, monkeypatch):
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
    if not store.has_locks:
        monkeypatch.setattr(DiskStorage, "lock", Storage.lock)
    monkeypatch.setattr(DiskStorage, "flush", Storage.flush)  # A killed process loses no written byte.
    monkeypatch.setattr(swap, "_MOVERS", 1)  # So that the steps have an order.
    monkeypatch.setattr(lease, "RENEWED_EVERY", 600)
    monkeypatch.setattr(lease, "VALID_FOR", 600)
    monkeypatch.setattr(lease, "DEAD_AFTER", 600)
    return store


buckets = pytest.mark.parametrize("store", ["no atomic rename", "no move"], indirect=True)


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
    return {name: content for name, content in tree(output.parent).items() if not name.endswith(lease.LEASE)}


@pytest.mark.parametrize("previous", [True, False])
def test_after_a_kill_at_any_step_the_old_or_the_new_result_is_whole(tmp_path, store, previous, monkeypatch):
    monkeypatch.setattr(lease, "DEAD_AFTER", 0)
    seen = set()
    for output in killed_runs(tmp_path, store, previous):
        assert_markers_are_true(output)
        if previous and store.kind == "exchange":
            run_in(output)
        if previous:
            before = data_beside(output)
            assert not published(output, "refused", overwrite=False)
            assert data_beside(output) == before
        recover(storage_at(str(output)), str(output))
        seen.add(run_in(output) if output.exists() else None)
        assert_next_run_succeeds_and_tidies(output)
    assert seen == {"old" if previous else None, "new"}


@buckets
def test_no_summary_arrives_beside_a_part_that_was_cleared_away_after_a_kill(tmp_path, store, monkeypatch):
    monkeypatch.setattr(lease, "DEAD_AFTER", 0)
    for output in killed_runs(tmp_path, store, previous=False):
        shutil.rmtree(output, ignore_errors=True)
        recover(storage_at(str(output)), str(output))
        assert_markers_are_true(output)
        assert_next_run_succeeds_and_tidies(output)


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
        if store.is_bucket:
            recover(storage_at(str(output)), str(output))
        else:
            assert os.listdir(output.parent) == ["out"]
        assert run_in(output) == ("new" if succeeded else "old") or store.is_bucket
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
        assert run_in(output) in ["new"] * won + ["rival"] * rival_won[0]
        assert overwrite or not (won and rival_won[0])
        assert won or not (store.has_locks and overwrite)
        assert os.listdir(output.parent) == ["out"]
        outcomes.add(rival_won[0])
    assert outcomes == ({False} if previous and not overwrite else {True, False})


@pytest.mark.parametrize("store", ["no locks", "no atomic rename"], indirect=True)
def test_a_run_that_stalls_past_its_lease_leaves_its_successors_result_alone(tmp_path, store, monkeypatch):
    """A stall between a look at the clock and the one change that follows is beyond any lease."""
    monkeypatch.setattr(lease, "DEAD_AFTER", 0)
    now, checks = [0.0], []

    class Clock:
        monotonic = staticmethod(time.monotonic)

        @staticmethod
        def time():
            while checks and checks.pop()():
                pass
            return now[0]

    monkeypatch.setattr(lease, "time", Clock)
    for step, output in outputs(tmp_path, previous=True):

        def stall(output=output):
            now[0] += 1000
            publish(output, "rival")

        # The stall comes when the run next looks at the clock.
        with store.disturbed(step, lambda: checks.append(stall)), suppress(OSError):
            published(output, "new")
        if checks:
            break
        assert run_in(output) in ("rival", "new")
        assert_next_run_succeeds_and_tidies(output)
        if step > 200:
            pytest.fail("the run never ends")
    assert step > 10


def test_updates_that_run_at_once_never_undo_each_other(tmp_path, store, monkeypatch):
    monkeypatch.setattr(lease, "RENEWED_EVERY", 0.05)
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
def test_a_lease_is_taken_over_only_when_its_holder_stops_renewing_it(tmp_path, store, monkeypatch):
    for name, seconds in {"RENEWED_EVERY": 0.01, "DEAD_AFTER": 0.5, "LONGEST_WAIT": 0.7}.items():
        monkeypatch.setattr(lease, name, seconds)
    output, storage = tmp_path / "out", storage_at(str(tmp_path))
    with (
        lease.leased(storage, storage.qualify(str(output))),
        pytest.raises(InputError, match="is publishing"),
    ):
        publish(output, "refused")
    storage.write_bytes(lease.fresh_name(storage.qualify(str(output))) + lease.LEASE, b"")
    monkeypatch.setattr(lease, "LONGEST_WAIT", 60)
    assert_next_run_succeeds_and_tidies(output)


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
