import hashlib
import json
import os

import pytest

from sdcor_spark.errors import InputError
from sdcor_spark.job.publish import publishing
from sdcor_spark.spark.storage import staged_for
from sdcor_spark.storage.disk import DiskStorage
from tests.job.results import files_of, fill, publish, run_in, tree
from tests.viewfs import mounted_lake


def assert_refused(folder, match, output, **options):
    before = tree(folder)
    with pytest.raises(InputError, match=match) as refusal:
        publish(output, "refused", **options)
    assert "\n" not in str(refusal.value)
    assert tree(folder) == before


@pytest.mark.parametrize("name", ["out", "a/b/day=1", "50% #1 数据 [x]", "n" * 255, "model"])
def test_a_result_appears_only_when_it_is_complete(tmp_path, name):
    output = tmp_path / name
    with publishing(None, str(output), overwrite=False, inputs=[]) as folder:
        fill(folder, "first")
        assert not output.exists()
    with publishing(None, str(output), overwrite=True, inputs=[]) as folder:
        fill(folder, "second")
        assert run_in(output) == "first"
    assert run_in(output) == "second"
    assert os.listdir(output.parent) == [output.name]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_leaves_nothing_not_even_the_folders_above(tmp_path, error):
    def fail():
        with publishing(None, str(tmp_path / "a/b/out"), overwrite=False, inputs=[]) as folder:
            fill(folder, "failed")
            raise error

    with pytest.raises(error):
        fail()
    assert tree(tmp_path) == {}


def test_an_empty_folder_is_used_and_stays_as_private_as_it_was(tmp_path):
    output = tmp_path / "out"
    output.mkdir(mode=0o700)
    publish(output, "first", overwrite=False)
    publish(output, "second")
    assert (run_in(output), output.stat().st_mode & 0o777) == ("second", 0o700)


def test_a_link_to_the_output_stays_a_link(tmp_path):
    publish(tmp_path / "real", "first")
    (tmp_path / "latest").symlink_to("real")
    publish(tmp_path / "latest", "second")
    assert (tmp_path / "latest").is_symlink()
    assert run_in(tmp_path / "real") == "second"


def test_a_result_is_replaced_only_with_overwrite(tmp_path):
    publish(tmp_path / "out", "first")
    assert_refused(tmp_path, "--overwrite", tmp_path / "out", overwrite=False)


@pytest.mark.parametrize("name", ["notes.txt", "summary.json", "scores/part-0", ".git/HEAD", "_sdcor.json"])
def test_a_folder_that_sdcor_did_not_write_is_never_replaced(tmp_path, name):
    (tmp_path / "out" / name).parent.mkdir(parents=True)
    (tmp_path / "out" / name).write_text("[]")
    assert_refused(tmp_path, "did not write", tmp_path / "out")


@pytest.mark.parametrize("name", ["notes.txt", "scores/mine.parquet", "model/.env"])
def test_a_result_with_someone_elses_file_in_it_is_never_replaced(tmp_path, name):
    publish(tmp_path / "out", "first")
    (tmp_path / "out" / name).write_text("mine")
    assert_refused(tmp_path, name, tmp_path / "out")


def test_a_file_that_arrives_during_the_run_is_kept(tmp_path):
    publish(tmp_path / "out", "first")
    run = publishing(None, str(tmp_path / "out"), overwrite=True, inputs=[])
    fill(run.__enter__(), "second")
    (tmp_path / "out/notes.txt").write_text("mine")
    with pytest.raises(InputError, match="notes"):
        run.__exit__(None, None, None)
    (tmp_path / "out/notes.txt").unlink()
    assert (run_in(tmp_path / "out"), os.listdir(tmp_path)) == ("first", ["out"])


def test_a_later_report_and_a_file_browsers_litter_do_not_block_the_next_run(tmp_path):
    publish(tmp_path / "out", "first")
    for name in ["report.html", ".DS_Store", "scores/.DS_Store"]:
        (tmp_path / "out" / name).write_text("x")
    publish(tmp_path / "out", "second")
    assert run_in(tmp_path / "out") == "second"


@pytest.mark.parametrize(
    ("output", "reason"), [("../file", "is a file"), ("../file/out", "Cannot write"), (".", "current folder")]
)
def test_a_place_that_cannot_become_a_result_is_refused_at_once(tmp_path, monkeypatch, output, reason):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    assert_refused(tmp_path, reason, output)


