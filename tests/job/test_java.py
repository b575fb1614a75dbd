import pytest

from sdcor_spark.errors import InputError
from sdcor_spark.spark.java import require_java


@pytest.fixture
def install_java(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))

    def install(banner):
        java = tmp_path / "bin" / "java"
        java.parent.mkdir()
        java.write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
        java.chmod(0o755)

    return install


@pytest.mark.parametrize(("java", "spark"), [("1.8.0_402", "3.5.0"), ("21.0.2", "4.0.1"), ("25", "4.3.0")])
def test_a_supported_java_passes(install_java, java, spark):
    install_java(f'openjdk version "{java}"')
    require_java(spark)


@pytest.mark.parametrize(
    ("banner", "spark", "cause"),
    [
        (None, "4.3.0", "none in JAVA_HOME"),
        ("Unable to locate a Java Runtime.", "4.3.0", "does not start"),
        ('java version "1.8.0_402"', "4.3.0", "is Java 8"),
        ('openjdk version "21.0.2"', "3.5.0", "is Java 21"),
        ('openjdk version "25"', "4.1.0", "is Java 25"),
    ],
)
def test_a_missing_or_unsupported_java_is_one_line_that_says_what_to_install(
    install_java, banner, spark, cause
):
    if banner:
        install_java(banner)
    with pytest.raises(InputError, match=f"^.*{cause}.*Install Java 17.*$"):
        require_java(spark)
