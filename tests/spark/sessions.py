"""Starting Spark for a test, on this machine's loopback address alone."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

on_one_worker = pytest.mark.xdist_group("spark")


def require_spark():
    pytest.importorskip("pyspark", reason='PySpark is not installed; pip install ".[spark]"')
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        pytest.skip("Spark needs Java 17 or later, and there is none; .ci/run installs it")


@contextmanager
def session(master, folder):
    require_spark()
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.session.timeZone": "America/Chicago",
        "spark.sql.shuffle.partitions": "3",
        # Nothing here runs long enough to repay the optimizing compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        started = SparkSession.builder.master(master).config(map=settings).getOrCreate()
        # Java outlives a session, and would go on reading relative paths from the folder where it started.
        files = started._jvm.org.apache.hadoop.fs
        files.FileSystem.getLocal(started._jsc.hadoopConfiguration()).setWorkingDirectory(
            files.Path(str(Path.cwd()))
        )
        try:
            yield started
        finally:
            started.stop()


@contextmanager
def setting(spark, name, value):
    before = spark.conf.get(name)
    spark.conf.set(name, value)
    try:
        yield
    finally:
        spark.conf.set(name, before)
