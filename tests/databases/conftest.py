import os
from contextlib import ExitStack

import pytest

from tests.databases import servers
from tests.databases.servers import PASSWORD


@pytest.fixture(scope="session")
def started():
    """Starts each server when a test first needs it, or skips that test."""
    running = {}

    def start(server, client):
        pytest.importorskip(client)
        if server not in running:
            try:
                running[server] = stack.enter_context(server())
            except servers.NotInstalled as missing:
                pytest.skip(str(missing))
        return running[server]

    with ExitStack() as stack:
        yield start


@pytest.fixture
def postgres(started, monkeypatch):
    """The URL of an empty database. The password is in the environment."""
    url = started(servers.postgres, "psycopg")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    servers.sql(url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return url


@pytest.fixture
def mysql(started, monkeypatch):
    url = started(servers.mariadb, "pymysql")
    monkeypatch.setenv("MYSQL_PWD", PASSWORD)
    servers.sql(url, "CREATE OR REPLACE DATABASE shop CHARACTER SET utf8mb4")
    return url


@pytest.fixture
def redis(started, monkeypatch):
    """Its URL, and a client."""
    url = started(servers.redis, "redis")
    from redis import Redis

    monkeypatch.setenv("REDISCLI_AUTH", PASSWORD)
    with Redis.from_url(url, password=PASSWORD, decode_responses=True) as client:
        client.flushall()
        yield url, client


@pytest.fixture
def s3(started, monkeypatch):
    """A client, and the name of a new bucket."""
    environment = started(servers.minio, "boto3")
    import boto3

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    client = boto3.Session().client("s3", endpoint_url=environment["AWS_ENDPOINT_URL"])
    client.create_bucket(Bucket=(bucket := f"shop-{os.urandom(4).hex()}"))
    yield client, bucket
    client.close()
