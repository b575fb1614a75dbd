"""The subcommands of `sdcor`: what each takes, what it runs, and how it tells its result."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sdcor_spark.job import generate, reporting, runs, trials
from sdcor_spark.job.summary_text import closing_text
from sdcor_spark.monitoring.accept import accept_at
from sdcor_spark.monitoring.lake.options import LAKE_OPTIONS, SECTIONS
from sdcor_spark.monitoring.lake.run import monitor_all
from sdcor_spark.monitoring.lake.views import lake_text
from sdcor_spark.monitoring.options import ACCEPT_OPTIONS, MONITOR_OPTIONS
from sdcor_spark.monitoring.run import monitor
from sdcor_spark.monitoring.text import acceptance_text, monitor_text
from sdcor_spark.settings import Setting

_MEASURES = {
    "auroc": "AUROC",
    "average_precision": "average precision",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "seconds": "seconds",
}


@dataclass(frozen=True)
class Command:
    help: str
    paths: tuple[str, ...]  # what `run` takes after the session, in order
    options: Callable[[str], Sequence[Setting]]  # for a method's name
    run: Callable[..., Any]
    tell: Callable[[Any], str]
    needs_spark: bool = True
    sections: tuple[str, ...] = ()  # keys of a config file that are no flags, and that `run` checks


def evaluation_text(measures: Mapping[str, Mapping[str, float]]) -> str:
    lines = [
        [_MEASURES[name], *("" if math.isnan(v) else f"{v:.4f}" for v in each.values())]
        for name, each in measures.items()
    ]
    return _table([["", "mean", "std"], *lines])


def comparison_text(results: Mapping[str, Mapping[str, Any]]) -> str:
    first = next(iter(results.values()))
    measures = [name for name in ("auroc", "average_precision", "f1") if name in first]
    overview = [["", "seconds", "flagged", *(_MEASURES[name] for name in measures)]] + [
        [
            method,
            f"{each['seconds']:.1f}",
            f"{each['flagged']:,}",
            *(f"{each[name]:.3f}" for name in measures),
        ]
        for method, each in results.items()
    ]
    agreement = [["", *results]] + [
        [method, *(f"{share:.0%}" for share in each["agreement"].values())]
        for method, each in results.items()
    ]
    return f"{_table(overview)}\n\nAgreement on the top {first['top_rows']:,} rows:\n{_table(agreement)}"


def _table(lines: list[list[str]]) -> str:
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in lines
    )


COMMANDS = {
    "scan": Command(
        "Learn what is normal in a table, and flag the rows that are not.",
        ("input", "output"),
        runs.scan_options,
        runs.scan,
        closing_text,
    ),
    "fit": Command(
        "Learn what is normal in a table, and save the model.",
        ("input", "output"),
        runs.fit_options,
        runs.fit,
        closing_text,
    ),
    "score": Command(
        "Score every row with a saved model, and say what has drifted.",
        ("input", "model", "output"),
        lambda _: runs.SCORE_OPTIONS,
        runs.score,
        closing_text,
    ),
    "update": Command(
        "Teach a saved model new rows, without reading the old ones.",
        ("input", "model", "output"),
        lambda _: runs.UPDATE_OPTIONS,
        runs.update,
        closing_text,
    ),
    "monitor": Command(
        "Judge a table's new periods against its history, and learn the healthy ones.",
        ("input", "output"),
        lambda _: MONITOR_OPTIONS,
        monitor,
        monitor_text,
    ),
    "monitor-all": Command(
        "Monitor every table of a database or a folder, with one page and one history.",
        ("source", "output"),
        lambda _: LAKE_OPTIONS,
        monitor_all,
        lake_text,
        sections=(SECTIONS,),
    ),
    "accept": Command(
        "Tell a monitor that a period or a finding is fine.",
        ("output",),
        lambda _: ACCEPT_OPTIONS,
        accept_at,
        acceptance_text,
        needs_spark=False,
    ),
    "report": Command(
        "Draw a scan's report.html again.",
        ("output",),
        lambda _: reporting.REPORT_OPTIONS,
        reporting.rebuild,
        "Wrote {}".format,
        needs_spark=False,
    ),
    "evaluate": Command(
        "Measure accuracy against a column of known outliers, over several runs.",
        ("input",),
        trials.evaluate_options,
        trials.evaluate,
        evaluation_text,
    ),
    "compare": Command(
        "Run several methods side by side.",
        ("input",),
        lambda _: trials.COMPARE_OPTIONS,
        trials.compare,
        comparison_text,
    ),
    "generate": Command(
        "Write a made-up Parquet table with labelled outliers, for trials.",
        ("output",),
        lambda _: generate.GENERATE_OPTIONS,
        generate.generate,
        "Wrote {:,} rows.".format,
    ),
}
