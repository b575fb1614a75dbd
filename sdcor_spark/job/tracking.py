"""`--mlflow`: log a job's settings, figures, report and model to the active tracking store."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from importlib import import_module
from typing import Any, ParamSpec

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.job.display import Summary
from sdcor_spark.job.options import Tracking
from sdcor_spark.job.reporting import PAGE
from sdcor_spark.job.summaries import SUMMARY
from sdcor_spark.redact import redact
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child
from sdcor_spark.storage.saved_model import SavedModel

P = ParamSpec("P")


def tracked(job: Callable[P, Summary]) -> Callable[P, Summary]:
    """The run starts before the job, so that a store that is down costs no scan, and a failure is logged."""

    @wraps(job)
    def run(*arguments: P.args, **keywords: P.kwargs) -> Summary:
        if not Tracking(keywords.get("mlflow", False)).mlflow:  # type: ignore[arg-type]
            return job(*arguments, **keywords)
        given = inspect.signature(job).bind(*arguments, **keywords).arguments
        try:
            import_module("sdcor_spark.mlflow")
        except ImportError as error:
            raise InputError(str(error)) from None
        import mlflow

        with mlflow.start_run(run_name=f"sdcor {job.__name__}", nested=mlflow.active_run() is not None):
            try:
                summary = job(*arguments, **keywords)
            except Exception as error:
                if tripped := getattr(error, "summary", None):  # The result was published all the same.
                    _log(given["spark"], str(given["output"]), given["options"], tripped)
                raise
            _log(given["spark"], str(given["output"]), given["options"], summary)
        return summary

    return run


def _log(spark: SparkSession, output: str, options: Mapping[str, Any], summary: Mapping[str, Any]) -> None:
    import mlflow

    from sdcor_spark.mlflow import log_model

    storage = storage_for(spark, output)
    model = SavedModel.read(storage, output)
    # A reader's options are left out, since any of them may be a password.
    settings = vars(model.fitted.model.settings) | {
        name: options[name] for name in options.keys() - {"options"}
    }
    # A metric is a float, which would round a snapshot's id.
    settings |= {name: summary[name] for name in ("input", "output", "method", "table_version")}
    mlflow.log_params({name: redact(str(value)) for name, value in settings.items() if value is not None})
    figures = {name: value for name, value in summary.items() if isinstance(value, int | float)}
    figures.pop("table_version", None)
    mlflow.log_metrics(figures)
    for name in (SUMMARY, PAGE):
        path = child(storage.qualify(output), name)
        if storage.exists(path):
            mlflow.log_text(storage.read_bytes(path).decode(), name)
    log_model(model)
