"""Checks this machine's Java before Spark starts on it."""

import os
import re
import shutil
import subprocess
from importlib.metadata import version

from sdcor_spark.errors import InputError

# By the oldest Spark that each range holds for. Spark 3.5 starts on Java 21, but its Arrow support fails.
_SUPPORTED = {(4, 2): range(17, 26), (4, 0): range(17, 22), (3, 5): range(8, 18)}
_REMEDY = (
    "Install Java 17 (`apt install openjdk-17-jre-headless` or `brew install openjdk@17`) "
    "and point JAVA_HOME at it."
)


def require_java(spark_version: str) -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=os.path.join(home, "bin") if home else None)
    if java is None:
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise InputError(f"Spark needs Java, and there is none {where}. {_REMEDY}")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace").stderr
    major = _major(banner)
    if not major:
        raise InputError(f"Spark needs Java, and {java} does not start. {_REMEDY}")
    release = tuple(int(number) for number in spark_version.split(".")[:2])
    supported = next(versions for oldest, versions in _SUPPORTED.items() if release >= oldest)
    if major not in supported:
        raise InputError(
            f"Spark {spark_version} needs Java {supported[0]} to {supported[-1]}, "
            f"but {java} is Java {major}. {_REMEDY}"
        )


def _major(banner: str) -> int:
    found = re.search(r'version "(?:1\.)?(\d+)', banner)
    return int(found[1]) if found else 0


if __name__ == "__main__":
    try:
        require_java(version("pyspark"))
    except InputError as error:
        raise SystemExit(str(error)) from None
