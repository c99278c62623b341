"""Objects in S3. They are streamed to a temporary folder, and then read like any other files."""

import shutil
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import polars as pl

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.core.urls import Url
from suchlike.data import connections
from suchlike.data.formats import delta
from suchlike.data.formats.files import File
from suchlike.data.reading.table import Table


def s3_tables(
    url: Url, find: Callable[[list[Path]], list[File]], open_file: Callable[[File], Table]
) -> list[Table]:
    """The tables of one object, of all the objects under a prefix, or of a Delta table."""
    with connections.s3(url, f"read {url}") as (client, bucket, key):
        if is_object(client, bucket, key):
            keys = [key]
        else:
            prefix = f"{key.rstrip('/')}/".lstrip("/")
            if next(objects(client, bucket, f"{prefix}{delta.LOG}/"), None):
                return [delta.delta_table(f"s3://{bucket}/{prefix}", storage_options(client))]
            if not (keys := [name for name, _ in objects(client, bucket, prefix)]):
                raise InputError(f"There is nothing at {url}.")
        copy = _LocalCopy(bucket)
        with progress.task(f"Downloading {url}") as advance:
            for each in keys:
                path = copy.path_of(each)
                path.parent.mkdir(parents=True, exist_ok=True)
                client.download_file(bucket, each, str(path), Callback=advance)
    return [copy.kept_for(open_file(file)) for file in copy.files(key, find)]


class _LocalCopy:
    """A temporary folder that stands for a bucket, and lasts as long as the tables in it."""

    def __init__(self, bucket: str) -> None:
        self._bucket, self._folder = bucket, Path(mkdtemp(prefix="suchlike-")).resolve()
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def path_of(self, key: str) -> Path:
        path = (self._folder / key.lstrip("/")).resolve()
        if not path.is_relative_to(self._folder):
            raise InputError(f"The key {key!r} in s3://{self._bucket} is no path. Rename it.")
        return path

    def files(self, key: str, find: Callable[[list[Path]], list[File]]) -> list[File]:
        """The files at a key, under their names in S3."""
        try:
            return [replace(f, name=self._remote(f.name)) for f in find([self.path_of(key)])]
        except InputError as error:
            raise InputError(self._remote(str(error))) from None

    def _remote(self, text: str) -> str:
        return text.replace(str(self._folder), f"s3://{self._bucket}")

    def kept_for(self, table: Table) -> Table:
        """The table, holding a reference that keeps the folder."""

        def read(columns: Sequence[str], rest: bool, _: object = self) -> Iterator[pl.DataFrame]:
            yield from table.read(columns, rest)

        return replace(table, read=read)


def is_object(client: Any, bucket: str, key: str) -> bool:
    """Asked first, since reading one object needs no right to list the bucket."""
    if not key or key.endswith("/"):
        return False
    try:
        client.head_object(Bucket=bucket, Key=key)
    except client.exceptions.ClientError:
        return False  # this request gives no reason, and the listing will
    return True


def objects(client: Any, bucket: str, prefix: str) -> Iterator[tuple[str, int]]:
    """The key and the size of each."""
    for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
        for entry in page.get("Contents", ()):
            # Consoles and Hadoop mark a folder with an empty object.
            if not entry["Key"].endswith(("/", "_$folder$")):
                yield entry["Key"], entry["Size"]


def storage_options(client: Any) -> dict[str, str]:
    """The client's settings, for deltalake and polars, which would not read a profile."""
    import boto3

    keys, endpoint = boto3.Session().get_credentials(), client.meta.endpoint_url
    options = {
        "aws_access_key_id": keys and keys.access_key,
        "aws_secret_access_key": keys and keys.secret_key,
        "aws_session_token": keys and keys.token,
    }
    if not endpoint.endswith(".amazonaws.com"):
        options |= {"aws_endpoint_url": endpoint, "aws_allow_http": "true"}
    if client.meta.region_name != "aws-global":
        options["aws_region"] = client.meta.region_name
    return {name: value for name, value in options.items() if value}
