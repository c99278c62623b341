"""Reads the one value that each object has."""

import unicodedata
from collections.abc import Iterable
from typing import Any

from suchlike.core.errors import InputError


def listed(values: Iterable[Any]) -> list[Any]:
    if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        raise InputError(f"Give a list with one value per object, not {type(values).__name__}.")
    return list(values)


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, Iterable):
        raise InputError(f"Each value must be one text or number, but one is {value!r:.60}.")
    return value is None or str(value) in ("nan", "NaN", "NaT", "<NA>")


def folded(value: Any) -> str:
    text = "" if is_missing(value) else str(value)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
