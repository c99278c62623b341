"""Folders of Parquet files, each of which replaces only an earlier export."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlparse

import polars as pl
from pyspark import StorageLevel
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame

from suchlike.core.errors import InputError
from suchlike.core.urls import Url
from suchlike.data import connections
from suchlike.data.formats.s3 import objects
from suchlike.data.sinks.files import upload, write_file
from suchlike.model.shelves import SHELVES, Shelf
from suchlike.spark import s3
from suchlike.spark.cluster import Cluster
from suchlike.spark.distributed import Distributed
from suchlike.spark.frames import as_spark_frame

_MARK, _DONE = "_SUCHLIKE", "_SUCCESS"  # readers pass over names that begin like these
_WRITTEN = re.compile(rf"\.?(part-.*\.parquet|{_DONE}|{_MARK})(\.crc)?")
_DELETES_AT_ONCE = 1000  # S3's limit


def folder_at(name: str, cluster: Cluster, inputs: Sequence[str]) -> "Folder":
    """Raises if it may not be replaced. `inputs` are the URIs of the events."""
    folder: Folder
    if url := s3.url_of(name.rstrip("/")):
        folder = _InS3(name, url)
    else:
        scheme = urlparse(name).scheme if ":/" in name and not Path(name).drive else ""
        if scheme == "file":
            folder = _OnDisk(name, Path(unquote(urlparse(name).path)))
        elif scheme or not cluster.has_local_default:
            folder = _OnHadoop(name)
        else:
            folder = _OnDisk(name, Path(name).resolve())
    folder.check(cluster, inputs)
    return folder


@dataclass(frozen=True)
class Folder(ABC):
    name: str  # as it was given

    @abstractmethod
    def check(self, cluster: Cluster, inputs: Sequence[str]) -> None: ...

    @abstractmethod
    def replace(self, frames: Distributed[pl.DataFrame], shelf: Shelf) -> None: ...

    def _refuse(self, is_export: bool, own: set[str], inputs: Sequence[str]) -> None:
        """`own` are the URIs of what it holds."""
        if not is_export:
            raise InputError(
                f"{self.name} holds more than an export, so it stays. Choose another name."
            )
        if {*map(_path_of, own)} & {*map(_path_of, inputs)}:
            raise InputError(
                f"The events are read from {self.name}, so it stays. Choose another name."
            )


@dataclass(frozen=True)
class _Drafted(Folder):
    """Tasks write a draft beside it, so the earlier files stay until all the new are written."""

    _ending: str = field(default_factory=lambda: os.urandom(4).hex(), kw_only=True)

    def check(self, cluster: Cluster, inputs: Sequence[str]) -> None:
        held = cluster.near_files(self._held)
        is_export = not held or (_MARK in held and all(map(_WRITTEN.fullmatch, held)))
        self._refuse(is_export, {*held.values()}, inputs)

    def replace(self, frames: Distributed[pl.DataFrame], shelf: Shelf) -> None:
        def write(part: int, frame: pl.DataFrame) -> str:
            self._write(frame, name := f"part-{part:05}-{self._ending}.parquet")
            return name

        near_files = frames.cluster.near_files
        near_files(partial(self._begin, shelf.is_private))
        try:
            near_files(partial(self._swap_in, frames.map_numbered(write).collect()))
        except BaseException:
            with suppress(Exception):  # the first failure is the one to tell
                near_files(self._discard_draft)
            raise

    def _missing(self) -> InputError:
        return InputError(
            f"Files for {self.name} are gone: another job began to write it, or the executors do "
            "not share that folder."
        )

    @abstractmethod
    def _held(self) -> dict[str, str]:
        """The URI of each entry, by its name."""

    @abstractmethod
    def _begin(self, private: bool) -> None:
        """Removes the drafts that earlier jobs left."""

    @abstractmethod
    def _write(self, frame: pl.DataFrame, name: str) -> None: ...

    @abstractmethod
    def _swap_in(self, names: list[str]) -> None: ...

    @abstractmethod
    def _discard_draft(self) -> None: ...


@dataclass(frozen=True)
class _OnDisk(_Drafted):
    path: Path

    def _held(self) -> dict[str, str]:
        with self._explained():
            entries = self.path.iterdir() if self.path.is_dir() else [self.path]
            return {entry.name: entry.as_uri() for entry in entries if entry.exists()}

    def _begin(self, private: bool) -> None:
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            for entry in self.path.parent.iterdir():
                if entry.name.startswith(self._beside("draft-").name):
                    shutil.rmtree(entry, ignore_errors=True)
            self._draft.mkdir(0o700 if private else 0o777)

    def _write(self, frame: pl.DataFrame, name: str) -> None:
        if not self._draft.is_dir():
            raise self._missing()
        with self._explained():
            write_file(frame, self._draft / name, private=False)

    def _swap_in(self, names: list[str]) -> None:
        path, draft, earlier = self.path, self._draft, self._beside("earlier")
        if not all((draft / name).exists() for name in names):
            raise self._missing()
        with self._explained():
            for entry in draft.iterdir():
                if entry.name not in names:  # of a task that was killed
                    entry.unlink()
            for name in _MARK, _DONE:
                (draft / name).touch()
            if path.exists():
                shutil.rmtree(earlier, ignore_errors=True)
                path.rename(earlier)
            try:
                draft.rename(path)
            except BaseException:
                if earlier.exists():
                    earlier.rename(path)
                raise
        shutil.rmtree(earlier, ignore_errors=True)

    def _discard_draft(self) -> None:
        shutil.rmtree(self._draft, ignore_errors=True)

    @property
    def _draft(self) -> Path:
        return self._beside(f"draft-{self._ending}")

    def _beside(self, ending: str) -> Path:
        return self.path.parent / f".{self.path.name}.{ending}"

    def _explained(self) -> Any:
        return connections.explained(f"write {self.name}", OSError)


@dataclass(frozen=True)
class _InS3(_Drafted):
    """S3 cannot rename, so the swap is a copy. `_SUCCESS` is absent while it lasts."""

    url: Url

    def _held(self) -> dict[str, str]:
        with self._client() as (client, bucket, key):
            keys = [each for each, _ in objects(client, bucket, f"{key}/")]
        return {each.removeprefix(f"{key}/"): f"s3://{bucket}/{each}" for each in keys}

    def _begin(self, private: bool) -> None:
        with self._client() as (client, bucket, key):
            _delete(client, bucket, dict(objects(client, bucket, _beside(key, "draft-"))))

    def _write(self, frame: pl.DataFrame, name: str) -> None:
        upload(frame, Url("s3", self._draft(self.url.address) + name, None), ())

    def _swap_in(self, names: list[str]) -> None:
        with self._client() as (client, bucket, key):
            draft, done = self._draft(key), f"{key}/{_DONE}"
            if {draft + name for name in names} - dict(objects(client, bucket, draft)).keys():
                raise self._missing()
            earlier = dict(objects(client, bucket, f"{key}/"))
            client.put_object(Bucket=bucket, Key=f"{key}/{_MARK}")
            _delete(client, bucket, [done])

            def copy(name: str) -> None:
                client.copy({"Bucket": bucket, "Key": draft + name}, bucket, f"{key}/{name}")

            try:
                with ThreadPoolExecutor(s3.REQUESTS) as pool:
                    [*pool.map(copy, names)]
            except BaseException:
                _delete(client, bucket, [f"{key}/{name}" for name in names])
                if done in earlier:
                    client.put_object(Bucket=bucket, Key=done)
                raise
            _delete(client, bucket, earlier.keys() - {f"{key}/{_MARK}"})
            client.put_object(Bucket=bucket, Key=done)
            _delete(client, bucket, dict(objects(client, bucket, draft)))

    def _discard_draft(self) -> None:
        with self._client() as (client, bucket, key):
            _delete(client, bucket, dict(objects(client, bucket, self._draft(key))))

    def _draft(self, key: str) -> str:
        return _beside(key, f"draft-{self._ending}/")

    @contextmanager
    def _client(self) -> Iterator[tuple[Any, str, str]]:
        with connections.s3(self.url, f"write {self.url}") as (client, bucket, key):
            if not key:
                raise InputError(f"Name a folder in the bucket, such as {self.url}/lists.")
            yield client, bucket, key


def _beside(key: str, ending: str) -> str:
    parent, slash, name = key.rpartition("/")
    return f"{parent}{slash}.{name}.{ending}"


def _delete(client: Any, bucket: str, keys: Any) -> None:
    entries = ({"Key": key} for key in keys)
    while some := [*islice(entries, _DELETES_AT_ONCE)]:
        answer = client.delete_objects(Bucket=bucket, Delete={"Objects": some})
        for error in answer.get("Errors", ()):
            raise InputError(f"Cannot delete s3://{bucket}/{error['Key']}: {error['Message']}.")


class _OnHadoop(Folder):
    """Any other file system, through Spark's writer, which can overwrite but not rename.

    It can leave no mark either, so an export is known by its files' names and columns.
    """

    def check(self, cluster: Cluster, inputs: Sequence[str]) -> None:
        held = self._held(cluster)
        paths, own = [*map(_path_of, held)], PurePosixPath(self.name).name
        is_export = not held or (
            all(path.parent.name == own and _WRITTEN.fullmatch(path.name) for path in paths)
            and (*cluster.spark.read.parquet(self._pattern).columns,)
            in {shelf.columns for shelf in SHELVES.values() if shelf.what}
        )
        self._refuse(is_export, {*held}, inputs)

    def replace(self, frames: Distributed[pl.DataFrame], shelf: Shelf) -> None:
        def write(lists: DataFrame, name: str, mode: str) -> None:
            writer = lists.write.mode(mode)
            if shelf.is_private:  # A file system that Hadoop has opened before keeps its mask.
                scheme = urlparse(name).scheme or "hdfs"
                writer = writer.option(f"fs.{scheme}.impl.disable.cache", True)
                writer = writer.option("fs.permissions.umask-mode", "077")
            writer.parquet(name)

        parent, slash, own = self.name.rstrip("/").rpartition("/")
        draft = f"{parent}{slash}.{own}.draft"
        frame = as_spark_frame(frames, shelf).persist(StorageLevel.DISK_ONLY)
        try:
            if not self._held(frames.cluster):
                # Spark lists no hidden files, so a folder that seems empty may not be.
                write(frame, self.name, "append")
                return
            # At each moment, the earlier export or the draft is whole.
            write(frame, draft, "overwrite")
            write(frame, self.name, "overwrite")
            write(frame.limit(0), draft, "overwrite")
        finally:
            frame.unpersist()

    def _held(self, cluster: Cluster) -> list[str]:
        try:
            files = cluster.spark.read.load(self._pattern, "binaryFile", recursiveFileLookup=True)
            return files.inputFiles()
        except AnalysisException as error:
            if error.getCondition() != "PATH_NOT_FOUND":
                raise
            return []

    @property
    def _pattern(self) -> str:
        """Spark's reader takes a name for a glob, though its writer does not."""
        return re.sub(r"[][{}*?\\]", r"\\\g<0>", self.name)


def _path_of(uri: str) -> PurePosixPath:
    return PurePosixPath(unquote(urlparse(uri).path))
