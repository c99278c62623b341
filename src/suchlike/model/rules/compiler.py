"""Turns the rules of a model and of a query into one plan."""

from collections.abc import Callable, Container, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from suchlike.core.errors import InputError
from suchlike.core.nonblocking import may_block
from suchlike.core.storage.versions import version
from suchlike.data import DAY
from suchlike.model.config import read_config
from suchlike.model.contents import Contents
from suchlike.model.rules import CompiledRules, Rules
from suchlike.model.rules.compiled import Mask, all_of, multiplied

if TYPE_CHECKING:
    from suchlike.model.rules.facets import Facets


class _Layer:
    """The rules from one source. Each has its own plan, so a query's do not redo the model's."""

    def __init__(self, rules: Rules, compile: Callable[[Rules], CompiledRules]) -> None:
        self.files = rules.allow_file + rules.exclude_file
        self._plan = lru_cache(1)(lambda _versions: compile(rules))

    def plan(self) -> CompiledRules:
        # A file that has changed gives a new key, so stock takes effect at the next query.
        return self._plan(tuple(map(version, self.files)))


class RuleCompiler:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        recorded = Rules.of(contents.facts["rules"])
        self.has_rules = recorded != Rules()
        # A fit on part of the events may lack an item that the recorded rules name.
        self._recorded = [_Layer(recorded, partial(self._compile, lenient=True))] * self.has_rules
        self._given: Callable[..., _Layer] = lru_cache(32)(
            lambda rules, columns: _Layer(rules, partial(self._compile, columns=columns))
        )
        self._configured = lru_cache(8)(self._read_config)
        self._listed = lru_cache(8)(self._read_list)
        self._together = lru_cache(32)(CompiledRules(size=contents.size).under)

    def plan(
        self, given: Mapping[str, Any], columns: Container[str] | None = None
    ) -> CompiledRules:
        """`given` holds rules by name, and may name a TOML file of more under "config".

        `columns`, which must be hashable, are the only ones that `given`'s own rules may read.
        The model's rules and the file's still read any.
        """
        # `exclude` changes with each request, while the other rules repeat and are remembered.
        rest = dict(given)
        excluded = rest.pop("exclude", None)
        plan = self._together(*[layer.plan() for layer in self._layers(rest, columns)])
        return plan if excluded is None else plan.without(self._contents.items.numbers(excluded))

    def files(self, given: Mapping[str, Any]) -> list[str]:
        """Those that the rules read."""
        return [file for layer in self._layers(given) for file in layer.files]

    def _layers(
        self, given: Mapping[str, Any], columns: Container[str] | None = None
    ) -> list[_Layer]:
        layers, given = [*self._recorded], dict(given)
        config = given.pop("config", None)
        if given:
            layers.append(self._given(Rules.of(given), columns))
        if config is not None:
            layers.append(self._configured(str(config), version(str(config))))
        return layers

    def _compile(
        self, rules: Rules, lenient: bool = False, columns: Container[str] | None = None
    ) -> CompiledRules:
        def facets() -> "Facets":  # only on need, as it loads the catalogue
            return contents.facets if columns is None else contents.facets.restricted_to(columns)

        may_block()
        contents, numbers = self._contents, partial(self._numbers, lenient=lenient)
        masks = [self._listed(file, version(file), True) for file in rules.allow_file]
        masks += [~self._listed(file, version(file), False) for file in rules.exclude_file]
        if rules.allow is not None:
            masks.append(np.zeros(contents.size, np.bool_))
            masks[-1][numbers(rules.allow)] = True
        if rules.sold_within is not None:
            masks.append(self._sold_within(rules.sold_within))
        if rules.only:
            masks.append(facets().where(rules.only))
        boosts = np.ones(contents.size * bool(rules.boost), np.float32)
        for target, factor in rules.boost:
            is_condition = contents.items.find(target) is None and set(target) & set("=<>")
            chosen = facets().where((target,)) if is_condition else numbers((target,))
            boosts[chosen] = multiplied(boosts[chosen], factor)
        caps = (*rules.at_most, *((column, 1) for column in rules.collapse))
        return CompiledRules(
            size=contents.size,
            excluded=frozenset(numbers(rules.exclude)),
            pins=numbers(rules.pin),
            bought_again=rules.bought_again,
            allowed=all_of(masks),
            boosts=boosts if rules.boost else None,
            pins_of={item: numbers(pins) for id, pins in rules.pins for item in numbers((id,))},
            same=tuple(facets()[column] for column in rules.same),
            different=tuple(facets()[column] for column in rules.different),
            variants=tuple(facets()[column] for column in rules.collapse),
            caps=tuple((facets()[column], most) for column, most in caps),
        )

    def _numbers(self, ids: tuple[str, ...], lenient: bool) -> list[int]:
        items = self._contents.items
        return [n for n in map(items.find, ids) if n is not None] if lenient else items.numbers(ids)

    def _sold_within(self, days: float) -> Mask:
        if "last_sold" not in self._contents.arrays:
            raise InputError("sold_within needs times, and this model's events have none.")
        last = self._contents.arrays["last_sold"][:]
        return np.asarray(last >= float(last.max()) - days * DAY)

    def _read_list(self, file: str, _version: object, allows: bool) -> Mask:
        from suchlike.model.rules.id_lists import listed_in

        try:
            return listed_in(Path(file), self._contents.items.texts.to_series(), allows=allows)
        except OSError as error:
            raise InputError(
                f"The rules need {file}, which cannot be read: {error.strerror}."
            ) from error

    def _read_config(self, file: str, _version: object) -> _Layer:
        may_block()
        return _Layer(read_config(Path(file))[1], self._compile)
