"""Connections to servers. Whatever fails while one is open becomes one line for the user."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from suchlike.core.errors import InputError
from suchlike.core.extras import require_extra
from suchlike.core.urls import Url

if TYPE_CHECKING:
    import psycopg

_CONNECT_SECONDS = 15
_MYSQL_PARAMETERS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "ssl_verify_identity")


@contextmanager
def explained(action: str, *faults: type[Exception]) -> Iterator[None]:
    """Turns a driver's error into "Cannot ACTION: its reason."."""
    try:
        yield
    except InputError:
        raise
    except faults as error:
        is_numbered = len(error.args) == 2 and isinstance(error.args[0], int)
        text = str(error.args[1] if is_numbered else error)
        # Later lines quote the statement or a row, or try another of the host's addresses.
        first, *rest = text.strip().splitlines() or [type(error).__name__]
        hints = [line.removeprefix("HINT:") for line in rest if line.startswith(("HINT:", "Did"))]
        reason = re.sub(r"\s+", " ", ". ".join([first.rstrip("."), *hints])).rstrip(".")
        raise InputError(f"Cannot {action}: {reason}{'' if reason[-1:] == '?' else '.'}") from None


@contextmanager
def postgres(url: Url, action: str, **defaults: Any) -> Iterator["psycopg.Connection[Any]"]:
    """One transaction, committed if the block succeeds. libpq reads PG* and ~/.pgpass itself."""
    require_extra("postgres", "PostgreSQL", "psycopg")
    import psycopg

    with explained(action, psycopg.Error, UnicodeError):
        timeout = os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)
        settings: dict[str, Any] = {"connect_timeout": timeout, **defaults}
        settings |= psycopg.conninfo.conninfo_to_dict(url.address, password=url.password)
        settings |= {"client_encoding": "utf8", "fallback_application_name": "suchlike"}
        # Closing is all the rollback that it takes, and works on a broken connection too.
        with closing(psycopg.connect(**settings)) as connection:
            yield connection
            connection.commit()


@contextmanager
def mysql(url: Url, action: str) -> Iterator[Any]:
    """A connection that leaves every value as the text that the server sent."""
    require_extra("mysql", "MySQL", "pymysql")
    import pymysql

    with explained(action, pymysql.Error, ValueError, OSError):
        parts = urlsplit(url.address)
        given: dict[str, Any] = dict(parse_qsl(parts.query))
        given.pop("charset", None)  # the server converts all text to UTF-8 for us
        for name in given.keys() - _MYSQL_PARAMETERS:
            known = ", ".join(_MYSQL_PARAMETERS)
            raise InputError(f"A MySQL URL takes the parameters {known}, and not {name!r}.")
        if "ssl_verify_identity" in given:
            given["ssl_verify_identity"] = given["ssl_verify_identity"].lower() not in (
                "0",
                "false",
            )
        connection = pymysql.connect(
            host=parts.hostname or os.environ.get("MYSQL_HOST"),
            port=parts.port or int(os.environ.get("MYSQL_TCP_PORT", 0)),
            user=unquote(parts.username or ""),
            password=(url.password or os.environ.get("MYSQL_PWD", "")).encode(),
            database=unquote(parts.path[1:]) or None,
            connect_timeout=_CONNECT_SECONDS,
            read_timeout=86_400,  # without one, a wait is deaf to Ctrl-C once polars is imported
            conv=pymysql.converters.encoders,  # and no decoders
            ssl_verify_cert="ssl_ca" in given,
            **given,
        )
        with closing(connection):
            yield connection


@contextmanager
def redis(url: Url, action: str) -> Iterator[Any]:
    require_extra("redis", "Redis", "redis")
    from redis import Redis, RedisError

    if not re.fullmatch(r"[^/]*/?\d*", str(url).partition("://")[2]):  # the client would take 0
        raise InputError(f"{url} must end in a database's number. Name the hash with --table.")
    password = url.password or os.environ.get("REDISCLI_AUTH")
    timeouts = {"socket_connect_timeout": _CONNECT_SECONDS, "socket_timeout": 60}
    # A parameter that the client does not know is a TypeError, at the first command.
    with explained(action, RedisError, ValueError, TypeError):
        client = Redis.from_url(url.address, password=password, **timeouts)
        with client:
            client.ping()
            yield client


@contextmanager
def s3(url: Url, action: str) -> Iterator[tuple[Any, str, str]]:
    """A client, the bucket and the key. boto3 reads AWS_* and ~/.aws itself."""
    require_extra("s3", "S3", "boto3")
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    bucket, _, key = url.address.partition("://")[2].partition("/")
    if url.password or "@" in bucket:
        raise InputError(
            "An S3 URL holds no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    with (
        explained(action, BotoCoreError, ClientError, boto3.exceptions.Boto3Error, ValueError),
        closing(boto3.Session().client("s3")) as client,
    ):
        yield client, bucket, key
