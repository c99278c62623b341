"""What a user can say about a file in place of our guesses. None always means "guess"."""

from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, ClassVar, Literal, Self, TypeAlias

from suchlike.core.errors import InputError, suggestion

Source: TypeAlias = Any  # a path, paths, a folder, "-", a frame or a SciPy matrix
Column: TypeAlias = str | int | None  # a name, a position from 1, or "none"


@dataclass(frozen=True, kw_only=True)
class FileLayout:
    """How to get a table out of a file."""

    FLAG_PREFIX: ClassVar[str] = "--"

    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None

    @classmethod
    def of(cls, **overrides: Any) -> Self:
        """Like the constructor, but a misspelt name is the user's fault and not a TypeError."""
        known = [field.name for field in fields(cls)]
        for name in overrides.keys() - known:
            raise InputError(f"There is no setting named {name!r}.{suggestion(name, known)}")
        return cls(**overrides)

    def __post_init__(self) -> None:
        self._check("header", self.header in (True, False), "True or False")
        self._check(
            "separator", _is_separator(self.separator), "a mark such as ',', ';', '::' or 'tab'"
        )
        self._check("encoding", _is_encoding(self.encoding), "a name such as 'utf-8' or 'cp1252'")
        for role in ("sheet", *self.columns()):
            is_column = isinstance(getattr(self, role), (str, Integral))
            self._check(role, is_column, "a name, or a position from 1")

    def flag(self, setting: str) -> str:
        """The command's flag for a setting, for messages."""
        return self.FLAG_PREFIX + setting.replace("_", "-")

    def columns(self) -> dict[str, Column]:
        """The column given for each role."""
        return {}

    def _check(self, setting: str, is_valid: bool, expected: str) -> None:
        given = getattr(self, setting)
        if given is not None and not is_valid:
            raise InputError(f"{self.flag(setting)} must be {expected}, not {given!r}.")


@dataclass(frozen=True, kw_only=True)
class Layout(FileLayout):
    """The layout of an event log."""

    user: Column = None
    item: Column = None
    value: Column = None
    time: Column = None
    basket: Column = None
    event_type: Column = None
    title: Column = None
    value_kind: Literal["rating", "quantity"] | None = None
    decimal: Literal[".", ","] | None = None
    time_format: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("value_kind", self.value_kind in ("rating", "quantity"), "rating or quantity")
        self._check("decimal", self.decimal in (".", ","), "'.' or ','")
        self._check("time_format", "%" in str(self.time_format), "a pattern like '%d/%m/%Y'")

    def columns(self) -> dict[str, Column]:
        roles = ("user", "item", "value", "time", "basket", "event_type", "title")
        return {role: getattr(self, role) for role in roles}


@dataclass(frozen=True, kw_only=True)
class CatalogLayout(FileLayout):
    FLAG_PREFIX: ClassVar[str] = "--catalog-"

    item: Column = None
    title: Column = None

    def columns(self) -> dict[str, Column]:
        return {"item": self.item, "title": self.title}


@dataclass(frozen=True, kw_only=True)
class LabelsLayout(FileLayout):
    FLAG_PREFIX: ClassVar[str] = "--labels-"


def _is_separator(separator: object) -> bool:
    return isinstance(separator, str) and separator != "" and not set(separator) & set('"\r\n')


def _is_encoding(encoding: object) -> bool:
    try:
        "".encode(str(encoding))
    except (LookupError, ValueError):
        return False
    return True
