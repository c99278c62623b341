"""What a user asks of a fit, beside the data. A model records it, so that it can be repeated."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

from suchlike.core.errors import InputError, finite, whole_number
from suchlike.data.event_options import EventOptions
from suchlike.measures import MeasureConfig
from suchlike.measures.registry import OF_VALUES


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """A setting of the measure left at None is chosen by trial or, beside a named one, not used."""

    measure: str | None = None
    params: Mapping[str, float] | None = None
    binary: bool | None = None
    normalize: str | None = None
    shrink: float | None = None
    min_overlap: int | None = None
    mutual: bool | None = None
    column: str | None = None  # of the catalogue, for a measure of single values

    weights: Mapping[str, float] | None = None  # by event type
    half_life: float | None = None  # days
    visit_gap: float | None = None  # minutes of silence that end a visit
    max_history: int | None = None

    kinds: Mapping[str, str] | None = None
    image_folder: str | None = None
    fetch_images: bool = False
    text_model: str | None = None
    image_model: str | None = None
    learner: str | None = None

    thorough: bool = False
    k: int = 100
    seed: int = 0

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        """From those of the options that are its fields, which are removed."""
        given = {name: options.pop(name) for name in cls.names() if name in options}
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        self._check_measure()
        checked = self.similarity()
        plain = {name: getattr(checked, name) for name in self.fixed} | {
            "params": checked.params if self.params else None,
            "binary": checked.binary or None,
            "k": whole_number(self.k, name="k"),
            "seed": whole_number(self.seed, name="seed", least=0),
        }
        for name, read in _READERS.items():
            if (value := getattr(self, name)) is not None:
                plain[name] = read(name, value)
        for name, value in plain.items():  # as JSON can hold them
            object.__setattr__(self, name, value)
        if self.weighs_events and (self.binary or (self.names_measure and checked.counts_presence)):
            raise InputError(
                f"{'--binary' if self.binary else self.measure} counts every event as 1, so "
                "--weight and --half-life would do nothing. Use a measure such as cosine or bm25."
            )

    def _check_measure(self) -> None:
        if self.params and not self.names_measure:
            raise InputError("--param sets a parameter of a measure. Name one with --measure.")
        if (isinstance(self.measure, str) and self.measure in OF_VALUES) != (
            self.column is not None
        ):
            raise InputError(
                f"--column goes with a measure of single values ({', '.join(OF_VALUES)}), and "
                "names the column of the catalogue that it compares."
            )

    @property
    def names_measure(self) -> bool:
        """Whether the user chose the measure on events."""
        return self.measure is not None and self.column is None

    @property
    def weighs_events(self) -> bool:
        return self.weights is not None or self.half_life is not None

    @property
    def events(self) -> EventOptions:
        return EventOptions(
            weights=self.weights,
            half_life=self.half_life,
            visit_gap=self.visit_gap,
            max_history=self.max_history,
            values_as_given=self.names_measure,
        )

    @property
    def fixed(self) -> dict[str, Any]:
        """The settings that hold whatever the measure."""
        names = "binary", "normalize", "shrink", "min_overlap", "mutual"
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return {"binary": False} | given if self.weighs_events else given

    def similarity(self) -> MeasureConfig:
        name = self.measure if self.measure is not None and self.names_measure else "cosine"
        return MeasureConfig(name, _table("params", self.params or {}), **self.fixed)


def _refuse(name: str, wanted: str, value: object) -> InputError:
    return InputError(f"{name} must be {wanted}, not {value!r}.")


def _above_0(name: str, value: Any, least: float = math.ulp(0)) -> float:
    if not least <= finite(value) < 1e12:
        raise _refuse(name, "a number above 0" if least else "a number, 0 or more", value)
    return float(value)


def _table(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise _refuse(name, "a table of names and values", value)
    return {str(key): each for key, each in value.items()}


def _text(name: str, value: Any) -> str:
    if not isinstance(value, (str, PathLike)):
        raise _refuse(name, "text", value)
    return str(value)


def switch(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise _refuse(name, "true or false", value)
    return bool(value)


_READERS: dict[str, Any] = {
    **dict.fromkeys(["half_life", "visit_gap"], _above_0),
    **dict.fromkeys(["column", "text_model", "image_model", "learner"], _text),
    **dict.fromkeys(["fetch_images", "thorough"], switch),
    "image_folder": lambda name, value: str(Path(_text(name, value)).absolute()),
    "max_history": lambda name, value: whole_number(value, name=name, least=2),
    "kinds": lambda name, value: {c: _text(name, kind) for c, kind in _table(name, value).items()},
    "weights": lambda name, value: {
        kind: _above_0(f"The weight of {kind!r}", weight, 0)
        for kind, weight in _table(name, value).items()
    },
}
