# Databricks notebook source
# The notebook that databricks-job.json runs. Without --no-deps, pip would replace Databricks' own PySpark.
# The job names environment version 3, since version 1 has Python 3.10. It turns auto-optimization off,
# which would run the task again after an alert.

# COMMAND ----------

# MAGIC %pip install --no-deps /Volumes/main/tools/sdcor/sdcor_spark-0.3.0-py3-none-any.whl jinja2 markupsafe

# COMMAND ----------

import shlex

from databricks.sdk.runtime import dbutils

from sdcor_spark.job.cli import main

# Databricks takes any SystemExit for a failure, so only a real one is raised.
if code := main(shlex.split(dbutils.widgets.get("arguments"))):
    raise RuntimeError(f"sdcor exited with {code}: 2 is bad input, 3 an alert, 1 anything else.")
