"""The options of a fit. A model records them, so that the fit can be repeated.

To add one, declare it in a group of keywords, and give `FitOptions` its default.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TypedDict

from suchlike.core.errors import InputError, suggestion
from suchlike.core.options import (
    Option,
    declared,
    integer,
    not_negative,
    positive,
    switch,
    table,
    text,
)
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.reading.layout import LayoutKeywords
from suchlike.data.reading.queries import QueryKeywords
from suchlike.model.rules.rules import RuleKeywords

if TYPE_CHECKING:
    from suchlike.measures import MeasureConfig

DEFAULT_K = 100


def _folder(name: str, value: Any) -> str:
    return str(Path(text(name, value)).absolute())


class MeasureKeywords(TypedDict, total=False):
    """The settings of a measure, which `MeasureConfig` checks."""

    params: Annotated[
        Mapping[str, float] | None,
        Option("NAME=VALUE", "A measure's parameter.", table(), flag="--param", example="b=0.5"),
    ]
    binary: Annotated[bool | None, Option("", "Count every value as 1.")]
    normalize: Annotated[
        str | None, Option("HOW", "log, centered, zscore, minmax, user_zscore, item_minmax, ...")
    ]
    shrink: Annotated[float | None, Option("X", "Damp pairs that have little in common.")]
    min_overlap: Annotated[int | None, Option("N", "The fewest people that a pair must share.")]
    mutual: Annotated[
        bool | None,
        Option("", "Re-score by mutual rank, to tame bestsellers.", flag="--mutual/--no-mutual"),
    ]


class _Weights(TypedDict, total=False):
    weights: Annotated[
        Mapping[str, float] | None,
        Option(
            "TYPE=X",
            "What a type of event counts for.",
            table(not_negative, "weight"),
            flag="--weight",
            example="view=1",
        ),
    ]


class EventKeywords(_Weights, total=False):
    """How events count."""

    half_life: Annotated[
        float | None, Option("DAYS", "An event of this age counts half.", positive)
    ]
    visit_gap: Annotated[
        float | None,
        Option("MINUTES", "Make baskets of visits: a longer pause ends one.", positive),
    ]
    max_history: Annotated[
        int | None, Option("N", "Shelves ignore a user or basket with more items.", integer(2))
    ]


class SignalKeywords(TypedDict, total=False):
    """How the catalogue's columns become signals. Each needs a catalogue, and no named measure."""

    kinds: Annotated[
        Mapping[str, str] | None,
        Option(
            "COL=KIND",
            "How to compare a catalogue column.",
            table(text, "kind"),
            flag="--kind",
            example="size=ordinal",
        ),
    ]
    fetch_images: Annotated[
        bool | None, Option("", "Download the images that the catalogue links to.", switch)
    ]
    text_model: Annotated[
        str | PathLike[str] | None,
        Option("NAME", "An ONNX text model, from the Hugging Face hub or a folder.", text),
    ]
    image_model: Annotated[
        str | PathLike[str] | None, Option("NAME", "An ONNX image model, likewise.", text)
    ]


class _Config(TypedDict, total=False):
    config: Annotated[str | PathLike[str] | None, Option("FILE", "Settings and rules, in TOML.")]


class _General(_Config, total=False):
    k: Annotated[
        int | None,
        Option("N", f"The length of a stored shelf: {DEFAULT_K}.", integer(1), flag="-k"),
    ]
    seed: Annotated[int | None, Option("N", "The same seed gives the same result.", integer(0))]


class ModelKeywords(_General, total=False):
    """What to learn, and what to keep."""

    measure: Annotated[
        str | None, Option("NAME", "One of `suchlike measures`, or a formula in a, b, c, d, n.")
    ]
    column: Annotated[
        str | None, Option("COL", "The catalogue column that a lin_ measure compares.", text)
    ]
    thorough: Annotated[
        bool | None, Option("", "Search wider for shelves and recommendations. Slower.", switch)
    ]
    learner: Annotated[
        str | None, Option("NAME", "Of the blend: SimListMKL, OnlineSimListMKL, OASIS, ...", text)
    ]
    image_folder: Annotated[
        str | PathLike[str] | None,
        Option("FOLDER", "Where images may be read; by default, beside the catalogue.", _folder),
    ]
    shelves_only: Annotated[
        bool | None, Option("", "Keep no user ids or histories in the model.", switch)
    ]
    rules: Annotated[
        Mapping[str, Any] | None, Option("", "Rules for the model to record.", table(), flag=None)
    ]


class _Sources(QueryKeywords, LayoutKeywords):
    """How to read the events, the catalogue and the labels."""


