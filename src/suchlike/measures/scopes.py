"""A matrix's values as a measure counts them, and the names that its formula can use."""

from collections.abc import Mapping

from suchlike.core.csr import CSR
from suchlike.data.matrices.interaction_matrix import InteractionMatrix
from suchlike.measures.formula import Scope
from suchlike.measures.measure import Measure
from suchlike.measures.vocabulary import scope_of, span_of
from suchlike.measures.weights import normalized, weighted

_SCOPES_KEPT = 4  # each may hold a weight for every entry


def values_as(matrix: InteractionMatrix, normalize: str | None, *, present: bool) -> CSR:
    if present:
        return matrix.rows.with_values(None)
    return normalized(matrix.rows, normalize, matrix.are_users)


def scope_for(
    matrix: InteractionMatrix,
    measure: Measure,
    settings: Mapping[str, float],
    normalize: str | None,
    present: bool,
) -> Scope:
    """The names for a measure's formula. Measures that weigh alike get the same terms."""
    used = {name: value for name, value in settings.items() if name in measure.weight}
    key = (present or normalize, measure.weight, *used.items(), measure.precise)
    scopes: dict[object, Scope] = matrix.cache
    if key not in scopes or measure.needs_nonnegative:
        given = values_as(matrix, normalize, present=present)
        rows, by_column = weighted(given, measure, used, matrix.are_users)
        if len(scopes) >= _SCOPES_KEPT:
            del scopes[next(iter(scopes))]
        scope = scope_of(
            rows,
            rows,
            matrix.count,
            n=rows.width,
            span=lambda: span_of(rows.values_or_ones()),
            precise=measure.precise,
            by_column=by_column,
        )
        scopes.setdefault(key, scope)
    return scopes[key]
