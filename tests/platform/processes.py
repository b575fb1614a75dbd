"""Real Spark processes on loopback. Each is stopped by the process group that it was started in."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyspark

ROOT = Path(__file__).parents[2]
SPARK_HOME = Path(pyspark.__file__).parent
SDCOR = Path(sys.executable).with_name("sdcor")
LOOPBACK = "127.0.0.1"
KILLED_AT = [sys.executable, Path(__file__).with_name("killed_at.py")]
PATIENCE = 600  # Seconds. Only a hang takes this long.


@contextmanager
def started(command, *, cwd, env=None, output=None):
    process = subprocess.Popen(
        [str(part) for part in command],
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        stdin=subprocess.DEVNULL,
        stdout=output or subprocess.PIPE,
        stderr=output or subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell makes its background jobs deaf to Ctrl-C, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(command, *, cwd, env=None, expect=0):
    """What the command printed, as (stdout, stderr)."""
    with started(command, cwd=cwd, env=env) as process:
        printed = process.communicate(timeout=PATIENCE)
    assert process.returncode == expect, "\n".join(text[-6000:] for text in printed)
    return printed


def spark_submit(*arguments, master="local[2]", **settings):
    settings = {"spark.ui.enabled": "false", "spark.driver.host": LOOPBACK, **settings}
    flags = [part for key, value in settings.items() for part in ("--conf", f"{key}={value}")]
    return [SPARK_HOME / "bin/spark-submit", "--master", master, *flags, *arguments]


def wait_until(condition, *processes):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert all(process.poll() is None for process in processes), "a process ended early"
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_live_member(group):
    listing = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True).stdout
    return any(
        int(pgid) == group and "Z" not in state for pgid, state in map(str.split, listing.splitlines())
    )


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


def listening(process):
    """The (host, port) pairs on which a process and its descendants listen."""
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    found = set()
    for member in family:
        with suppress(psutil.NoSuchProcess):
            sockets = [one.laddr for one in member.net_connections() if one.status == psutil.CONN_LISTEN]
            found |= {(host.removeprefix("::ffff:"), port) for host, port in sockets}
    return found


@contextmanager
def serving(command, port, folder, env=None):
    with (
        open(folder / f"server-{port}.log", "w") as log,
        started(command, cwd=folder, env=env, output=log) as server,
    ):
        wait_until(lambda: (LOOPBACK, port) in listening(server), server)
        yield server
        assert {host for host, _ in listening(server)} - {"::1"} == {LOOPBACK}


def python_without_package(folder, on_start="", only=None):
    """A Python with our dependencies but not our package. `on_start` is code that it runs first.

    `only` names the entries of site-packages that it gets.
    """
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "sdcor" not in entry.name and (only is None or entry.name in only):
            (packages / entry.name).symlink_to(entry)
    (packages / "sitecustomize.py").write_text(on_start)
    python = folder / "bin/python"
    assert "ModuleNotFoundError" in run([python, "-c", "import sdcor_spark"], cwd=folder, expect=1)[1]
    return python


@contextmanager
def own_driver(folder, **env):
    """Yields `call(function, *arguments)`, which runs in one other process, where a session can live on."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, _enter, (folder, env)) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result(PATIENCE)


def _enter(folder, env):
    os.chdir(folder)
    os.environ.update(env)


def private_disk(folder, size, command):
    """`command`, with a disk of its own at `folder` that no other process sees."""
    script = f'mount -t tmpfs -o size={size} none "$0" && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder, *command]
