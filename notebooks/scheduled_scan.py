# Databricks notebook source
# MAGIC %md
# MAGIC # Scheduled scan
# MAGIC
# MAGIC Scans a table, publishes the scores and shows the report. A job's parameters fill the widgets.
# MAGIC With a saved model it scores against that model, and reports what has drifted.
# MAGIC The run fails when more than `fail_above` of the rows are flagged, so that the job's alerts go out.
# MAGIC
# MAGIC Change the wheel's path below. Without `--no-deps`, pip may replace Databricks' own PySpark.

# COMMAND ----------

# MAGIC %pip install --no-deps /Volumes/main/tools/sdcor/sdcor_spark-0.3.0-py3-none-any.whl jinja2 markupsafe

# COMMAND ----------

import json

from databricks.sdk.runtime import dbutils, displayHTML, spark

from sdcor_spark import GateTripped, scan, score
from sdcor_spark.spark.storage import storage_for

dbutils.widgets.text("input", "", "Table or path")
dbutils.widgets.text("output", "", "Output folder, in a Volume")
dbutils.widgets.text("where", "", "SQL condition (optional)")
dbutils.widgets.text("features", "", "Feature columns (optional)")
dbutils.widgets.text("model", "", "Saved model (optional)")
dbutils.widgets.text("fail_above", "0.05", "Fail above this flagged share")
dbutils.widgets.text("report_rows", "20", "Rows shown; 0 for sensitive data")

# COMMAND ----------

widget = dbutils.widgets.get
output = widget("output")
options = {
    "where": widget("where") or None,
    "fail_above": float(widget("fail_above")) if widget("fail_above") else None,
    "report_rows": int(widget("report_rows")),
    "overwrite": True,
}
if widget("features"):
    options["features"] = [name.strip() for name in widget("features").split(",")]

tripped = None
try:
    if widget("model"):
        summary = score(spark, widget("input"), widget("model"), output, **options)
    else:
        summary = scan(spark, widget("input"), output, **options)
except GateTripped as gate:  # The result is published, so show it before failing.
    summary, tripped = gate.summary, gate

# COMMAND ----------

storage, page = storage_for(spark, output), f"{output}/report.html"
if storage.exists(page):
    displayHTML(storage.read_bytes(page).decode())

# COMMAND ----------

if tripped:
    raise tripped
dbutils.notebook.exit(json.dumps({key: summary[key] for key in ("rows", "flagged", "output")}))