@pytest.fixture
def lake(tmp_path, monkeypatch):
    publish(tmp_path / "old", "first")
    (tmp_path / "lake/sales/day=1").mkdir(parents=True)
    (tmp_path / "lake/sales/day=1/a.parquet").write_text("rows")
    (tmp_path / "alias").symlink_to("lake/sales")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/part").symlink_to(f"../old/{files_of('first')[0]}")
    (tmp_path / "links/loop").symlink_to(".")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("lake/sales", "lake/sales/"),
        ("lake/sales", "lake"),
        ("lake/sales", "lake/sales/new/out"),
        ("lake/sales", "file://ROOT/lake/x/../sales"),
        ("file:ROOT//lake/./sales", "alias/out"),
        ("alias", "ROOT/lake/sales/day=1"),
        ("old/scores", "old"),
        ("o*/scores/part-*", "old"),
        ("{lake,old}/scores", "old"),
        ("lake/*", "lake/out"),
        ("al*/day=1", "lake/sales/day=1/out"),
        ("lake/sales/day=[0-9]", "alias/day=2/out"),
        ("links", "old"),
    ],
)
def test_an_output_that_overlaps_the_input_is_refused_however_it_is_spelled(lake, source, output):
    source, output = (path.replace("ROOT", str(lake)) for path in (source, output))
    assert_refused(lake, "the input", output, inputs=["elsewhere", source])


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("lake/sales", "lake/sales2"),
        ("lake/*.csv", "lake/out"),
        ("lake/*/day=1", "lake/out"),
        ("links", "new"),
    ],
)
def test_an_output_beside_the_input_is_accepted(lake, source, output):
    publish(output, "second", inputs=[source])
    assert run_in(lake / output) == "second"


def test_publishing_works_through_a_hadoop_file_system(spark, tmp_path):
    with mounted_lake(spark, tmp_path) as root:
        publish(f"{root}/a b/model", "first", overwrite=False, spark=spark)
        publish(f"{root}/a b/model", "second", spark=spark)
        assert (run_in(tmp_path / "a b/model"), os.listdir(tmp_path / "a b")) == ("second", ["model"])
        assert_refused(
            tmp_path, "contains", f"{root}/a b/model", inputs=[f"{tmp_path}/a b/model/scores"], spark=spark
        )


def test_staging_asks_the_caller_whose_folder_it_is(tmp_path):
    def save(run):
        with staged_for(
            None, str(tmp_path / "m"), overwrite=True, is_ours=lambda names: names == ["a"]
        ) as folder:
            (tmp_path / folder.removeprefix("file:") / "a").write_text(run)

    save("first")
    save("second")
    (tmp_path / "m/b").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        save("third")
    assert tree(tmp_path) == {"m": False, "m/a": b"second", "m/b": b"mine"}


def test_a_swap_that_the_first_release_left_half_done_is_finished(tmp_path):
    work = tmp_path / f".sdcor-{hashlib.sha256(b'out').hexdigest()[:12]}-0123456789ab"
    for name in ("old", "new"):
        publish(work / name, name)
    (work / "claim").touch()
    with publishing(None, str(tmp_path / "out"), overwrite=True, inputs=[]) as folder:
        assert run_in(tmp_path / "out") == "new"
        fill(folder, "next")
    assert (run_in(tmp_path / "out"), os.listdir(tmp_path)) == ("next", ["out"])


@pytest.mark.parametrize("was_finished", [False, True])
def test_a_swap_that_the_second_release_left_in_a_bucket_is_finished_once(
    tmp_path, monkeypatch, was_finished
):
    """It may have been killed before its first delete, or while it cleared its folder away."""
    monkeypatch.setattr(DiskStorage, "renames_atomically", property(lambda _: False, lambda *_: None), False)
    work = tmp_path / f".sdcor-{hashlib.sha256(b'out').hexdigest()[:12]}-{'a' * 12}-0123456789ab"
    if was_finished:
        publish(tmp_path / "out", "new")
        work.mkdir()
    else:
        publish(tmp_path / "out", "old")
        publish(work / "new", "new")
        (work / "claim").touch()
    for name, run in {"replaced": "old", "ready": "new"}.items():
        (work / name).write_text(json.dumps([*files_of(run), "_sdcor.json"]))
    with publishing(None, str(tmp_path / "out"), overwrite=True, inputs=[]) as folder:
        assert run_in(tmp_path / "out") == "new"
        fill(folder, "next")
    assert (run_in(tmp_path / "out"), os.listdir(tmp_path)) == ("next", ["out"])
