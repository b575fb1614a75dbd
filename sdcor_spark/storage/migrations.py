"""From each earlier format's state to the next one's. A state is a tree of JSON values and NumPy arrays."""

from typing import Any

import numpy as np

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


# By the format that each starts from.
MIGRATIONS = {1: from_format_1}
