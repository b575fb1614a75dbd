"""A lake's `report.html`: its tables, ranked by what needs attention."""

import shlex
from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Template

from sdcor_spark.report.page.render import environment


def render(summary: Mapping[str, Any]) -> str:
    return _template().render(summary)


@cache
def _template() -> Template:
    pages = environment(__package__)
    pages.filters["for_a_shell"] = shlex.quote
    return pages.get_template("lake.html")
