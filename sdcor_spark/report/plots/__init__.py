"""The plots of the authors' program, for a Spark model or a local one. Each takes `ax` and returns it.

`rows` is an array, or a pandas or Spark DataFrame, of which a bounded sample is drawn. `labels` is the name
of one of its columns, or an array: 1 for an outlier and 0 for a normal row.
"""

from sdcor_spark.report.plots.progress import accuracy_by_chunk, k_distances, rows_by_chunk, swarm_costs
from sdcor_spark.report.plots.rows import labelled_data, scored_rows, top_outliers
from sdcor_spark.report.plots.stages import means, regenerated_points, retained_set, sample_clusters

__all__ = [
    "accuracy_by_chunk",
    "k_distances",
    "labelled_data",
    "means",
    "regenerated_points",
    "retained_set",
    "rows_by_chunk",
    "sample_clusters",
    "scored_rows",
    "swarm_costs",
    "top_outliers",
]
