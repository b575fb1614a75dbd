import gzip
import json
import shutil
from dataclasses import replace
from itertools import count

import pandas as pd
import pytest

from benchmarks.replay import Replay, nulled
from sdcor_spark import InputError, accept, monitor
from sdcor_spark.monitoring.state.folder import State
from sdcor_spark.monitoring.tables.sources import ArrowSource
from sdcor_spark.storage.disk import DiskStorage
from tests.monitor.orders import DAY, FIRST, TODAY, orders, said


class Killed(BaseException):
    pass


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_rerun_changes_nothing_and_gives_the_same_verdict(shop):
    replay = shop(nulled("customer"))
    first, before = replay.run(TODAY + DAY), contents(replay.folder)
    again = replay.run(TODAY + DAY)
    assert (again["judged"], again["alerts"]) == (0, first["alerts"])
    assert contents(replay.folder) == before


def test_missed_nights_are_caught_up_as_if_each_had_run_and_the_state_can_move(shop, tmp_path):
    nightly, late = shop(), shop()
    for night in (1, 2, 3):
        nightly.run(TODAY + night * DAY)
        nightly.folder = nightly.folder.rename(tmp_path / f"moved [{night}]")
    late.run(TODAY + 3 * DAY)
    history = pd.read_parquet(late.folder / "history")
    pd.testing.assert_frame_equal(history, pd.read_parquet(nightly.folder / "history"))
    counted = history[history.measure == "rows"].set_index("period")
    assert len(counted) == 47
    assert counted.value["2024-02-16"] == len(late.between(TODAY + 2 * DAY, TODAY + 3 * DAY))
    assert len(list((late.folder / "models").iterdir())) == 1


def test_a_long_catch_up_tells_of_every_day_and_then_the_ledger_shrinks_again(tmp_path):
    replay = Replay(orders(days=130, rows=200).select(["day"]), "day", tmp_path / "state")
    replay.run(FIRST + 10 * DAY)
    assert len(replay.run(FIRST + 115 * DAY)["periods"]) == 105
    replay.run(FIRST + 116 * DAY)
    assert 91 <= len(State(None, replay.folder).read().periods) <= 98
    assert pd.read_parquet(replay.folder / "history").period.nunique() == 116


@pytest.fixture
def small(tmp_path):
    """With no model, so that a run takes no time."""
    replay = Replay(orders(days=12, rows=50).select(["day", "store"]), "day", tmp_path / "small")
    replay.run(FIRST + 9 * DAY)
    return replace(replay, fault=nulled("store"))


@pytest.mark.parametrize("atomic", [True, False], ids=["disk", "no atomic rename"])
def test_a_run_killed_before_any_file_operation_loses_no_alert(small, tmp_path, monkeypatch, atomic):
    monkeypatch.setattr(DiskStorage, "renames_atomically", property(lambda _: atomic, lambda *_: None), False)
    left = [float("inf")]

    def mortal(operation):
        def run(*arguments):
            left[0] -= 1
            if left[0] < 0:
                raise Killed
            return operation(*arguments)

        return run

    for name in ("write_bytes", "rename", "delete", "exchange"):
        monkeypatch.setattr(DiskStorage, name, mortal(getattr(DiskStorage, name)))
    for steps in count():
        replay, left[0] = small.fork(tmp_path / str(steps), small.fault), steps
        try:
            replay.run(FIRST + 10 * DAY)
            break
        except Killed:
            left[0] = float("inf")
        assert said(replay.run(FIRST + 10 * DAY)) == [("nulls", "store")]
        assert pd.read_parquet(replay.folder / "history").query("measure == 'rows'").shape[0] == 10
        for page in ("report.html", "periods/2024-01-10/report.html"):
            assert "2024-01-10 has 1 alert" in (replay.folder / page).read_text()
    assert steps > 10


def test_an_alert_that_a_killed_run_never_told_comes_out_the_next_night(small, monkeypatch):
    commit = State.commit

    def commit_and_die(*arguments):
        commit(*arguments)
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(State, "commit", commit_and_die)
        with pytest.raises(Killed):
            small.run(FIRST + 10 * DAY)
    small.fault = None
    assert said(small.run(FIRST + 11 * DAY)) == [("nulls", "store")]
    assert said(small.run(FIRST + 12 * DAY)) == []


def test_a_run_that_is_overtaken_changes_nothing_of_the_others_work(small, monkeypatch):
    small.run(FIRST + 10 * DAY)

    claim = State.claim

    def accept_meanwhile(*arguments):
        accept(None, small.folder)
        claim(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(State, "claim", accept_meanwhile)
        with pytest.raises(InputError, match="Another run changed"):
            small.run(FIRST + 11 * DAY)
    assert said(small.run(FIRST + 11 * DAY)) == []


def test_a_newer_a_damaged_and_a_foreign_folder_are_each_refused_by_name(small, tmp_path):
    ledger = small.folder / "ledger/ledger.json.gz"
    saved = ledger.read_bytes()
    ledger.write_bytes(gzip.compress(json.dumps(json.loads(gzip.decompress(saved)) | {"format": 9}).encode()))
    with pytest.raises(InputError, match="has format 9"):
        small.run(FIRST + 10 * DAY)
    ledger.write_bytes(saved[:100])
    with pytest.raises(InputError, match="is damaged"):
        small.run(FIRST + 10 * DAY)
    shutil.rmtree(ledger.parent)
    with pytest.raises(InputError, match="is damaged"):
        small.run(FIRST + 10 * DAY)
    with pytest.raises(InputError, match="something other than a monitor's state"):
        replace(small, folder=tmp_path).run(FIRST + 10 * DAY)


def test_a_state_survives_the_loss_of_all_but_its_ledger(shop):
    replay = shop()
    (replay.folder / "_sdcor_monitor").unlink()
    for name in ("models", "history", "periods"):
        shutil.rmtree(replay.folder / name)
    [line] = replay.run(TODAY + DAY)["periods"]
    assert (line["status"], line["flagged"] < 5) == ("healthy", True)


@pytest.mark.parametrize("time_col", ["day", None])
def test_another_table_is_refused_and_the_same_one_moved_is_taken(tmp_path, time_col):
    def run(name, rows, day):
        return monitor(
            None, ArrowSource({name: rows}, name), tmp_path, time_col=time_col, until=FIRST + day * DAY
        )

    run("orders", orders(days=12, rows=50), 10)
    with pytest.raises(InputError, match="watches orders, and refunds does not hold the rows"):
        run("refunds", orders(days=12, rows=50, seed=1, swing=0), 11)
    assert run("moved", orders(days=12, rows=50), 11)["input"] == "moved"
