"""The pyspark.ml front: the Estimators, their Models and Params, and a model as a SQL function."""
