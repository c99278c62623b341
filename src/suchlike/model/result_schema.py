"""The shape of a table of results, which exports and the command share."""

from typing import Literal

What = Literal["items", "users", "recommendations"]

COLUMNS: dict[What, tuple[str, str, str, str]] = {
    "items": ("item", "rank", "similar_item", "score"),
    "users": ("user", "rank", "similar_user", "score"),
    "recommendations": ("user", "rank", "item", "score"),
}
