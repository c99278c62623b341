"""The regulariser of the "+" forms (Li & Deng), which pushes a batch's embeddings apart.

The B embeddings are centred and scaled to unit rows N, so that NNᵀ holds their adjusted cosines.
The penalty ‖NNᵀ − I‖²/B² is computed from the k × k matrix NᵀN, in O(Bk²).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from suchlike.core.errors import InputError, suggestion
from suchlike.factorization.checks import number, one_of

CENTRES = ("scalar", "column", "row", "none")
# Each embedding once; one for each row, repeats and all; or each row's fields end to end.
FORMS = ("distinct", "rows", "joined")
EPSILON = 1e-12


@dataclass(frozen=True, kw_only=True)
class Regulariser:
    """The regulariser's weight, and the choices that the paper leaves open."""

    weight: float = 1e-4
    fields: tuple[int, ...] = (0,)
    centre: str = "scalar"
    form: str = "distinct"

    @classmethod
    def of(cls, plus: float | Mapping[str, Any], names: Sequence[str]) -> Self:
        """Parse an estimator's `plus`: a weight, or a dict that gives fields by name or from 0."""
        given = dict(plus) if isinstance(plus, Mapping) else {"weight": plus}
        for key in given.keys() - cls.__annotations__.keys():
            raise InputError(f"plus has no key {key!r}.{suggestion(str(key), cls.__annotations__)}")
        fields = given.pop("fields", [0])
        fields = fields if isinstance(fields, (list, tuple)) else [fields]
        return cls(fields=tuple(sorted({_position(field, names) for field in fields})), **given)

    def __post_init__(self) -> None:
        number(self.weight, name="plus")
        one_of(self.centre, CENTRES, name="The centre of plus")
        one_of(self.form, FORMS, name="The form of plus")
        if not self.fields:
            raise InputError("The fields of plus are empty. Name at least one.")

    def groups(self) -> list[tuple[int, ...]]:
        """The fields of each matrix that is penalised."""
        return [self.fields] if self.form == "joined" else [(field,) for field in self.fields]


def penalty(embeddings: Any, counts: Any, centre: str) -> Any:
    """The penalty of those rows of a NumPy or JAX matrix for which `counts` is 1."""
    xp, counts = embeddings.__array_namespace__(), counts[:, None]
    rows = xp.maximum(counts.sum(), 1)
    if centre == "row":
        embeddings = embeddings - embeddings.mean(axis=1, keepdims=True)
    elif centre != "none":
        means = (embeddings * counts).sum(axis=0) / rows
        embeddings = embeddings - (means if centre == "column" else means.mean())
    units = embeddings * (counts / xp.sqrt((embeddings**2).sum(axis=1, keepdims=True) + EPSILON))
    moments = units.T @ units
    return ((moments**2).sum() - 2 * xp.trace(moments) + rows) / rows**2 * (rows > 1)


def _position(field: object, names: Sequence[str]) -> int:
    if isinstance(field, int) and 0 <= field < len(names):
        return field
    return names.index(one_of(field, names, name="A field of plus"))
