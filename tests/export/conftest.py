import functools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import engines
import psycopg
import pytest


@pytest.fixture(scope="session")
def postgres(lacking):
    """A connection to a server of the tests' own, on loopback."""
    found = [Path(each) for each in [shutil.which("initdb")] if each]
    if os.name == "posix":  # Wine would see Debian's too
        found += sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        lacking("there is no PostgreSQL server (initdb)")
    # The server refuses to run as root.
    user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run(
                [found[0].with_name(program), "-D", folder, *arguments],
                user=user,
                cwd=folder,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        run("initdb", "-A", "trust", "-U", "tester", "-E", "UTF8", "--no-locale", "--no-sync")
        run(
            "pg_ctl",
            "-w",
            "-l",
            f"{folder}/log",
            "-o",
            f"-p {port} -h 127.0.0.1 -c unix_socket_directories='' -F",
            "start",
        )
        try:
            with psycopg.connect(
                host="127.0.0.1", port=port, user="tester", dbname="postgres", autocommit=True
            ) as connection:
                yield connection
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def pypmml(java):
    from pypmml import Model

    return Model.fromString


@pytest.fixture(scope="session")
def spark(java, tmp_path_factory):
    """A session on loopback. It is slow to start, so pyspark is not among the tests' needs."""
    sql = pytest.importorskip("pyspark.sql", reason="pyspark is not installed")
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.memory": "512m",
        "spark.sql.debug.maxToStringFields": "10000",  # or a plan is printed only in part
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.session.timeZone": engines.SESSION_ZONE,
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="session", params=["sqlite", "duckdb", "postgres", "spark", "python", "onnx", "jpmml", "pypmml"])
def engine(request):
    """A function of a model and a frame, which gives the export's outputs by name."""
    return _engine(request)


@pytest.fixture(scope="session", params=["sqlite", "duckdb", "postgres", "spark", "python"])
def ranking_engine(request):
    """One that gives reasons for every kind of model."""
    return _engine(request)


@pytest.fixture(scope="session", params=["jpmml", "pypmml"])
def pmml_engine(request):
    return _engine(request)


def _engine(request):
    needs = [request.param] if request.param in ("postgres", "spark", "jpmml", "pypmml") else []
    run = functools.partial(getattr(engines, f"in_{request.param}"), *map(request.getfixturevalue, needs))
    run.name = request.param
    return run
