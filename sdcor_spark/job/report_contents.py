"""The contents of `report.json`: all that the page shows, from the tally and the sample, with no new pass."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.group_keys import group_keys, key_values
from sdcor_spark.columns.values import floats
from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.stats.histogram import INLIER
from sdcor_spark.core.streams import stream
from sdcor_spark.job.outcome import Outcome
from sdcor_spark.methods import title_of
from sdcor_spark.report import words
from sdcor_spark.report.page.distribution import label_curves, score_bars
from sdcor_spark.report.page.profiles import FEWEST_ROWS, likely_reasons, profile
from sdcor_spark.report.page.scatter import scatter
from sdcor_spark.report.page.verdict import LARGE_SHARE
from sdcor_spark.report.privacy import WITHHELD
from sdcor_spark.report.projection import Plane
from sdcor_spark.table.scoring.tally import RowsByKey

_SEGMENTS = 12
_ROWS = 5_000
_VALUES = 300_000
_FEWEST_ROWS = 500
# Each group has a model to call, so groups that are not listed give only this many rows.
_ROWS_OF_OTHER_GROUPS = 100


@dataclass(frozen=True)
class _Shown:
    """A shuffled part of the sample, scored. A segment is a listed cluster or group, or -1."""

    rows: Floats
    segment: Ints
    flagged: Bools


def contents(outcome: Outcome, summary: dict[str, Any]) -> dict[str, Any]:
    tally, fitted, model = outcome.tally, outcome.scorer.fitted, outcome.model.fitted.model
    kind = (
        "group"
        if fitted.known_groups
        else "cluster"
        if tally.clusters.rows and summary["clusters"] > 1
        else None
    )
    counts = tally.groups if kind == "group" else tally.clusters if kind else RowsByKey()
    listed = [key for key, _ in sorted(counts.rows.items(), key=lambda each: (-each[1], each[0]))[:_SEGMENTS]]
    if kind == "cluster":
        listed.sort()
    segments = [
        {"name": _name(key), "rows": counts.rows[key], "flagged": counts.flagged[key]} for key in listed
    ]
    curves: dict[str, Any] | None = label_curves(tally.histogram)
    if curves:
        curves["false_rate_at_threshold"] = tally.labels.flagged[INLIER] / tally.labels.rows[INLIER]
    report = {
        "summary": {key: value for key, value in summary.items() if key != "top"},
        "scanned": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "method": title_of(type(model.detector)),
        "rows_learnt": model.rows,
        "threshold_source": _threshold_source(outcome),
        "share_asked": model.settings.contamination,
        "given": {
            each.param: value
            for each in model.settings.described()
            if (value := getattr(model.settings, each.name)) != each.default
            and each.param not in summary["chosen"]
        },
        "top": [{"rank": rank, **row} for rank, row in enumerate(summary["top"], 1)],
        "reasons_inferred": False,
        "measures": [each.column for each in fitted.layout.numeric],
        "unscored_query": outcome.queries.of_unscored(),
        "bars": score_bars(tally.histogram, outcome.scorer.threshold),
        "curves": curves,
        "segment_kind": kind,
        "segment_count": len(counts.rows),
        "segments": segments or [{"name": "All rows", "rows": tally.rows, "flagged": tally.flagged}],
        "profile": [],
        "map": None,
    }
    if fitted.layout.numeric and not fitted.layout.sparse and outcome.sample.rows.num_rows:
        _add_rows(report, outcome, _shown(outcome, listed))
    return report


def _add_rows(report: dict[str, Any], outcome: Outcome, shown: _Shown) -> None:
    if not len(shown.rows):
        return
    model, layout, top = outcome.scorer.fitted.model, outcome.scorer.fitted.layout, report["top"]
    normal = shown.rows[~shown.flagged]
    levels = [
        [WITHHELD] * len(each.levels) if outcome.is_secret(each.column) else each.levels
        for each in layout.categorical
    ]
    # Where many rows are flagged, the map must make room for them too.
    usual = ~shown.flagged | (shown.flagged.mean() > LARGE_SHARE)
    plane = Plane(model, shown.rows[usual], layout.names)
    top_table = outcome.tally.top[: len(top)] if outcome.tally.top else outcome.sample.rows[:0]
    top_rows = layout.matrix(top_table) if top else normal[:0]
    report["map"] = scatter(plane, shown.rows, shown.segment, shown.flagged, usual, top_rows)
    found = [row["reasons"] for row in top]
    if len(normal) >= FEWEST_ROWS:
        segment = shown.segment[~shown.flagged]
        report["profile"] = profile(
            normal[:, layout.unchanging],
            segment,
            len(report["segments"]),
            [layout.names[each] for each in layout.unchanging],
            levels,
        )
        if top and not outcome.scorer.top_reasons:
            scaled, normal_scaled = (plane.filled(model.scaled(rows)) for rows in (top_rows, normal))
            likely = likely_reasons(top_rows, scaled, normal, normal_scaled, layout.names)
            found = [breaches or reasons for breaches, reasons in zip(found, likely, strict=True)]
            report["reasons_inferred"] = True
    report["top"] = [row | {"reasons": reasons} for row, reasons in zip(top, found, strict=True)]


def _shown(outcome: Outcome, listed: list[Any]) -> _Shown:
    scorer, sample = replace(outcome.scorer, top_reasons=0), outcome.sample.rows
    fitted, numbers = scorer.fitted, {key: number for number, key in enumerate(listed)}
    chosen = stream(0).permutation(sample.num_rows)
    if fitted.known_groups:
        keys, place = group_keys(sample, fitted.group_by)
        group = np.array([numbers.get(key, -1) for key in keys])[place]
        other = group[chosen] < 0
        chosen = chosen[~other | (other.cumsum() <= _ROWS_OF_OTHER_GROUPS)]
    chosen = chosen[: np.clip(_VALUES // max(1, fitted.layout.first_text), _FEWEST_ROWS, _ROWS)]
    rows = sample.take(pa.array(chosen))
    added = scorer(rows)
    if not listed:
        segment = np.zeros(len(chosen), int)
    elif fitted.known_groups:
        segment = group[chosen]
    else:
        segment = np.array([numbers.get(each, -1) for each in added[scorer.names.cluster_col].to_pylist()])
    scored = ~np.isnan(floats(added[scorer.names.score_col]))
    flagged = added[scorer.names.prediction_col].to_numpy(zero_copy_only=False)
    return _Shown(fitted.layout.matrix(rows)[scored], segment[scored], flagged[scored])


def _name(key: str | int) -> str:
    return words.group(key_values(key)) if isinstance(key, str) else f"Cluster {key}"


def _threshold_source(outcome: Outcome) -> str:
    model = outcome.model.fitted.model
    if model.settings.threshold is not None or outcome.scorer.threshold != model.threshold:
        return "as given"
    if share := model.settings.contamination:
        return f"set to flag {words.percent(share)} of the rows"
    if model.checks:
        return "where the limit of every check and of the distance is placed"
    return "chosen from the spread of the scores"
