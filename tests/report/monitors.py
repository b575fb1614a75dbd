"""A shop whose monitor has something of every kind to show, and ways to use its pages as a reader would."""

import shutil
import subprocess

import numpy as np
import pandas as pd

from sdcor_spark.job.cli import main
from tests.monitor.nights import days, events, on

# Each of its signs means something to HTML, a shell, a flag's list or SQL.
ODD = """<img src=x> "a", $(b) 'c' `d` \\e"""
SEGMENT = "O'Hare ${env:HOME} \\ <b>"
LAST = "2024-01-30"


def shop():
    """A day of its past was loaded twice."""
    table, random = events(days(30), lambda day: 400), np.random.default_rng(0)
    table["region"] = random.choice(["north", "south", SEGMENT], len(table))
    table[ODD] = [f"c{each}" for each in random.integers(0, 10**6, len(table))]
    return pd.concat([table, table[on(table, "2024-01-10")]], ignore_index=True)


def broken(table):
    """Its last day has two faults, one of them since the day before."""
    table = table.copy()
    table.loc[on(table, "2024-01-29", LAST), ODD] = None
    table.loc[on(table, LAST) & (table.region == SEGMENT), "amount"] *= 100
    return table


def copied(state, folder):
    return shutil.copytree(state, folder / "it's a state")


def show(page, state, period=None):
    page.goto((state / (f"periods/{period}" if period else "") / "report.html").as_uri())
    return page.inner_text("h1")


def printed(page, selector):
    return page.locator(selector).first.text_content()


def typed(command):
    """The exit code of a command, once a real shell has taken it apart."""
    script = """sdcor() { printf '%s\\0' "$@"; }\n""" + command
    words = subprocess.run(["sh", "-c", script], capture_output=True, check=True, text=True).stdout
    return main(words.split("\0")[:-1])
