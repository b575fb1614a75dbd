"""Spark's lake connectors, an S3 server and HDFS, on loopback. `make test-lake` fetches them into .lake."""

import re
import shutil
import urllib.request
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import boto3

from tests.platform.processes import LOOPBACK, ROOT, SPARK_HOME, free_port, run, serving, wait_until

FETCHED = ROOT / ".lake"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
REGION = "us-east-1"
BUCKET = "lake"


@dataclass(frozen=True)
class S3:
    """The address and the made-up keys of an S3 server."""

    port: int
    key: str = "test-key"
    secret: str = "test-hunter2"
    token: str | None = None

    @property
    def endpoint(self):
        return f"http://{LOOPBACK}:{self.port}"

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_EC2_METADATA_DISABLED": "true",
        } | ({"AWS_SESSION_TOKEN": self.token} if self.token else {})

    @property
    def s3a(self):
        provider = "Temporary" if self.token else "Simple"
        return {
            "fs.s3a.endpoint": self.endpoint,
            "fs.s3a.endpoint.region": REGION,
            "fs.s3a.path.style.access": "true",
            "fs.s3a.access.key": self.key,
            "fs.s3a.secret.key": self.secret,
            "fs.s3a.aws.credentials.provider": f"org.apache.hadoop.fs.s3a.{provider}AWSCredentialsProvider",
        } | ({"fs.s3a.session.token": self.token} if self.token else {})

    def client(self, service="s3"):
        keys = {"aws_access_key_id": self.key, "aws_secret_access_key": self.secret}
        return boto3.client(service, REGION, endpoint_url=self.endpoint, aws_session_token=self.token, **keys)

    def requests(self):
        """How many of each kind the server has answered, by its own count."""
        with urllib.request.urlopen(f"{self.endpoint}/minio/metrics/v3/api/requests") as page:
            counts = re.findall(
                r'^minio_api_requests_total\{name="(\w+)".* (\S+)$', page.read().decode(), re.M
            )
        return Counter({name: int(float(count)) for name, count in counts})


def connector_settings(s3, warehouse):
    """Delta in the session's catalog, Iceberg in the Hadoop catalog `iceberg`, and S3A."""
    return {
        # With local:, Spark does not copy them.
        "spark.jars": ",".join(f"local:{jar}" for jar in sorted((FETCHED / "connectors").glob("*.jar"))),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.iceberg.type": "hadoop",
        "spark.sql.catalog.iceberg.warehouse": f"file:{warehouse}/iceberg",
        "spark.sql.warehouse.dir": f"file:{warehouse}/spark",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
    } | {f"spark.hadoop.{name}": value for name, value in s3.s3a.items()}


def policy_jar(folder):
    """The extension in Policy.java, which does nothing until a test turns it on."""
    compiler = ["java", "--module", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none"]
    source = Path(__file__).with_name("Policy.java")
    jars = ":".join(map(str, SPARK_HOME.glob("jars/*.jar")))
    run([*compiler, "-cp", jars, "-d", "classes", source], cwd=folder)
    return Path(shutil.make_archive(folder / "policy", "zip", folder / "classes")).rename(
        folder / "policy.jar"
    )


@contextmanager
def s3_server(s3, folder):
    """MinIO, with one bucket, and with no console, update check or call home."""
    environment = {
        "MINIO_ROOT_USER": s3.key,
        "MINIO_ROOT_PASSWORD": s3.secret,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_PROMETHEUS_AUTH_TYPE": "public",
    }
    command = [FETCHED / "minio/bin/minio", "--certs-dir", folder / "certs", "server", folder / "data"]
    with serving([*command, "--address", f"{LOOPBACK}:{s3.port}"], s3.port, folder, environment):
        s3.client().create_bucket(Bucket=BUCKET)
        yield s3


@contextmanager
def hdfs_server(folder):
    """Hadoop's own mini-cluster: a name node and a data node. Yields its URI."""
    port, ready = free_port(), folder / "ready.json"
    jars = f"{FETCHED}/hdfs/*:{SPARK_HOME}/jars/*"
    command = ["java", *QUICK_JVM.split(), "-cp", jars, "org.apache.hadoop.test.MiniDFSClusterManager"]
    with serving([*command, "-format", "-nnport", port, "-writeDetails", ready], port, folder) as server:
        wait_until(ready.exists, server)
        yield f"hdfs://{LOOPBACK}:{port}"
