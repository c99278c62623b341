"""Objects in S3, which executors read themselves, so that Spark needs no connector for it."""

import time
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import PurePosixPath

import polars as pl

from suchlike.core.errors import InputError
from suchlike.core.urls import Url, as_url
from suchlike.data import connections
from suchlike.data.formats.files import File, is_data, refuse_versioned
from suchlike.data.formats.frames import lazy_table
from suchlike.data.formats.s3 import is_object, objects, s3_tables, storage_options
from suchlike.data.reading.layout import Layout
from suchlike.data.reading.sources import file_table, files_of
from suchlike.data.reading.table import Table

_SECONDS_KEPT = 60
REQUESTS = 10  # at once, which is as many connections as a client keeps


def url_of(name: str) -> Url | None:
    """Not for s3a://, which asks for Spark's own connector and its settings."""
    return url if (url := as_url(name)) and url.scheme == "s3" else None


@dataclass(frozen=True)
class Object:
    name: str  # its URL
    stored_bytes: int

    @property
    def is_parquet(self) -> bool:
        return self.name.lower().endswith((".parquet", ".pq"))

    @property
    def is_packed(self) -> bool:
        return self.name.lower().endswith((".gz", ".bz2", ".xz", ".zip"))

    def tables(self, layout: Layout) -> list[Table]:
        """Parquet is read in place, and anything else is downloaded."""
        if self.is_parquet:
            table = lazy_table(self.name, self.scan(), knows_length=True)
            return [table.with_constants(File.in_memory(self.name, b"").partition())]
        readers = partial(files_of, layout=layout), partial(file_table, layout=layout)
        return s3_tables(self._url, *readers)

    def scan(self) -> pl.LazyFrame:
        options = _options(self.name.split("/")[2], int(time.time() / _SECONDS_KEPT))
        return pl.scan_parquet(
            self.name,
            glob=False,
            hive_partitioning=False,
            storage_options=options,
            credential_provider=None,
        )

    @property
    def _url(self) -> Url:
        return Url("s3", self.name, None)


@lru_cache(1)
def _options(bucket: str, period: int) -> dict[str, str]:
    """Kept for a while, since they are slow to find, but not until the keys expire."""
    with connections.s3(url := Url("s3", f"s3://{bucket}", None), f"read {url}") as (client, *_):
        return storage_options(client)


def objects_at(urls: list[Url]) -> list[Object]:
    """Each URL's object, or those under it that hold rows."""
    found: dict[str, Object] = {}
    for url in urls:
        with connections.s3(url, f"read {url}") as (client, bucket, key):
            if is_object(client, bucket, key):
                sizes = {key: client.head_object(Bucket=bucket, Key=key)["ContentLength"]}
            else:
                prefix = f"{key.rstrip('/')}/".lstrip("/")
                sizes = dict(objects(client, bucket, prefix))
                paths = {each: PurePosixPath(each.removeprefix(prefix)) for each in sizes}
                refuse_versioned(str(url), {part for path in paths.values() for part in path.parts})
                sizes = {
                    each: size for each, size in sizes.items() if size and is_data(paths[each])
                }
        if not sizes:
            raise InputError(f"There is nothing at {url}.")
        for key, size in sizes.items():
            if (name := f"s3://{bucket}/{key}") in found:
                raise InputError(f"{name} is given twice. Pass each file once.")
            found[name] = Object(name, size)
    return [*found.values()]
