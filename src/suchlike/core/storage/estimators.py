"""Scikit-learn-style estimators as arrays and JSON: a file of their own, or a model's section.

An estimator is its parameters and its attributes that end in an underscore. Each may be an array
of any shape, a JSON value, or a list, tuple or dict of those. Loading runs no code from the file:
the caller names the classes that it will accept.
"""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.core.storage.archive import Archive, Array, is_archive
from suchlike.core.storage.atomic import check_writable
from suchlike.core.storage.estimator_checks import is_sound

Estimator = TypeVar("Estimator")
Arrays = dict[str, NDArray[Any]]

_SECTION = "estimator"


class Savable:
    """Gives an estimator `save` and `load`."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file. It may replace a saved estimator, and nothing else."""
        save_estimator(self, path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote."""
        return load_estimator(path, [cls])


def save_estimator(estimator: Any, path: str | PathLike[str]) -> None:
    check_estimator_destination(Path(path))
    arrays = pack_estimator(_SECTION, estimator)
    Archive({_SECTION: type(estimator).__name__}, {**arrays}).save(Path(path))


def load_estimator(path: str | PathLike[str], classes: Iterable[type[Estimator]]) -> Estimator:
    """The estimator in the file, which must be of one of these classes."""
    path, classes = Path(path), list(classes)
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    if not is_archive(path):
        raise InputError(f"{path} is not an estimator that suchlike saved.")
    archive = Archive.open(path)
    held = archive.facts.get(_SECTION)
    if held is None:
        raise InputError(
            f"{path} is a model from `suchlike fit`, not a saved estimator. "
            "Open it with suchlike.load, or ask it with `suchlike similar`."
        )
    if held not in (names := [kind.__name__ for kind in classes]):
        raise InputError(f"{path} holds a saved {held}, not {' or '.join(names)}. {_opener(held)}")
    with archive.reading("what it learned"):
        return unpack_estimator(archive.arrays, _SECTION, classes)


def check_estimator_destination(path: Path) -> None:
    """Raise if `save_estimator` would refuse this path."""
    check_writable(path)
    if path.exists() and path.stat().st_size and not _estimator_in(path):
        raise InputError(
            f"{path} exists and is not a saved estimator, so it stays. Choose another name."
        )


def refuse_estimator(path: Path) -> None:
    """Raise if the file is a saved estimator. For those who would open or replace it as a model."""
    if held := _estimator_in(path):
        raise InputError(
            f"{path} holds a saved {held}, not a model from `suchlike fit`. {_opener(held)}"
        )


def pack_estimator(name: str, estimator: Any) -> Arrays:
    """The one-dimensional arrays `name` and `name.*`, which `unpack_estimator` reads."""
    kind = type(estimator).__name__
    state = {key: value for key, value in vars(estimator).items() if key.endswith("_")}
    if not state:
        raise InputError(f"This {kind} has learned nothing yet. Call fit before you save it.")
    arrays: Arrays = {}
    parts = {"class": kind, "parameters": estimator.get_params(deep=False), "state": state}
    description = json.dumps(_encoded(parts, name, arrays), default=np.generic.item)
    return {name: np.frombuffer(description.encode(), np.uint8), **arrays}


def unpack_estimator(
    arrays: Mapping[str, Array], name: str, classes: Iterable[type[Estimator]]
) -> Estimator:
    """The estimator that was packed under this name, with its own copy of each array."""
    parts = _decoded(json.loads(arrays[name][:].tobytes()), arrays)
    try:
        estimator = {kind.__name__: kind for kind in classes}[parts["class"]](**parts["parameters"])
    except (KeyError, TypeError):
        raise InputError(
            f"Another version of suchlike saved this {parts['class']}. Upgrade, or fit it again."
        ) from None
    if not is_sound(parts["class"], parts["state"]):
        raise ValueError(f"The arrays of this {parts['class']} do not fit each other.")
    vars(estimator).update(parts["state"])
    return estimator


def _encoded(value: Any, name: str, arrays: Arrays) -> Any:
    """The value as JSON, in which each container says what it is. Arrays move to `arrays`."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OUT":
            return {"objects": value.ravel().tolist(), "shape": value.shape}
        key = f"{name}.{len(arrays)}"
        arrays[key] = value.ravel()
        return {"array": key, "shape": value.shape}
    if isinstance(value, dict):
        return {"dict": [[key, _encoded(item, name, arrays)] for key, item in value.items()]}
    if isinstance(value, (list, tuple)):
        items = [_encoded(item, name, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    return value


def _decoded(value: Any, arrays: Mapping[str, Array]) -> Any:
    match value:
        case {"objects": items, "shape": shape}:
            return np.array(items, object).reshape(shape)
        case {"array": key, "shape": shape}:
            return arrays[key][:].reshape(shape).copy()  # `partial_fit` writes to it
        case {"dict": pairs}:
            return {key: _decoded(item, arrays) for key, item in pairs}
        case {"tuple": items}:
            return tuple(_decoded(items, arrays))
        case list():
            return [_decoded(item, arrays) for item in value]
    return value


def _estimator_in(path: Path) -> str | None:
    try:
        return Archive.open(path).facts.get(_SECTION)
    except InputError:
        return None


def _opener(kind: str) -> str:
    return f"Open it with suchlike.{kind}.load."
