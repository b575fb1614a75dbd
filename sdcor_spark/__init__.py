"""An outlier scanner for data lakes: SDCOR on Apache Spark.

Names are resolved on first use, so that executors and the local front never import the Spark front.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    **dict.fromkeys(["scan", "fit", "score", "update", "GateTripped"], "sdcor_spark.job.runs"),
    "InputError": "sdcor_spark.errors",
}
__all__ = ["SDCOR", "GateTripped", "InputError", "SDCORModel", "fit", "scan", "score", "update"]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    # Each method has an Estimator and a Model here: SDCOR and SDCORModel, SDO and SDOModel, and so on.
    if name[:1].isupper():
        method = name.removesuffix("Model").lower()
        if method in import_module("sdcor_spark.methods").METHODS:
            for front in import_module("sdcor_spark.spark.estimator").fronts_of(method):
                if front.__name__ == name:
                    return front
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
