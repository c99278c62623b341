"""The shape of a table of results, which exports and the command share."""

from typing import Literal

from suchlike.errors import InputError

What = Literal["items", "users", "recommendations"]

COLUMNS: dict[What, tuple[str, str, str, str]] = {
    "items": ("item", "rank", "similar_item", "score"),
    "users": ("user", "rank", "similar_user", "score"),
    "recommendations": ("user", "rank", "item", "score"),
}

# What a spreadsheet would run. A signed number, such as -1001, is only a number.
# Both `re` and polars read this pattern.
FORMULA = r"(?s)^[\t\r]|^\s*([=@]|[+-].*[^0-9.])"


def formula_error(id: str, *, instead: str) -> InputError:
    """Escaping an id would change it, so CSV is refused."""
    return InputError(
        f"The id {id!r} would run as a formula if a spreadsheet opened this CSV. "
        f"Use {instead}, which keeps it exact."
    )
