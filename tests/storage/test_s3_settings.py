import os

import pytest

from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.s3 import S3Settings

PROVIDER = "fs.s3a.aws.credentials.provider"
KEYS = {"fs.s3a.access.key": "key", "fs.s3a.secret.key": "hunter2"}
SIMPLE = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
MACHINE = "org.apache.hadoop.fs.s3a.auth.IAMInstanceCredentialsProvider"


@pytest.fixture(autouse=True)
def _no_credentials_around(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("fs.s3.enableServerSideEncryption", "true"),
        ("fs.s3.cse.enabled", "true"),
        ("fs.s3a.encryption.algorithm", "SSE-KMS"),
        ("fs.s3a.create.storage.class", "glacier"),
        ("fs.s3a.a.setting.of.next.year", "on"),
        ("hadoop.security.credential.provider.path", "jceks://file/keys"),
        (PROVIDER, f"com.example.Vault,{SIMPLE}"),
        (PROVIDER, "com.example.SimpleAWSCredentialsProvider"),
    ],
)
def test_any_setting_that_is_not_known_to_be_followed_is_named(name, value):
    assert S3Settings(KEYS | {name: value}).unfollowed("lake") == name


def test_tuning_and_another_buckets_rules_change_nothing():
    settings = S3Settings(
        KEYS
        | {
            "fs.s3a.connection.maximum": "200",
            "fs.s3a.endpoint": "shared.example",
            "fs.s3a.bucket.lake.endpoint": "own.example",
            "fs.s3a.bucket.other.acl.default": "Private",
        }
    )
    assert (settings.unfollowed("lake"), settings.unfollowed("other")) == (None, "fs.s3a.acl.default")
    assert settings.options("lake") == {
        "endpoint_override": "https://own.example",
        "region": "us-east-1",
        "access_key": "key",
        "secret_key": "hunter2",
    }
    assert "hunter2" not in repr(settings)


def test_an_empty_value_for_one_bucket_leaves_the_rule_for_all():
    settings = S3Settings(
        {"fs.s3a.encryption.algorithm": "AES256", "fs.s3a.bucket.lake.encryption.algorithm": ""}
    )
    assert settings.unfollowed("lake") == "fs.s3a.encryption.algorithm"


def test_the_machines_role_is_followed_only_if_pyarrow_would_find_nothing_else(monkeypatch):
    settings = S3Settings(KEYS | {PROVIDER: MACHINE})
    assert (settings.unfollowed("lake"), settings.options("lake")) == (None, {})
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "/a/pods/token")
    assert settings.unfollowed("lake") == PROVIDER


def test_the_driver_neither_writes_nor_moves_under_a_rule_that_it_would_break():
    rules = {"fs.s3a.endpoint": "http://127.0.0.1:1", "fs.s3.cse.enabled": "true"}
    storage = Storage("s3://lake", S3Settings(KEYS | rules))
    with pytest.raises(PermissionError, match=r"fs\.s3\.cse\.enabled"):
        storage.write_bytes("s3://lake/a", b"")
    with pytest.raises(PermissionError, match=r"fs\.s3\.cse\.enabled"):
        storage.rename("s3://lake/a", "s3://lake/b")
