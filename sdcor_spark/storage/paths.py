"""Addresses and globs as Spark spells them.

A URI here is never percent-encoded: `file:/data/50% #2` names the folder `50% #2`, as it does in Spark.
"""

import posixpath
import re
from fnmatch import fnmatchcase
from typing import NamedTuple

_URI = re.compile(r"(?:(file|[a-z][a-z0-9+.-]+(?=:/)):(?://([^/]*))?)?(.*)", re.IGNORECASE | re.DOTALL)
_INNERMOST_BRACES = re.compile(r"(?<!\\)\{((?:\\.|[^{}\\])*)\}")
_GLOB_SIGN = re.compile(r"[\\*?\[\]{}]")


class Address(NamedTuple):
    scheme: str
    authority: str
    path: str

    @classmethod
    def of(cls, uri: str) -> "Address":
        scheme, authority, path = _URI.findall(uri)[0]
        return cls(scheme.lower(), authority, path)

    def __str__(self) -> str:
        return (self.scheme and f"{self.scheme}:") + (self.authority and f"//{self.authority}") + self.path


def tidy(path: str) -> str:
    """An absolute path without `.`, `..` and doubled slashes. Like Spark, this goes by the text alone."""
    return posixpath.normpath("/" + path.lstrip("/"))


def child(uri: str, name: str) -> str:
    return f"{uri.rstrip('/')}/{name}"


def parent(uri: str) -> str:
    """The folder that holds `uri`. A root is its own parent."""
    address = Address.of(uri)
    return str(address._replace(path=posixpath.dirname(address.path)))


def lineage(uri: str) -> list[str]:
    """`uri` and each folder above it, nearest first."""
    found = [uri]
    while (above := parent(found[-1])) != found[-1]:
        found.append(above)
    return found


def is_glob(path: str) -> bool:
    return bool(_GLOB_SIGN.search(path))


def escape_glob(uri: str) -> str:
    """What to give Spark's readers, which take every path for a glob, so that they read exactly `uri`."""
    address = Address.of(uri)
    return str(address._replace(path=_GLOB_SIGN.sub(r"\\\g<0>", address.path)))


def alternatives(pattern: str) -> list[str]:
    """The globs without braces that `pattern` stands for: `{a,b}/*` is `a/*` and `b/*`."""
    braces = _INNERMOST_BRACES.search(pattern)
    if not braces:
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    choices = re.split(r"(?<!\\),", braces[1])
    return list(dict.fromkeys(one for choice in choices for one in alternatives(before + choice + after)))


def name_matches(name: str, pattern: str) -> bool:
    """Whether one name fits one part of a glob. Hadoop differs from fnmatch in `\\x` and `[^x]`."""

    def translated(sign: re.Match[str]) -> str:
        if sign[1] is None:
            return "[!"
        return f"[{sign[1]}]" if sign[1] in "*?[" else sign[1]

    return fnmatchcase(name, re.sub(r"\\(.)|\[\^", translated, pattern))
