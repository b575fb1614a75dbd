"""An outlier scanner for data lakes: SDCOR on Apache Spark.

Names are resolved on first use, so that executors and the local front never import the Spark front.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sdcor_spark.errors import InputError

if TYPE_CHECKING:
    from sdcor_spark.job.runs import GateTripped, fit, scan, score, update
    from sdcor_spark.monitoring.accept import accept
    from sdcor_spark.monitoring.lake.run import monitor_all
    from sdcor_spark.monitoring.run import monitor
    from sdcor_spark.spark_ml.estimator import SDCOR
    from sdcor_spark.spark_ml.model import SDCORModel
    from sdcor_spark.spark_ml.other_methods import *  # noqa: F403

__version__ = "0.3.0"
__all__ = [
    "SDCOR",
    "GateTripped",
    "InputError",
    "SDCORModel",
    "accept",
    "fit",
    "monitor",
    "monitor_all",
    "scan",
    "score",
    "update",
]

_OTHER_METHODS = ["SDO", "SDOclust", "MicroPartition", "KNN", "LOF", "Parzen", "KMeans", "DBSCAN"]
_HOMES = {
    **dict.fromkeys(["scan", "fit", "score", "update", "GateTripped"], "sdcor_spark.job.runs"),
    "monitor": "sdcor_spark.monitoring.run",
    "monitor_all": "sdcor_spark.monitoring.lake.run",
    "accept": "sdcor_spark.monitoring.accept",
    "SDCOR": "sdcor_spark.spark_ml.estimator",
    "SDCORModel": "sdcor_spark.spark_ml.model",
    **{name + end: "sdcor_spark.spark_ml.other_methods" for name in _OTHER_METHODS for end in ("", "Model")},
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
