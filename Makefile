# `make demo` and `make test` need only Python 3.11 or later and Java 17.
PYTHON ?= python3
NEWER_PYTHON ?= python3.13
BIN := .venv/bin
DATABRICKS_BIN := .venv-dbr/bin
INSTALL := -m pip install --quiet --disable-pip-version-check --no-deps
COMPILE := uv pip compile --quiet --python-version 3.11 --no-header --no-annotate
MAIN_TESTS := --ignore=tests/platform --ignore=tests/lake --numprocesses=2 --dist=loadfile
FETCH_JARS := mvn --quiet --batch-mode --file tests/lake/pom.xml \
	org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies

.PHONY: install demo demo-lake test test-platform test-lake test-databricks test-newer-python lint lock zip bench deequ java

install: .venv/installed

demo: java
	$(BIN)/python jobs/demo.py

demo-lake: java
	$(BIN)/python jobs/demo_lake.py

test: java
	$(BIN)/python -m pytest $(MAIN_TESTS) $(PYTEST_ARGS)

# Real clusters, a Spark Connect server, killed processes and installs from a wheel.
test-platform: java
	$(BIN)/python -m pytest tests/platform $(PYTEST_ARGS)

# Delta, Iceberg, an S3 server and HDFS, all on loopback, and the Airflow example. Needs mvn and micromamba.
test-lake: .venv-lake/installed .venv-airflow/installed .lake/fetched .lake/minio/bin/minio
	.venv-lake/bin/python -m pytest tests/lake $(PYTEST_ARGS)

# The main tests again, on the library versions of Databricks 15.4 LTS.
test-databricks: .venv-dbr/installed
	$(DATABRICKS_BIN)/python -m pytest $(MAIN_TESTS) $(PYTEST_ARGS)

# Fitting, saving, loading and the job again, since the lock gives a newer Python newer libraries.
test-newer-python: .venv-newer/installed
	.venv-newer/bin/python -m pytest tests/test_local.py tests/spark/test_saved_formats.py \
		tests/job/test_runs.py tests/job/test_groups.py $(PYTEST_ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: java
	$(BIN)/python -m benchmarks.speed $(BENCH_ARGS)

# A peer in the benchmarks, which needs Spark 3.5.
deequ: .venv-dbr/installed
	mvn --quiet --batch-mode org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
		-Dartifact=com.amazon.deequ:deequ:2.1.0-spark-3.5 -Dmdep.stripVersion -DoutputDirectory=.lake/deequ

# For spark-submit --py-files, which takes a zip but not a wheel.
zip:
	mkdir -p dist
	$(PYTHON) -c 'import pathlib, zipfile; \
		archive = zipfile.ZipFile("dist/sdcor_spark.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False); \
		[archive.write(p) for p in sorted(pathlib.Path("sdcor_spark").rglob("*")) if "__pycache__" not in p.parts]; \
		archive.close()'

# Needs uv. Pins stay as they are unless UPGRADE=--upgrade.
lock:
	$(COMPILE) $(UPGRADE) pyproject.toml requirements/dev.in --all-extras --universal -o requirements/dev.txt
	$(COMPILE) $(UPGRADE) requirements/databricks-15.4.in -o requirements/databricks-15.4.txt
	$(COMPILE) $(UPGRADE) pyproject.toml requirements/lake.in -o requirements/lake.txt
	$(COMPILE) $(UPGRADE) requirements/airflow.in -o requirements/airflow.txt

java: install
	@$(BIN)/python -m sdcor_spark.spark.java

# $(1) is the environment's folder.
define build_environment
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"sdcor needs Python 3.11 or later. Name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(1)
	$(1)/bin/python $(INSTALL) --requirement $<
	$(1)/bin/python $(INSTALL) --editable .
	touch $@
endef

.venv/installed: requirements/dev.txt pyproject.toml
	$(call build_environment,.venv)

.venv-dbr/installed: requirements/databricks-15.4.txt pyproject.toml
	$(call build_environment,.venv-dbr)

.venv-newer/installed: override PYTHON := $(NEWER_PYTHON)
.venv-newer/installed: requirements/dev.txt pyproject.toml
	$(call build_environment,.venv-newer)

.venv-lake/installed: requirements/lake.txt pyproject.toml
	$(call build_environment,.venv-lake)

.venv-airflow/installed: requirements/airflow.txt
	$(call build_environment,.venv-airflow)

.lake/fetched: tests/lake/pom.xml
	rm -rf .lake/connectors .lake/hdfs
	$(FETCH_JARS) -DincludeScope=runtime -DoutputDirectory=$(CURDIR)/.lake/connectors
	$(FETCH_JARS) -DincludeScope=provided -DoutputDirectory=$(CURDIR)/.lake/hdfs
	touch $@

.lake/minio/bin/minio:
	micromamba create --quiet --yes --prefix $(CURDIR)/.lake/minio --channel conda-forge minio-server
