"""What a user can say about a file in place of our guesses. None always means "guess"."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from os import PathLike
from typing import Annotated, Any, ClassVar, Literal, Protocol, Self, TypeAlias, TypedDict

from suchlike.core.errors import InputError, suggestion
from suchlike.core.options import Option, checking, declared, switch, text


class Frame(Protocol):
    """A polars, pandas or Arrow table."""

    @property
    def columns(self) -> Any: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


class SparseMatrix(Protocol):
    """A SciPy matrix of users by items."""

    def tocoo(self) -> Any: ...


_OneSource: TypeAlias = str | PathLike[str] | Frame | ArrowStream | SparseMatrix
Source: TypeAlias = _OneSource | Sequence[_OneSource]  # a path may be a folder, or "-" for stdin
Column: TypeAlias = str | int | None  # a name, a position from 1, or "none"
ValueKind: TypeAlias = Literal["rating", "quantity"]
DecimalMark: TypeAlias = Literal[".", ","]


def _is_separator(separator: object) -> bool:
    return isinstance(separator, str) and separator != "" and not set(separator) & set('"\r\n')


def _is_encoding(encoding: object) -> bool:
    try:
        "".encode(str(encoding))
    except (LookupError, ValueError):
        return False
    return True


_position = checking("a name, or a position from 1", lambda it: isinstance(it, (str, Integral)))
_separator = checking("a mark such as ',', ';', '::' or 'tab'", _is_separator)
_encoding = checking("a name such as 'utf-8' or 'cp1252'", _is_encoding)
_value_kind = checking("rating or quantity", lambda it: it in ("rating", "quantity"))
_decimal = checking("'.' or ','", lambda it: it in (".", ","))
_time_format = checking("a pattern like '%d/%m/%Y'", lambda it: "%" in str(it))


def _conditions(name: str, value: Any) -> tuple[str, ...]:
    is_list = isinstance(value, Iterable) and not isinstance(value, (str, Mapping))
    return tuple(text(name, each) for each in (value if is_list else [value]))


def _column(help: str) -> Option:
    return Option("COL", help, _position)


def _header(prefix: str) -> Option:
    help = "Whether the first row names the columns."
    return Option("", help, switch, flag=f"--{prefix}header/--{prefix}no-header")


_Separator = Annotated[str | None, Option("MARK", "Such as ';', '::' or tab.", _separator)]
_Encoding = Annotated[str | None, Option("NAME", "Such as utf-8 or cp1252.", _encoding)]
_Sheet = Annotated[str | int | None, Option("NAME", "The sheet of a workbook.", _position)]


class LayoutKeywords(TypedDict, total=False):
    """Overrides for the events' file and, by their prefixes, the catalogue's and the labels'."""

    user: Annotated[Column, _column("Who.")]
    item: Annotated[Column, _column("What they took.")]
    value: Annotated[Column, _column("A rating or a quantity.")]
    time: Annotated[Column, _column("When.")]
    basket: Annotated[Column, _column('The order, for "bought together".')]
    order: Annotated[Column, _column("The order or session, where it is not the basket.")]
    status: Annotated[Column, _column("Paid, cancelled, refunded and so on.")]
    event_type: Annotated[Column, _column("View, cart, purchase and so on.")]
    title: Annotated[Column, _column("The item's title.")]
    where: Annotated[
        str | Iterable[str] | None,
        Option("CONDITION", "Read only the rows that meet it, such as country=UK.", _conditions),
    ]
    value_kind: Annotated[
        ValueKind | None,
        Option("", "Of repeats, the latest rating counts, and quantities add up.", _value_kind),
    ]
    decimal: Annotated[
        DecimalMark | None, Option("MARK", "The decimal mark: '.' or ','.", _decimal)
    ]
    time_format: Annotated[str | None, Option("PATTERN", "Such as %d/%m/%Y.", _time_format)]
    header: Annotated[bool | None, _header("")]
    separator: _Separator
    encoding: _Encoding
    sheet: _Sheet

    catalog_item: Annotated[Column, _column("The catalogue's item id.")]
    catalog_title: Annotated[Column, _column("The catalogue's title.")]
    catalog_header: Annotated[bool | None, _header("catalog-")]
    catalog_separator: _Separator
    catalog_encoding: _Encoding
    catalog_sheet: _Sheet

    labels_header: Annotated[bool | None, _header("labels-")]
    labels_separator: _Separator
    labels_encoding: _Encoding
    labels_sheet: _Sheet


@dataclass(frozen=True, kw_only=True)
class FileLayout:
    """How to get a table out of a file. Each field is checked as `LayoutKeywords` declares it."""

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
        for name, option in self._options().items():
            if (value := getattr(self, name)) is not None:
                vars(self)[name] = option.parse(self.flag(name), value)

    def flag(self, setting: str) -> str:
        """The command's flag for a setting, for messages."""
        return self.FLAG_PREFIX + setting.replace("_", "-")

    def columns(self) -> dict[str, Column]:
        """The column given for each role."""
        roles = (name for name, option in self._options().items() if option.metavar == "COL")
        return {role: getattr(self, role) for role in roles}

    def _options(self) -> dict[str, Option]:
        return {name: each for name, each in declared(LayoutKeywords).items() if name in vars(self)}


@dataclass(frozen=True, kw_only=True)
class Layout(FileLayout):
    """The layout of an event log."""

    user: Column = None
    item: Column = None
    value: Column = None
    time: Column = None
    basket: Column = None
    order: Column = None
    status: Column = None
    event_type: Column = None
    title: Column = None
    where: Sequence[str] = ()
    value_kind: ValueKind | None = None
    decimal: DecimalMark | None = None
    time_format: str | None = None


@dataclass(frozen=True, kw_only=True)
class CatalogLayout(FileLayout):
    FLAG_PREFIX: ClassVar[str] = "--catalog-"

    item: Column = None
    title: Column = None


@dataclass(frozen=True, kw_only=True)
class LabelsLayout(FileLayout):
    FLAG_PREFIX: ClassVar[str] = "--labels-"
