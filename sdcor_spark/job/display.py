"""A job's summary as a notebook shows it."""

from html import escape
from typing import Any

from sdcor_spark.job.summary_text import closing_text


class Summary(dict[str, Any]):
    """The contents of summary.json. As a cell's result it shows the text that the command ends with."""

    def text(self) -> str:
        return closing_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.text())

    def _repr_html_(self) -> str:
        # A notebook typesets no dollar signs inside this element.
        return f'<pre style="white-space:pre-wrap">{escape(self.text())}</pre>'
