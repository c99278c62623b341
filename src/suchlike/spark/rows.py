"""Some rows of a log as they travel between tasks: each id once, and numbers for the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.csr import Integers, running_total
from suchlike.data.parsing.spans import Spans
from suchlike.data.reading.id_encoder import IdEncoder

NONE = -1  # the number of no id


@dataclass(frozen=True, eq=False)
class Rows:
    columns: dict[str, NDArray[Any]]
    ids: dict[str, pl.Series]  # for the columns that number them

    def __len__(self) -> int:
        return len(self.columns["item"])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """With distinct ids, sorted as text. A column that a part lacks is 0 there."""
        types = {name: array.dtype for part in parts for name, array in part.columns.items()}
        columns, ids = {}, {}
        for name, dtype in types.items():
            arrays = [
                p.columns[name] if name in p.columns else np.zeros(len(p), dtype) for p in parts
            ]
            if name in parts[0].ids:
                own = [part.ids[name] for part in parts]
                ids[name], numbers = numbered([Spans.of(pl.concat(own))])
                tables = np.split(numbers, np.cumsum([*map(len, own)])[:-1])
                arrays = [
                    np.append(new, np.int32(NONE))[old]
                    for new, old in zip(tables, arrays, strict=True)
                ]
            columns[name] = np.concatenate(arrays)
        return cls(columns, ids)

    def take(self, rows: Integers) -> Self:
        """With only the ids that they name, in any order. Its time owes nothing to the others."""
        columns, ids = {name: array[rows] for name, array in self.columns.items()}, {}
        places = np.arange(len(rows), dtype=np.int32)
        for name, all_ids in self.ids.items():
            numbers, new = columns[name], np.empty(len(all_ids) + 1, np.int32)
            new[numbers] = places  # so each id has one of its rows
            new[NONE] = NONE
            used = numbers[new[numbers] == places]
            new[used] = places[: len(used)]
            columns[name], ids[name] = new[numbers], all_ids.gather(used)
        return type(self)(columns, ids)

    def where(self, keep: NDArray[np.bool_]) -> Self:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def by_id(self, name: str, values: Any, missing: Any) -> NDArray[Any]:
        """For each row, its id's entry in `values`."""
        values = np.asarray(values)
        return np.asarray(np.append(values, values.dtype.type(missing))[self.columns[name]])

    def dealt(self, names: Iterable[str], count: int) -> Iterator[tuple[int, Self]]:
        """Among that many parts, by the first of these columns in which a row has an id."""
        dtype = np.min_scalar_type(count)  # small, for a radix sort
        parts = np.full(len(self), count, dtype)
        for name in names:
            by_hash = (self.ids[name].hash().to_numpy() % np.uint64(count)).astype(dtype)
            parts = np.where(parts == count, self.by_id(name, by_hash, count), parts)
        parts %= dtype.type(count)
        order, ends = parts.argsort(kind="stable"), running_total(np.bincount(parts))
        for part in np.flatnonzero(np.diff(ends)).tolist():
            yield part, self.take(order[ends[part] : ends[part + 1]])


def numbered(texts: Iterable[Spans]) -> tuple[pl.Series, NDArray[np.int32]]:
    """The distinct ids, sorted as text, and the number of each given one."""
    encoder = IdEncoder()
    for each in texts:
        encoder.add(each)
    return encoder.finish()
