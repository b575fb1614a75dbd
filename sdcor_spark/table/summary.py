"""What a fit found and chose, for people and for `summary.json`."""

from dataclasses import dataclass
from html import escape
from typing import Any

from sdcor_spark.table.model import TableModel

_NAMES_SHOWN = 12


@dataclass(frozen=True)
class FitSummary:
    method: str
    rows: int
    features: list[str]
    left_out: dict[str, str]
    clusters: int
    threshold: float
    flagged_share: float  # of the sample
    chosen: dict[str, Any]  # by Param name, to give back as manual settings
    group_by: list[str]
    groups: int  # that have a baseline of their own
    seconds: dict[str, float]

    @classmethod
    def of(cls, fitted: TableModel) -> "FitSummary":
        model = fitted.model
        params = {each.name: each.param for each in model.settings.described()}
        return cls(
            method=model.detector.name,
            rows=model.rows,
            features=fitted.layout.columns,
            left_out=fitted.left_out,
            clusters=model.detector.clusters,
            threshold=model.threshold,
            flagged_share=fitted.flagged_share,
            chosen={params[name]: value for name, value in model.detector.chosen_settings().items()},
            group_by=list(fitted.group_by),
            groups=len(fitted.known_groups),
            seconds=fitted.seconds,
        )

    def facts(self) -> dict[str, str]:
        facts = {
            "Method": self.method,
            "Rows learnt from": f"{self.rows:,}",
            "Features": listed(self.features),
            "Left out": listed([f"{name} ({why})" for name, why in self.left_out.items()]),
            "Clusters": f"{self.clusters or ''}",
            "Groups": f"{self.groups:,} by {listed(self.group_by)}" if self.group_by else "",
            "Threshold": f"{self.threshold:.4g}, which flagged {self.flagged_share:.2%} of the sample",
            "Chosen": ", ".join(f"{name}={value!r}" for name, value in self.chosen.items()),
        }
        return {name: text for name, text in facts.items() if text}

    def __str__(self) -> str:
        return "\n".join(f"{name:<17} {text}" for name, text in self.facts().items())

    def _repr_html_(self) -> str:
        lines = "".join(
            f'<tr><th style="text-align:left">{name}</th><td style="text-align:left">{escape(text)}</td></tr>'
            for name, text in self.facts().items()
        )
        # The classes keep a notebook from typesetting a name that holds dollar signs.
        return f'<table class="tex2jax_ignore mathjax_ignore">{lines}</table>'


def listed(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
