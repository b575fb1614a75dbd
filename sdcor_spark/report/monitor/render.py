"""`STATE/report.html`: the latest verdict, each measure over time, and the periods."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader, Template

from sdcor_spark.report.page.render import environment


def render(contents: Mapping[str, Any]) -> str:
    return _template().render(contents)


@cache
def _template() -> Template:
    pages = environment()
    assert pages.loader is not None
    pages.loader = ChoiceLoader([PackageLoader(__package__), pages.loader])
    return pages.get_template("monitor.html")
