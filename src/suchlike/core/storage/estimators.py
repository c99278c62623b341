"""Scikit-learn-style estimators as arrays and JSON: a file of their own, or a model's section.

A file holds an estimator's tag, its constructor's parameters and its declared state. A value may be
an array of any shape, a JSON value, or a list, tuple or dict of those. Loading runs no code from
the file: the caller names the classes that it will accept.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.core.storage.archive import Archive, Array, is_archive
from suchlike.core.storage.atomic import check_writable

Estimator = TypeVar("Estimator", bound="Savable")
Arrays = dict[str, NDArray[Any]]

_SECTION = "estimator"


class Record(NamedTuple):
    """An estimator as it is stored."""

    tag: str
    parameters: dict[str, Any]
    state: dict[str, Any]

    @classmethod
    def unpack(cls, arrays: Mapping[str, Array], name: str) -> Self:
        parts = _decoded(json.loads(arrays[name][:].tobytes()), arrays)
        return cls(parts["class"], parts["parameters"], parts["state"])

    def pack(self, name: str) -> Arrays:
        arrays: Arrays = {}
        parts = {"class": self.tag, "parameters": self.parameters, "state": self.state}
        description = json.dumps(_encoded(parts, name, arrays), default=np.generic.item)
        return {name: np.frombuffer(description.encode(), np.uint8), **arrays}

    def unreadable(self) -> InputError:
        return InputError(
            f"Another version of suchlike saved this {self.tag}. Upgrade, or fit it again."
        )


class Storable(ABC):
    """An object with learned state. What it declares here is the file format, and must last."""

    tag: str  # names the estimator in files
    # Each key in the file, and the attribute that it holds. A class adds to those of its bases.
    STATE: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def _record(self) -> Record: ...

    @abstractmethod
    def _is_valid(self) -> bool:
        """Whether the state's arrays fit each other. A missing or mistyped part may raise."""

    def _stored_attributes(self) -> dict[str, str]:
        declared = (vars(base).get("STATE", {}) for base in type(self).__mro__)
        return {key: attribute for state in declared for key, attribute in state.items()}

    def _restore(self, record: Record) -> Self:
        for key, attribute in self._stored_attributes().items():
            if key in record.state:
                setattr(self, attribute, record.state[key])
        if not self._is_valid():
            raise ValueError(f"The arrays of this {record.tag} do not fit each other.")
        return self


class Savable(Storable):
    """Gives a scikit-learn estimator `save` and `load`."""

    get_params: Callable[..., dict[str, Any]]

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file. It may replace a saved estimator, and nothing else."""
        check_estimator_destination(Path(path))
        Archive({_SECTION: self.tag}, {**pack_estimator(_SECTION, self)}).save(Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote."""
        return load_estimator(path, [cls])

    def _record(self) -> Record:
        stored = self._stored_attributes().items()
        state = {key: vars(self)[name] for key, name in stored if name in vars(self)}
        if not state:
            raise InputError(
                f"This {self.tag} has learned nothing yet. Call fit before you save it."
            )
        return Record(self.tag, self.get_params(deep=False), state)


def load_estimator(path: str | PathLike[str], classes: Iterable[type[Estimator]]) -> Estimator:
    """The estimator in the file, which must be of one of these classes."""
    path, classes = Path(path), list(classes)
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    if not is_archive(path):
        raise InputError(f"{path} is not an estimator that suchlike saved.")
    archive = Archive.open(path)
    tag = archive.facts.get(_SECTION)
    if tag is None:
        raise InputError(
            f"{path} is a model from `suchlike fit`, not a saved estimator. "
            "Open it with suchlike.load, or ask it with `suchlike similar`."
        )
    if tag not in (tags := [kind.tag for kind in classes]):
        raise InputError(
            f"{path} holds a saved {tag}, not {' or '.join(tags)}. {_how_to_open(tag)}"
        )
    with archive.reading("what it learned"):
        return unpack_estimator(archive.arrays, _SECTION, classes)


def check_estimator_destination(path: Path) -> None:
    """Raise if `Savable.save` would refuse this path."""
    check_writable(path)
    if path.exists() and path.stat().st_size and not _tag_in(path):
        raise InputError(
            f"{path} exists and is not a saved estimator, so it stays. Choose another name."
        )


def refuse_estimator(path: Path) -> None:
    """Raise if the file is a saved estimator. Call it before opening or replacing a model."""
    if tag := _tag_in(path):
        raise InputError(
            f"{path} holds a saved {tag}, not a model from `suchlike fit`. {_how_to_open(tag)}"
        )


def pack_estimator(name: str, estimator: Storable) -> Arrays:
    """The one-dimensional arrays `name` and `name.*`, which `unpack_estimator` reads."""
    return estimator._record().pack(name)


def unpack_estimator(
    arrays: Mapping[str, Array], name: str, classes: Iterable[type[Estimator]]
) -> Estimator:
    """The estimator that was packed under this name, with its own copy of each array."""
    record = Record.unpack(arrays, name)
    try:
        estimator = {kind.tag: kind for kind in classes}[record.tag](**record.parameters)
    except (KeyError, TypeError):
        raise record.unreadable() from None
    return estimator._restore(record)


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


def _tag_in(path: Path) -> str | None:
    try:
        return Archive.open(path).facts.get(_SECTION)
    except InputError:
        return None


def _how_to_open(tag: str) -> str:
    return f"Open it with suchlike.{tag}.load."
