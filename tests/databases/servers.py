"""Real servers on loopback, each with its data in a folder that goes when it stops."""

import os
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

PASSWORD = "s3cr@t/wörd"  # with marks that a URL would need escaped
S3_KEY, S3_SECRET = "shop", "not-a-real-secret"
_IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


class NotInstalled(Exception):
    pass


@contextmanager
def postgres():
    """Yields the URL of a superuser, without the password."""
    initdb, server = _program("initdb"), _program("postgres")
    with _folder() as folder:
        (folder / "password").write_text(PASSWORD, encoding="utf-8")
        data, port = folder / "data", _free_port()
        login = ["-U", "shop", "-A", "scram-sha-256", f"--pwfile={folder}/password"]
        _start([initdb, "-D", data, "-N", "-E", "UTF8", "--no-locale", *login], folder).wait()
        line = [server, "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with _running(line, folder, "ready to accept connections"):
            yield f"postgresql://shop@127.0.0.1:{port}/postgres"


@contextmanager
def mariadb():
    """Yields the URL of a user with every right, without the password."""
    server = _program("mariadbd")
    with _folder() as folder:
        (folder / "data").mkdir()
        own = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
        if _IS_ROOT:
            shutil.chown(folder / "data", "nobody")
        _start([_program("mariadb-install-db"), *own, "--skip-test-db"], folder).wait()
        (folder / "init.sql").write_text(
            "SET NAMES utf8mb4;\nCREATE DATABASE shop CHARACTER SET utf8mb4;\n"
            f"GRANT ALL ON *.* TO shop@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n",
            encoding="utf-8",
        )
        port = _free_port()
        line = [server, *own, "--bind-address=127.0.0.1", f"--port={port}", "--skip-name-resolve"]
        line += [f"--socket={folder}/socket", f"--init-file={folder}/init.sql"]
        with _running(line, folder, "ready for connections"):
            yield f"mysql://shop@127.0.0.1:{port}/shop"


@contextmanager
def redis():
    """Yields its URL, without the password."""
    with _folder() as folder:
        port = _free_port()
        line = [_program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
        with _running([*line, "--requirepass", PASSWORD], folder, "Ready to accept connections"):
            yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def minio():
    """Yields the environment in which a client reaches this server, and nothing else."""
    with _folder() as folder:
        address = f"127.0.0.1:{_free_port()}"
        line = [_program("minio"), "server", folder / "data", "--address", address]
        own = {"MINIO_ROOT_USER": S3_KEY, "MINIO_ROOT_PASSWORD": S3_SECRET}
        with _running(line, folder, "API:", MINIO_UPDATE="off", MINIO_BROWSER="off", **own):
            yield {
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_ACCESS_KEY_ID": S3_KEY,
                "AWS_SECRET_ACCESS_KEY": S3_SECRET,
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            }


def sql(database, statement):
    """Runs a statement as another client would, and returns any rows."""
    with closing(connect(database)) as connection:
        cursor = connection.cursor()
        cursor.execute(statement)
        return list(cursor.fetchall()) if cursor.description else None


def connect(database):
    """A connection that commits each statement."""
    url = urlsplit(str(database))
    if url.scheme == "postgresql":
        import psycopg

        return psycopg.connect(database, password=PASSWORD, autocommit=True)
    if url.scheme == "mysql":
        import pymysql

        login = {"user": url.username, "password": PASSWORD.encode(), "database": "shop"}
        return pymysql.connect(host=url.hostname, port=url.port, autocommit=True, **login)
    if url.path.endswith(".duckdb"):
        import duckdb

        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        return duckdb.connect(database, config=offline)
    return sqlite3.connect(database, isolation_level=None)


def with_password(url, password=PASSWORD):
    user, _, rest = url.replace("redis://", "redis://@").partition("@")
    return f"{user}:{password}@{rest}"


def _program(name):
    debian = ["/usr/sbin", *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1:])]
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian])):
        return found
    raise NotInstalled(f"{name} is not installed")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _folder():
    with TemporaryDirectory(prefix="suchlike-server-") as name:
        if _IS_ROOT:
            shutil.chown(name, "nobody")
        yield Path(name)


def _start(line, folder, **environment):
    """PostgreSQL and MariaDB refuse to run as root."""
    with (folder / "log").open("w") as log:
        return subprocess.Popen(
            list(map(str, line)),
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": str(folder), **environment},
            stdout=log,
            stderr=log,
            user="nobody" if _IS_ROOT else None,
        )


@contextmanager
def _running(line, folder, ready, **environment):
    with _start(line, folder, **environment) as server:
        try:
            deadline = time.monotonic() + 60
            while ready not in (log := (folder / "log").read_text(errors="replace")):
                assert server.poll() is None and time.monotonic() < deadline, log
                time.sleep(0.05)
            yield
        finally:
            server.terminate()
