"""Checks this machine's Java before Spark starts on it, and makes that start quick."""

import hashlib
import os
import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

from sdcor_spark.errors import InputError

# By the oldest Spark that each range holds for. Spark 3.5 starts on Java 21, but its Arrow support fails.
_SUPPORTED = {(4, 2): range(17, 26), (4, 0): range(17, 22), (3, 5): range(8, 18)}
_REMEDY = (
    "Install Java 17 (`apt install openjdk-17-jre-headless` or `brew install openjdk@17`) "
    "and point JAVA_HOME at it."
)
_ARCHIVES_KEPT = 3


def require_java(spark_version: str) -> str:
    """What `java -version` says, if that Java suits this Spark."""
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
    return banner


def class_archive_option(banner: str, spark_home: str) -> str:
    """The JVM option that loads Spark's classes from an archive, or else writes that archive on exit.

    Loading classes from jars is most of a small scan's cost. The JVM ignores an archive that does not fit.
    """
    if "sharing" not in banner or _major(banner) < 17:
        return ""
    try:
        jars = Path(spark_home, "jars").resolve()
        build = banner.splitlines()[-1]
        key = hashlib.sha256(os.fsencode(f"{build} {jars} {jars.stat().st_mtime}")).hexdigest()[:16]
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sdcor")
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        archive = cache / f"spark-classes-{key}.jsa"
        if _is_complete(archive):
            return f'"-XX:SharedArchiveFile={archive}"'
        newest_first = sorted(cache.glob("spark-classes-*.jsa"), key=os.path.getmtime, reverse=True)
        for stale in newest_first[_ARCHIVES_KEPT - 1 :]:
            stale.unlink()
    except (OSError, RuntimeError):  # No home folder, or one that cannot be written.
        return ""
    return f'"-XX:ArchiveClassesAtExit={archive}"' if os.access(cache, os.W_OK) else ""


def _is_complete(archive: Path) -> bool:
    """The JVM writes the header last."""
    if not archive.exists():
        return False
    with archive.open("rb") as file:
        return any(file.read(4))


def _major(banner: str) -> int:
    found = re.search(r'version "(?:1\.)?(\d+)', banner)
    return int(found[1]) if found else 0


if __name__ == "__main__":
    try:
        require_java(version("pyspark"))
    except InputError as error:
        raise SystemExit(str(error)) from None
