import pytest

from sdcor_spark.errors import InputError
from sdcor_spark.spark.storage import require_shared, storage_for
from tests.viewfs import mounted_lake

ODD_NAME = "50% #1 données 数据 a%20b"


@pytest.fixture(params=["disk", "hadoop"])
def store(request, tmp_path):
    """A storage, and the URI under which it shows `tmp_path`."""
    if request.param == "disk":
        yield storage_for(None, str(tmp_path)), f"file:{tmp_path}"
    else:
        spark = request.getfixturevalue("spark")
        with mounted_lake(spark, tmp_path) as root:
            yield storage_for(spark, root), root


def test_a_file_with_an_odd_name_is_written_read_moved_and_deleted(store, tmp_path):
    storage, root = store
    folder, content = f"{root}/{ODD_NAME}", bytes(range(256)) * 300
    storage.write_bytes(f"{folder}/deep/a.gz", content)
    assert (tmp_path / ODD_NAME / "deep" / "a.gz").read_bytes() == content
    assert storage.read_bytes(f"{folder}/deep/a.gz") == content
    assert storage.read_bytes(f"{folder}/deep/a.gz", limit=3) == content[:3]
    assert storage.read_bytes(f"{folder}/deep/a.gz", limit=10**6) == content
    assert (storage.list(folder), storage.list(f"{folder}/deep")) == (["deep"], ["a.gz"])
    assert storage.files(folder) == ["deep/a.gz"]
    assert (storage.is_dir(folder), storage.is_dir(f"{folder}/deep/a.gz")) == (True, False)

    storage.rename(folder, f"{root}/moved")
    assert (storage.exists(folder), storage.exists(f"{root}/moved/deep/a.gz")) == (False, True)
    storage.delete_if_empty(f"{root}/moved")
    assert storage.exists(f"{root}/moved")
    storage.delete(f"{root}/moved")
    storage.delete(f"{root}/moved")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(FileNotFoundError):
        storage.read_bytes(f"{root}/moved/deep/a.gz")


def test_a_rename_never_replaces_or_enters_what_exists(store):
    storage, root = store
    storage.write_bytes(f"{root}/a/a/file", b"a")
    storage.write_bytes(f"{root}/b/file", b"b")
    with pytest.raises(OSError, match=r"cannot move|not empty"):
        storage.rename(f"{root}/a", f"{root}/b")
    storage.rename(f"{root}/a", f"{root}/c")
    assert (storage.files(f"{root}/b"), storage.files(f"{root}/c")) == (["file"], ["a/file"])


@pytest.mark.parametrize(
    "pattern",
    [
        "*/*.csv",
        "d?/a*",
        "{d1,d2/b.csv}",
        "d[12]/[^a].*",
        "d{1,{2,3}}/a.csv",
        r"d1/\[x\].csv",
        "none/*",
        "d1",
    ],
)
def test_a_glob_finds_what_hadoop_finds(spark, tmp_path, pattern):
    for name in ["d1/a.csv", "d1/[x].csv", "d2/b.csv", "d2/a.json", "d3/a.csv", "top.csv"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    path = spark._jvm.org.apache.hadoop.fs.Path(f"file:{tmp_path}/{pattern}")
    expected = path.getFileSystem(spark._jsc.hadoopConfiguration()).globStatus(path) or []
    found = storage_for(spark, str(tmp_path)).glob(f"{tmp_path}/{pattern}")
    assert found == sorted(status.getPath().toString() for status in expected)


def test_every_spelling_of_a_local_path_has_one_uri(tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    monkeypatch.chdir(tmp_path)
    starts = [
        "",
        "./",
        "x/../",
        f"{tmp_path}//",
        *(f"{s}{tmp_path}/" for s in ("file:", "FILE://", "file://localhost")),
    ]
    paths = [f"{start}{folder}/10:30 {ODD_NAME}/" for start in starts for folder in ("real", "link")]
    uris = {storage_for(None, path).qualify(path) for path in paths}
    assert uris == {f"file:{tmp_path}/real/10:30 {ODD_NAME}"}


def test_a_path_with_no_scheme_is_on_sparks_default_file_system(spark, tmp_path):
    with mounted_lake(spark, tmp_path, as_default=True):
        storage = storage_for(spark, "/data/x/../y")
        assert storage.qualify("/data/x/../y") == "viewfs://lake/data/y"
        assert storage.qualify("y").startswith("viewfs://lake/user/")


def test_a_folder_that_spark_sees_passes_the_check_and_keeps_nothing(spark, tmp_path):
    (tmp_path / ".hidden {a}").mkdir()
    require_shared(spark, str(tmp_path / ".hidden {a}"), "out")
    assert list((tmp_path / ".hidden {a}").iterdir()) == []


def test_a_databricks_volume_keeps_the_name_that_spark_knows(monkeypatch):
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "15.4")
    storage = storage_for(None, "dbfs:/Volumes/main/sales/v/out")
    assert storage.qualify("dbfs:/Volumes/main/sales/v/x/../out") == "/Volumes/main/sales/v/out"
    assert not storage.renames_atomically


@pytest.mark.parametrize("path", ["", "file://data/out", "nosuch://ann:hunter2@lake/out"])
@pytest.mark.parametrize("with_jvm", [True, False])
def test_an_unusable_address_is_one_line_without_its_password(request, path, with_jvm):
    with pytest.raises(InputError) as refusal:
        storage_for(request.getfixturevalue("spark") if with_jvm else None, path)
    assert "\n" not in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
