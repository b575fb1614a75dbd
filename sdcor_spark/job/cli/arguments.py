"""From the command line and a TOML config file to one command's paths and options."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from sdcor_spark import __version__
from sdcor_spark.constraints.options import Constraining
from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.job.cli.commands import COMMANDS, Command
from sdcor_spark.job.config import SINGULARS, as_values, read_config
from sdcor_spark.job.options import Keywords, Method
from sdcor_spark.methods import DEFAULT_METHOD, METHODS, method_named
from sdcor_spark.settings import Options, Setting, listed_names, setting
from sdcor_spark.storage.saved_model import USUAL_REASONS

_PATHS = {
    "input": "A file, folder, glob, URI or catalog table.",
    "source": "A catalog's database, or a folder of tables.",
    "model": "A saved model's folder, such as OUT/model.",
    "output": "The output folder.",
}
# These are given with no flag.
_POSITIONAL = ("input", "source")


@dataclass(frozen=True)
class Session(Options):
    master: str | None = setting(
        None, "A Spark master or sc:// address. By default, spark-submit's or local[*]."
    )
    quiet: bool = setting(False, "Show no progress.")
    verbose: bool = setting(False, "Show Spark's own log, and the stack trace of an unexpected failure.")


@dataclass(frozen=True)
class Call:
    command: Command
    paths: list[str]
    options: dict[str, Any]
    session: Session


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def parse(arguments: Sequence[str]) -> Call:
    """Flags win over the config file. Every value is checked here, before Spark starts."""
    early = _Parser(prog="sdcor", add_help=False, allow_abbrev=False)
    early.add_argument("--config")
    early.add_argument("--method")
    first, _ = early.parse_known_args(arguments)
    config = read_config(first.config) if first.config else {}
    method = method_named(Method(first.method or config.get("method", DEFAULT_METHOD)).method).name

    flags, unknown = parser(method).parse_known_args(arguments)
    given = {name: value for name, value in vars(flags).items() if name not in ("command", "config")}
    command, owner = COMMANDS[flags.command], f"sdcor {flags.command}"
    accepted = (*command.options(method), *Session.described())
    names = [*command.paths, *(each.name for each in accepted)]
    keys = [name.replace("_", "-") for name in names]
    # A word that has no place may be a part of a secret, so only a flag's name is quoted.
    for word in unknown:
        if mistyped := re.match(r"--?[a-z][a-z_-]*", word, re.IGNORECASE):
            _refuse(mistyped[0], "flag", owner, method, [f"--{SINGULARS.get(key, key)}" for key in keys])
    if unknown:
        raise InputError(
            f"{owner} takes one path, and was given more. Put a glob or a value with spaces in quotes, "
            "and two hyphens before a flag."
        )
    sections = {key: config.pop(key) for key in command.sections if key in config}
    for key in config.keys() - set(names):
        _refuse(key.replace("_", "-"), f"key (in {first.config})", owner, method, [*keys, *command.sections])

    config = as_values(config, accepted)
    for each in accepted:
        if each.kind is dict and each.name in given:
            given[each.name] = config.get(each.name, {}) | _entries(each, given[each.name])
    if given.keys() & {"threshold", "contamination"}:
        config = {key: value for key, value in config.items() if key not in ("threshold", "contamination")}
    values = config | given
    for name in command.paths:
        if not isinstance(values.get(name), str):
            flag, meaning = name.upper() if name in _POSITIONAL else f"--{name}", _PATHS[name]
            raise InputError(f"{owner} needs {flag}: {meaning[0].lower()}{meaning[1:]}")
    paths = [values.pop(name) for name in command.paths]
    keywords = Keywords(values, accepted, owner)
    session, _ = keywords[Session], keywords[Constraining]
    options = {key: value for key, value in values.items() if key not in vars(session)}
    return Call(command, paths, options | sections, session)


def parser(method: str = DEFAULT_METHOD) -> argparse.ArgumentParser:
    top = _Parser(prog="sdcor", description="Find the outliers in a table, and say why.", allow_abbrev=False)
    top.add_argument("--version", action="version", version=f"sdcor {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        sub = commands.add_parser(
            name,
            help=command.help,
            description=command.help,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        # The first path is the positional one. It is optional here, because the config file may give it.
        sub.add_argument(
            command.paths[0], nargs="?", metavar=command.paths[0].upper(), help=_PATHS[command.paths[0]]
        )
        for path in command.paths:
            if path not in _POSITIONAL:
                sub.add_argument(f"--{path}", metavar="PATH", help=_PATHS[path])
        sub.add_argument("--config", metavar="FILE.toml", help="A file that holds any of these flags.")
        for each in (*command.options(method), *Session.described()):
            _add_flag(sub, each)
    return top


def flag_of(each: Setting) -> str:
    return f"--{SINGULARS[each.name]}" if each.name in SINGULARS else each.flag


def help_of(each: Setting) -> str:
    each = replace(each, default=USUAL_REASONS) if each.name == "top_reasons" else each
    sentences = [each.help]
    if each.allowed.words.startswith("one of"):
        sentences.append(f"It is {each.allowed.words}.")
    if each.default is not None and each.default is not False:
        sentences.append(f"Default: {each.default}.")
    return " ".join(sentences)


def _add_flag(command: argparse.ArgumentParser, each: Setting) -> None:
    help = help_of(each).replace("%", "%%")
    if each.kind is bool:
        command.add_argument(each.flag, action=argparse.BooleanOptionalAction, help=help)
    elif each.kind is dict:
        command.add_argument(
            flag_of(each), dest=each.name, action="append", type=_pair, metavar="NAME=VALUE", help=help
        )
    elif each.kind is list:
        command.add_argument(each.flag, action="extend", type=listed_names, metavar="A,B", help=help)
    else:
        metavar = {int: "N", float: "X", str: "TEXT"}[each.kind]
        command.add_argument(each.flag, type=each.kind, metavar=metavar, help=help)


def _entries(each: Setting, pairs: list[tuple[str, str]]) -> dict[str, str]:
    """A later reader's option replaces an earlier one, as in Spark. A constraint must not be lost so."""
    names = [name for name, _ in pairs]
    for name in names:
        if names.count(name) > 1 and each.name != "options":
            raise InputError(f"{flag_of(each)} is given twice for {name}.")
    return dict(pairs)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("it takes NAME=VALUE")
    return name.strip(), value


def _refuse(word: str, kind: str, owner: str, method: str, known: list[str]) -> NoReturn:
    name = word.lstrip("-").replace("-", "_")
    users = [
        other
        for other in METHODS
        if any(each.name == name for each in method_named(other).settings_class.described())
    ]
    if users and method not in users:
        raise InputError(f"The method {method} cannot use {word!r}, which is for {', '.join(users)}.")
    raise InputError(f"{owner} has no {kind} {word!r}.{did_you_mean(word, known)}")
