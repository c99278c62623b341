"""Gives each category, tag or matrix column that training saw a feature number."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.storage.validation import have_type, within
from suchlike.factorization.weights import Singles

UNKNOWN = -1
_MAX_TABLE = 1 << 26
# The keys in a saved estimator, in the order of the fields of `Vocabulary`.
_STORED_KEYS = "source", "names", "kinds", "features", "scalings", "field_of", "divisors"


@dataclass
class Vocabulary:
    """Everything that turns input into features, in types that can be saved."""

    source: str  # "frame", "matrix" or "libffm"
    names: list[str] = field(default_factory=list)  # of the fields
    kinds: list[str] = field(default_factory=list)
    # For a frame, each field's features by text. Otherwise one dict, by column.
    features: list[dict[Any, int]] = field(default_factory=list)
    scalings: list[tuple[float, float]] = field(default_factory=list)  # a field's shift and factor
    field_of: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    divisors: Singles = field(default_factory=lambda: np.zeros(0, np.float32))  # by feature

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(*(stored[key] for key in _STORED_KEYS))

    def stored(self) -> dict[str, Any]:
        return dict(zip(_STORED_KEYS, vars(self).values(), strict=True))

    def is_valid(self) -> bool:
        """Whether every feature and field number is in range."""
        numbers = (np.fromiter(known.values(), np.int64) for known in self.features)
        return (
            have_type(np.int32, (len(self.field_of),), self.field_of)
            and within(self.field_of, 0, len(self.names))
            and all(within(known, 0, len(self.field_of)) for known in numbers)
        )

    def copy(self) -> Self:
        return replace(self, features=[dict(known) for known in self.features])

    def add(self, position: int, keys: list[Any], fields: Any) -> None:
        """Number the keys that are new. `fields` is one field, or one for each key."""
        known = self.features[position]
        is_new = np.array([key not in known for key in keys], bool)
        for feature, at in enumerate(np.flatnonzero(is_new).tolist(), len(self.field_of)):
            known[keys[at]] = feature
        added = np.broadcast_to(fields, len(keys))[is_new]
        self.field_of = np.concatenate([self.field_of, added], dtype=np.int32)

    def find(self, position: int, keys: list[Any]) -> NDArray[np.int32]:
        known = self.features[position]
        return np.array([known.get(key, UNKNOWN) for key in keys], np.int32)


class Distinct:
    """The distinct values of a column without nulls, so that each is looked up only once."""

    def __init__(self, cells: pl.Series) -> None:
        self._small: NDArray[Any] | None = None
        is_coded = cells.dtype in (pl.Categorical, pl.Enum)
        self._cells = cells.to_physical() if is_coded else cells
        if cells.dtype.is_integer() and cells.is_between(0, min(_MAX_TABLE, 64 * len(cells))).all():
            self._small = cells.to_numpy()  # a table is several times faster than hashing
            is_present = np.zeros(int(self._small.max(initial=0)) + 1, bool)
            is_present[self._small] = True
            self.values = pl.Series(np.flatnonzero(is_present))
        else:
            self.values = cells.unique().sort()

    def spread(self, results: NDArray[np.int32]) -> NDArray[np.int32]:
        """Each cell's result, given each value's."""
        if not len(results):
            return results
        if self._small is None:
            keys = (
                self.values if self.values.dtype == self._cells.dtype else self.values.to_physical()
            )
            return self._cells.replace_strict(keys, pl.Series(results)).to_numpy()
        table = np.zeros(self.values[-1] + 1, np.int32)
        table[self.values.to_numpy()] = results
        return table.take(self._small)
