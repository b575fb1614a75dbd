"""From each earlier format's state to the next one's. A state is a tree of JSON values and NumPy arrays."""

from typing import Any

State = dict[str, Any]


def from_format_1(state: State, method: str) -> State:
    """Format 1 is what release 0.1.0 wrote. It kept held-back inputs among the learnt ones."""
    return {
        "features": state["layout"],
        "left_out": state["left_out"],
        "overall": _model(state["model"], method),
        "group_by": state["group_by"],
        "groups": {key: _model(model, method) for key, model in state["groups"].items()},
        "learnt": state["learnt"],
        "held_back": [],
        "seconds": state["seconds"],
    }


def _model(model: State, method: str) -> State:
    return model | {"detector": _sdcor(model["detector"])} if method == "sdcor" else model


def _sdcor(detector: State) -> State:
    miniclusters = detector["miniclusters"]
    return {
        "clusters": detector["final"],
        "miniclusters": miniclusters | {"regulariser": miniclusters["allowance"]},
        "skew": detector["skew"],
    }


# By the format that each starts from.
MIGRATIONS = {1: from_format_1}
