"""`report.html`, from the contents of `report.json` alone."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from sdcor_spark import __version__
from sdcor_spark.report import style, words
from sdcor_spark.report.page import scatter
from sdcor_spark.report.page.axes import Axis
from sdcor_spark.report.page.findings import grouped, ranked, whole_query
from sdcor_spark.report.page.verdict import FINDINGS_NAMED, Verdict

_NUMBERED = 10
_MOST_FINDINGS = 200
# Reasons with less of the blame than this between them do not explain a row.
_SMALL_PART = 0.25
# Numbers nearer than this on the map's square would cover each other.
_NUMBER_ROOM = 55
_FITS_A_PHONE = 16
_BETWEEN_WORDS = re.compile(r"(?<=[_./])(?=[^\W\d_])|(?<=[a-z]{2})(?=[A-Z][a-z])")


def render(report: Mapping[str, Any], rows: int | None = None) -> str:
    return _template().render(shown_in(report, rows))


def shown_in(report: Mapping[str, Any], rows: int | None) -> dict[str, Any]:
    """What the template reads. `rows` shows fewer of the top outliers than the report holds."""
    if rows and rows < len(report["top"]):
        shown = report["top"][:rows]
        findings = [
            each
            | {
                "examples": [
                    row for row in each["examples"] if any(row["keys"] == top["keys"] for top in shown)
                ]
            }
            for each in report["summary"].get("findings", [])
        ]
        report = {**report, "summary": report["summary"] | {"findings": findings}}
    return {**report, **_derived(report), "top": report["top"][:rows]}


def _derived(report: Mapping[str, Any]) -> dict[str, Any]:
    summary, findings = report["summary"], ranked(report)
    return {
        "verdict": Verdict.of(report),
        "groups": grouped(findings[:_MOST_FINDINGS]),
        "findings_left_out": len(findings[_MOST_FINDINGS:]),
        "open_findings": FINDINGS_NAMED,
        "scores": report.get("scores"),
        "keeps_all": summary.get("keep") != "flagged",
        "is_private": report.get("private", summary["flagged"] and not report["top"]),
        "unscored_rows": whole_query(report, report.get("unscored_query"), of_flagged_rows=False),
    }


@cache
def _template() -> Template:
    return environment().get_template("report.html")


def environment(*packages: str) -> Environment:
    """With the templates of other pages' `packages` too."""
    loader = ChoiceLoader([PackageLoader(each) for each in (*packages, __package__)])
    pages = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters.update(
        number=lambda value: words.number(float(value)),
        whole="{:,}".format,
        percent=words.percent,
        of=words.count,
        clipped=words.clipped,
        breakable=_breakable,
        cell=words.cell,
        group=words.group,
        score=lambda score: words.score(float(score)),
        reasons=_reasons,
        reason=lambda reason: words.reason(_with_short_text(reason)),
        rows_of=words.rows_of,
        moved=lambda column: words.moved(_with_short_text(column)),
    )
    # The style sheet holds no template syntax, and parsing it would only cost time.
    css = loader.get_source(pages, "report.css")[0]
    shared = {"Axis": Axis, "style": style, "scatter": scatter, "version": __version__, "css": css}
    helpers = {"log": math.log10, "zip": zip, "marks": _marks, "numbered": _numbered}
    pages.globals.update(shared | helpers)
    return pages


def _breakable(text: str) -> Markup:
    """On a narrow screen, a long name such as `order_line.netAmount` wraps between its words."""
    spelt = (
        Markup("<wbr>").join(_BETWEEN_WORDS.split(name)) if len(name) > _FITS_A_PHONE else name
        for name in text.split(" ")
    )
    return Markup(" ").join(spelt)


def _reasons(row: Mapping[str, Any]) -> list[str]:
    found = row["reasons"] or []
    sentences = words.reasons([_with_short_text(each) for each in found])
    for cell in row.get("cells", [])[1:]:
        sentences.append(f"{words.clipped(cell['column'])} is {words.clipped(words.cell(cell['value']))}")
    if len(found) > 1 and sum(each["share"] for each in found) < _SMALL_PART:
        sentences.append("Many other columns add to it")
    return sentences


def _with_short_text(found: Mapping[str, Any]) -> dict[str, Any]:
    return {key: words.clipped(each) if isinstance(each, str) else each for key, each in found.items()}


def _marks(places: Iterable[Sequence[int]]) -> str:
    """One SVG path of round dots, which keep their size however the chart is stretched."""
    return "".join(f"M{x} {scatter.SIDE - y}h0" for x, y in places)


def _numbered(places: Sequence[Sequence[int]]) -> list[tuple[int, Sequence[int]]]:
    """The first outliers' ranks and places, less those that a higher one would cover."""
    kept: list[tuple[int, Sequence[int]]] = []
    for rank, place in enumerate(places[:_NUMBERED], 1):
        if all(math.dist(place, other) > _NUMBER_ROOM for _, other in kept):
            kept.append((rank, place))
    return kept
