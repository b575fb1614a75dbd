"""From each earlier format's state to the next one's. A state is a tree of JSON values and NumPy arrays."""

from typing import Any

import numpy as np

from sdcor_spark.checks.known_texts import EDIT_SORTS
from sdcor_spark.checks.nulls import null_scores
from sdcor_spark.checks.ranges import are_common
from sdcor_spark.columns.meanings import names_a_key
from sdcor_spark.columns.row_names import is_personal_name
from sdcor_spark.storage.model_format import FEATURES

State = dict[str, Any]


def from_format_1(state: State, method: str) -> State:
    """Format 1 is what release 0.1.0 wrote. It kept held-back inputs among the learnt ones."""
    return {
        "features": state["layout"] | {"checked": []},
        "left_out": state["left_out"],
        "overall": _model(state["model"], method),
        "group_by": state["group_by"],
        "groups": {key: _model(model, method) for key, model in state["groups"].items()},
        "learnt": state["learnt"],
        "held_back": [],
        "keys": [],
        "filled": {},
        "seconds": state["seconds"],
    }


def _model(model: State, method: str) -> State:
    model = model | {"usual_rows": None, "checks": None, "tail": {"end": "inf", "slope": 1}, "accepted": []}
    return model | {"detector": _sdcor(model["detector"])} if method == "sdcor" else model


def _sdcor(detector: State) -> State:
    miniclusters = detector["miniclusters"]
    return {
        "clusters": detector["final"],
        "miniclusters": miniclusters | {"regulariser": miniclusters["allowance"]},
        "skew": detector["skew"] and _skew(detector["skew"], len(miniclusters["allowance"]["floor"])),
    }


def _skew(skew: State, width: int) -> State:
    """Format 1 listed only each cluster's skewed columns, and counted their squared deviations 1.4 times."""
    shape = len(skew["tails"]), width
    whole = {name: np.zeros(shape) for name in ("mean", "low", "high")} | {"deviation": np.ones(shape)}
    for cluster, tails in enumerate(skew["tails"]):
        for name, values in whole.items():
            values[cluster, tails["columns"]] = tails[name]
    unit = whole.pop("deviation") * float(skew["threshold"]) / np.sqrt(1.4)
    return whole | {"unit": unit, "most_stretch": skew["most_stretch"]}


def from_format_2(state: State, method: str) -> State:
    """Format 2 is what release 0.2.0 wrote. Its checks were a fixed set, with counts of their own."""
    styled = {
        part: [each | {"style": None} for each in state["features"][part]] for part in ("numeric", "checked")
    }
    features = state["features"] | styled | {"texts": [], "nested": []}
    overall = _with_profile(state["overall"], features)
    filled = state["filled"]
    if not filled and overall["profile"]:  # Format 1 knew only its features.
        columns = zip(overall["profile"]["names"], overall["profile"]["columns"], strict=True)
        filled = {name: each["filled"] / (each["filled"] + each["missing"]) for name, each in columns}
    groups = {key: _with_profile(model, features) for key, model in state["groups"].items()}
    if overall["checks"]:
        overall["checks"]["members"] += _text_members(state["overall"]["checks"], features)
    changed = {"features": features, "overall": overall, "groups": groups, "filled": filled}
    return state | changed | {"row_names": state["keys"] or _row_names(state["left_out"], features)}


def _row_names(left_out: dict[str, str], features: State) -> list[str]:
    """The values are not at hand, so only a column's name can show that it is harmless."""
    names = [name for name, why in left_out.items() if why == "an identifier" and names_a_key(name)]
    names += [
        name
        for name, why in left_out.items()
        if why in ("a row counter", "a date or time", "a partition key")
    ]
    names += [each["column"] for each in features["checked"]]
    return [name for name in names if not is_personal_name(name)][:3]


def _text_members(checks: State, features: State) -> list[State]:
    """Its slips were a part of the categories' check. They stay the only ones until it is updated."""
    columns, first = [], len(checks["census"]["nulls"]) - len(checks["categories"])
    for column, (each, found) in enumerate(
        zip(features["categorical"], checks["categories"], strict=True), first
    ):
        levels, meant, counts = [None, *each["levels"]], found["meant"], found["counts"]
        slips = {
            levels[code]: [levels[meant[code]], float(found["scores"][code])]
            for code in np.flatnonzero(meant)
        }
        known = [
            code for code in np.argsort(-counts, kind="stable") if code and counts[code] and not meant[code]
        ]
        spellings = {"texts": [levels[code] for code in known], "counts": counts[known], "slips": slips}
        columns.append([column, spellings | {"odds": np.zeros(EDIT_SORTS), "fine": np.empty(0, np.uint64)}])
    return [
        {"name": "twins", "state": {"columns": columns}},
        {"name": "unreadable", "state": {"seen": [], "usual": []}},
    ]


def _with_profile(model: State, features: State) -> State:
    checks, reference = model["checks"], model["reference"]
    if reference is None:
        return model | {"profile": None, "ranking": None}
    if checks:
        census, by_code = checks["census"], [each["counts"] for each in checks["categories"]]
    else:  # Its samples stand for the rows that it learnt from.
        census = {
            "rows": len(reference),
            "nulls": np.isnan(reference).sum(0),
            "negatives": (reference < 0).sum(0),
        }
        by_code = (
            [table.sum(axis=0) for table in model["categories"]["counts"]] if model["categories"] else []
        )

    rows = float(census["rows"])
    columns: list[State] = [
        {"filled": rows - missing, "missing": missing, "negatives": negatives, "values": None}
        for missing, negatives in zip(census["nulls"].tolist(), census["negatives"].tolist(), strict=True)
    ]
    first = len(columns) - len(by_code)
    for column, each, counts in zip(columns[first:], features["categorical"], by_code, strict=False):
        values = dict(zip(each["levels"], counts[1:].tolist(), strict=False))
        column.update(filled=float(counts.sum()), negatives=None, values=values)
    profile = {"rows": rows, "names": FEATURES.read(features).names, "columns": columns}
    return model | {
        "profile": profile,
        "ranking": None,
        "checks": checks and {"members": _members(checks, first), "discount": 0},
    }


def _members(checks: State, first_category: int) -> list[State]:
    census, rows = checks["census"], float(checks["census"]["rows"])
    ranges = [
        each | {"may_be_negative": each["may_be_negative"] or are_common(negatives, rows)}
        for each, negatives in zip(checks["ranges"], census["negatives"], strict=False)
    ]
    scale = checks["logs"] or {"columns": [], "origin": np.empty(0), "unit": np.empty(0)}
    states = {
        "ranges": {"ranges": ranges},
        "categories": {"columns": list(enumerate(checks["categories"], first_category))},
        "nulls": {"scores": list(null_scores(census["nulls"], [rows]).items())},
        "pairs": checks["pairs"],
        "date orders": {"orders": [each | {"first": 0.0, "last": 0.0} for each in checks["orders"]]},
        "joint": {"scale": scale, "distance": checks["joint"]},
        "relations": {"scale": scale, "relations": checks["relations"]},
    }
    return [{"name": name, "state": state} for name, state in states.items()]


# By the format that each starts from.
MIGRATIONS = {1: from_format_1, 2: from_format_2}
