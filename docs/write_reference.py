"""Writes docs/reference.md from the settings themselves: python docs/write_reference.py"""

from collections.abc import Iterable
from pathlib import Path

from sdcor_spark.job.cli.arguments import Session, flag_of, help_of
from sdcor_spark.job.cli.commands import COMMANDS
from sdcor_spark.methods import DEFAULT_METHOD, METHODS, method_named
from sdcor_spark.settings import Setting, Settings

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Reference

This page lists every command and flag. `sdcor COMMAND --help` prints the same texts.
A yes-or-no flag has an opposite, such as `--no-report`.

| Where | `--min-pts` is spelt |
| --- | --- |
| In a config file | `min-pts` |
| In Python's `scan`, and in `LocalSDCOR` | `min_pts`. `LocalSDCOR` calls the seed `random_state`. |
| In Spark ML | `minPts` |
"""


def page() -> str:
    own = {name: method_named(name).settings_class.described() for name in METHODS}
    shared = {each.name for each in Settings.described()}
    job: dict[tuple[str, str], tuple[Setting, list[str]]] = {}
    for name, command in COMMANDS.items():
        for each in command.options(DEFAULT_METHOD):
            if each.name in shared or each not in own[DEFAULT_METHOD]:
                job.setdefault((each.name, each.help), (each, []))[1].append(name)

    def usage(name: str, first: str, *paths: str) -> str:
        return " ".join(["`sdcor", name, first.upper(), *(f"--{path} PATH" for path in paths)]) + "`"

    def flags(settings: Iterable[Setting]) -> Iterable[list[str]]:
        return ([f"`{flag_of(each)}`", help_of(each)] for each in settings)

    sections = {
        "Commands": _table(["Command", "Does"], ([usage(n, *c.paths), c.help] for n, c in COMMANDS.items())),
        "Flags of every command": _table(
            ["Flag", "Meaning"],
            [["`--config`", "A TOML file that holds any flag."], *flags(Session.described())],
        ),
    }
    for command in COMMANDS:
        first_used_here = [(each, users) for each, users in job.values() if users[0] == command]
        lines = [[f"`{flag_of(each)}`", help_of(each), ", ".join(users)] for each, users in first_used_here]
        if lines:
            title = "Flags of `scan` and others" if command == "scan" else f"More flags of `{command}`"
            sections[title] = _table(["Flag", "Meaning", "Commands"], lines)
    for name, settings in own.items():
        particular = (each for each in settings if each.name not in shared)
        sections[f"Settings of `--method {name}`"] = _table(["Flag", "Meaning"], flags(particular))
    return INTRODUCTION + "".join(f"\n## {title}\n\n{table}" for title, table in sections.items())


def _table(header: list[str], lines: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *lines])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
