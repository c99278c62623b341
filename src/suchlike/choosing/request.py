"""What a user asks of a fit, beside the data. A model records it, so that it can be repeated."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from suchlike.errors import InputError, whole_number
from suchlike.measures import Similarity


@dataclass(frozen=True, kw_only=True)
class Request:
    """A setting left at None is chosen by trial or, beside a named measure, not used."""

    measure: str | None = None
    params: Mapping[str, float] | None = None
    binary: bool | None = None
    normalize: str | None = None
    shrink: float | None = None
    min_overlap: int | None = None
    mutual: bool | None = None
    k: int = 100
    seed: int = 0

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        """From those of the options that are its fields, which are removed."""
        return cls(**{name: options.pop(name) for name in cls.names() if name in options})

    def __post_init__(self) -> None:
        if self.params and self.measure is None:
            raise InputError("--param sets a parameter of a measure. Name one with --measure.")
        checked = self.similarity()
        plain = {name: getattr(checked, name) for name in self.fixed} | {
            "params": checked.params if self.params else None,
            "binary": checked.binary or None,
            "k": whole_number(self.k, name="k"),
            "seed": whole_number(self.seed, name="seed", least=0),
        }
        for name, value in plain.items():  # as JSON can hold them
            object.__setattr__(self, name, value)

    @property
    def fixed(self) -> dict[str, Any]:
        """The settings that hold whatever the measure."""
        names = "binary", "normalize", "shrink", "min_overlap", "mutual"
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def similarity(self) -> Similarity:
        name = "cosine" if self.measure is None else self.measure
        return Similarity(name, self.params or {}, **self.fixed)