class FitKeywords(ModelKeywords, MeasureKeywords, EventKeywords, SignalKeywords, _Sources):
    """The options of `fit` and `evaluate`. None stands for an option that is not given."""


class CompareKeywords(_General, MeasureKeywords, EventKeywords, _Sources):
    """The options of `compare`."""


class UpdateKeywords(_Config, _Weights, _Sources):
    """The options of `update`."""


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The values of `FitKeywords`, checked, and in forms that JSON can hold.

    A setting of the measure that is None is tuned or, beside a named measure, not used.
    """

    k: int = DEFAULT_K
    seed: int = 0
    measure: str | None = None
    column: str | None = None
    thorough: bool = False
    learner: str | None = None
    image_folder: str | None = None
    shelves_only: bool = False
    rules: dict[str, Any] = field(default_factory=dict)

    params: Mapping[str, float] | None = None
    binary: bool | None = None
    normalize: str | None = None
    shrink: float | None = None
    min_overlap: int | None = None
    mutual: bool | None = None

    weights: Mapping[str, float] | None = None
    half_life: float | None = None
    visit_gap: float | None = None
    max_history: int | None = None

    kinds: Mapping[str, str] | None = None
    fetch_images: bool = False
    text_model: str | None = None
    image_model: str | None = None

    layout: dict[str, Any] = field(default_factory=dict)  # the `LayoutKeywords` that were given

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        """From values by their options' names. Any other key, as of a later release, is ignored."""
        known = declared(FitKeywords).keys() - {"config", *declared(QueryKeywords)}
        given = {name: table[name] for name in table if name in known and table[name] is not None}
        layout = {name: given.pop(name) for name in declared(LayoutKeywords) if name in given}
        return cls(**given, layout=layout)

    def as_table(self) -> dict[str, Any]:
        """What `from_table` reads back as the same options."""
        values = {name: vars(self).get(name) for name in declared(FitKeywords)}
        return {name: value for name, value in values.items() if value is not None} | self.layout

    def given(self, group: type) -> dict[str, Any]:
        """The options of a group of keywords that differ from their defaults."""
        table = self.as_table()
        return {
            name: table[name]
            for name in declared(group)
            if name in table and table[name] != getattr(FitOptions, name, {})
        }

    def __post_init__(self) -> None:
        for name, option in declared(FitKeywords).items():
            if (value := vars(self).get(name)) is not None:
                vars(self)[name] = option.parse(name, value)
        self._check_measure()
        checked = self.similarity()
        vars(self).update(
            {name: getattr(checked, name) for name in self.fixed},
            params=checked.params if self.params else None,
            binary=checked.binary or None,
        )
        if self.weighs_events and (self.binary or (self.names_measure and checked.counts_presence)):
            raise InputError(
                f"{'--binary' if self.binary else self.measure} counts every event as 1, so "
                "--weight and --half-life would do nothing. Use a measure such as cosine or bm25."
            )

    def _check_measure(self) -> None:
        from suchlike.measures.registry import OF_VALUES

        if self.params and not self.names_measure:
            raise InputError("--param sets a parameter of a measure. Name one with --measure.")
        needs_column = isinstance(self.measure, str) and self.measure in OF_VALUES
        if needs_column != (self.column is not None):
            raise InputError(
                f"--column goes with a measure of single values ({', '.join(OF_VALUES)}), and "
                "names the column of the catalogue that it compares."
            )

    @property
    def names_measure(self) -> bool:
        """Whether the user chose the measure on events."""
        return self.measure is not None and self.column is None

    @property
    def weighs_events(self) -> bool:
        return self.weights is not None or self.half_life is not None

    @property
    def events(self) -> EventOptions:
        return EventOptions(**self.given(EventKeywords), values_as_given=self.names_measure)

    @property
    def fixed(self) -> dict[str, Any]:
        """The settings that hold whatever the measure."""
        given = self.given(MeasureKeywords)
        given.pop("params", None)
        return {"binary": False} | given if self.weighs_events else given

    def similarity(self) -> "MeasureConfig":
        from suchlike.measures import MeasureConfig

        name = self.measure if self.measure is not None and self.names_measure else "cosine"
        return MeasureConfig(name, self.params or {}, **self.fixed)


def check_names(given: Mapping[str, Any], keywords: type) -> None:
    """Refuse a name that is not among these keywords."""
    known = declared(keywords)
    for name in given.keys() - known:
        is_rule = name in declared(RuleKeywords) and "rules" in known
        hint = " Give it in rules={...}." if is_rule else suggestion(name, known)
        raise InputError(f"There is no setting named {name!r}.{hint}")
