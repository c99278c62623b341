"""Compiles the rules of a model and of a query for that model's items."""

from collections.abc import Callable, Container, Iterable, Mapping
from functools import cached_property, lru_cache, partial
from pathlib import Path
from time import time
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.core.nonblocking import may_block
from suchlike.core.storage import Texts
from suchlike.core.storage.ids import Ids, as_texts
from suchlike.core.storage.versions import version
from suchlike.data import DAY
from suchlike.data.titles import Titles
from suchlike.model.config import read_config
from suchlike.model.rules.compiled import CompiledRules, Mask, all_of, multiplied
from suchlike.model.rules.products import Products
from suchlike.model.rules.rules import Rules
from suchlike.model.rules.schedule import Period

if TYPE_CHECKING:
    from suchlike.data import Catalog
    from suchlike.data.facets import Facets

_Find = Callable[[str], int | None]  # an item's number, or None for an id to pass over


class Inventory(Protocol):
    """What rules need to know of a model."""

    @property
    def size(self) -> int: ...

    @property
    def items(self) -> Ids: ...

    @property
    def titles(self) -> Texts | None: ...

    @property
    def catalog(self) -> "Catalog | None": ...

    @property
    def facets(self) -> "Facets": ...

    @property
    def last_sold(self) -> NDArray[np.int64] | None: ...


class _Layer:
    """The rules from one source, compiled apart so that a query's do not redo the model's."""

    def __init__(
        self, rules: Rules, compile: Callable[[Rules], CompiledRules], period: Period | None
    ) -> None:
        self.files = rules.allow_file + rules.exclude_file
        self.period = period
        self._compiled = lru_cache(1)(lambda _versions: compile(rules))

    def compiled(self) -> CompiledRules:
        # A file that has changed gives a new key, so stock takes effect at the next query.
        return self._compiled(tuple(map(version, self.files)))


class RuleCompiler:
    """An id that the model lacks is passed over, since a shop's items are newer than its fit.

    One that only misspells a known id, as 44 does 0044, is an error.
    """

    def __init__(
        self, inventory: Inventory, recorded: Mapping[str, Any], products: Products | None = None
    ) -> None:
        self._inventory = inventory
        rules = Rules.of(recorded)
        self.has_rules = rules != Rules()
        # A fit on part of the events may lack an item that the recorded rules name.
        self._recorded = self._layered(rules, recorded=True) if self.has_rules else []
        self._given: Callable[..., list[_Layer]] = lru_cache(32)(self._layered)
        self._configured = lru_cache(8)(self._read_config)
        self._limited = lru_cache(8)(self._limit_look_alikes)
        self._listed = lru_cache(8)(self._read_list)
        self._together = lru_cache(32)(
            CompiledRules(size=inventory.size, products=products).combined_with
        )

    def plan(
        self,
        given: Mapping[str, Any],
        columns: Container[str] | None = None,
        look_alikes: int | None = None,
    ) -> CompiledRules:
        """`given` holds rules by name, and may name a TOML file of more under "config".

        `columns`, which must be hashable, are the only ones that `given`'s own rules may read.
        The model's rules and the file's still read any. `look_alikes` holds unless a rule sets it.
        """
        if not given and not self.has_rules and look_alikes is None:
            return self._together()
        # `exclude` changes with each request, while the other rules repeat and are remembered.
        rest = dict(given)
        excluded = rest.pop("exclude", None)
        compiled = self._together(
            *([] if look_alikes is None else [self._limited(look_alikes)]),
            *[
                layer.compiled()
                for layer in self._layers(rest, columns)
                if layer.period is None or layer.period.holds(time())
            ],
        )
        if excluded is None:
            return compiled
        unknown: list[str] = []
        numbers = _numbers(as_texts(excluded), self._find_unless_new, unknown)
        return compiled.without(numbers, unknown)

    def check(self, table: Mapping[str, Any]) -> None:
        """Refuse any fault in rules that a model is to record, an unknown id included."""
        rules = Rules.of(table)
        to_come = [later for period, later in rules.scheduled if not period.is_over(time())]
        for each in rules, *to_come:
            self._inventory.items.numbers(self._compile(each).unknown)

    def files(self, given: Mapping[str, Any]) -> list[str]:
        """Those that the rules read."""
        return [file for layer in self._layers(given) for file in layer.files]

    def _layers(
        self, given: Mapping[str, Any], columns: Container[str] | None = None
    ) -> list[_Layer]:
        layers, given = [*self._recorded], dict(given)
        config = given.pop("config", None)
        if given:
            layers += self._given(Rules.of(given), columns=columns)
        if config is not None:
            layers += self._configured(str(config), version(str(config)))
        return layers

    def _layered(self, rules: Rules, **options: Any) -> list[_Layer]:
        compile = partial(self._compile, **options)
        scheduled = [_Layer(each, compile, period) for period, each in rules.scheduled]
        return [_Layer(rules, compile, None), *scheduled]

    def _compile(
        self, rules: Rules, recorded: bool = False, columns: Container[str] | None = None
    ) -> CompiledRules:
        may_block()
        size, items, unknown = self._inventory.size, self._inventory.items, list[str]()
        find = items.find if recorded else self._find_unless_new
        numbers = partial(_numbers, find=find, unknown=[] if recorded else unknown)

        def facets() -> "Facets":  # only on need, as it loads the catalogue
            every = self._inventory.facets
            return every if columns is None else every.restricted_to(columns)

        def meeting(texts: Iterable[str]) -> Mask:
            from suchlike.data.conditions import Condition, meeting

            return meeting(map(Condition.parse, texts), facets().__getitem__)

        masks = [self._listed(file, version(file), True) for file in rules.allow_file]
        masks += [~self._listed(file, version(file), False) for file in rules.exclude_file]
        if rules.allow is not None:
            masks.append(np.zeros(size, np.bool_))
            masks[-1][numbers(rules.allow)] = True
        if rules.sold_within is not None:
            masks.append(self._sold_within(rules.sold_within))
        if rules.only:
            masks.append(meeting(rules.only))
        boosts = np.ones(size * bool(rules.boost), np.float32)
        for target, factor in rules.boost:
            is_condition = items.find(target) is None and set(target) & set("=<>~")
            chosen = meeting([target]) if is_condition else numbers([target])
            boosts[chosen] = multiplied(boosts[chosen], factor)
        # A product's name is one value, though it may have commas as tags do.
        variants = tuple(facets().read_as(column, "category") for column in rules.collapse)
        caps = [(facets()[column], most) for column, most in rules.at_most]
        reads_titles = rules.diversity or rules.look_alikes is not None
        if rules.diversity and self._titles is None:
            raise InputError(
                "diversity needs titles. Fit the model with a --catalog that has them."
            )
        return CompiledRules(
            size=size,
            titles=self._titles if reads_titles else None,
            diversity=rules.diversity,
            look_alikes=rules.look_alikes,
            non_products=rules.non_products,
            excluded=frozenset(numbers(rules.exclude)),
            pins=numbers(rules.pin),
            bought_again=rules.bought_again,
            allowed=all_of(masks),
            boosts=boosts if rules.boost else None,
            pins_of={item: numbers(pins) for id, pins in rules.pins for item in numbers([id])},
            same=tuple(facets()[column] for column in rules.same),
            different=tuple(facets()[column] for column in rules.different),
            variants=variants,
            caps=(*caps, *((facet, 1) for facet in variants)),
            unknown=tuple(unknown),
        )

    def _limit_look_alikes(self, most: int) -> CompiledRules:
        return CompiledRules(size=self._inventory.size, titles=self._titles, look_alikes=most)

    @cached_property
    def _titles(self) -> Titles | None:
        return None if self._inventory.titles is None else Titles(self._inventory.titles)

    def _find_unless_new(self, id: str) -> int | None:
        items = self._inventory.items
        if (number := items.find(id)) is not None:
            return number
        may_block()  # the search for a misspelling takes longer than a stored shelf
        return items.number_unless_new(id)

    def _sold_within(self, days: float) -> Mask:
        if (last := self._inventory.last_sold) is None:
            raise InputError("sold_within needs times, and this model's events have none.")
        return np.asarray(last >= float(last.max()) - days * DAY)

    def _read_list(self, file: str, _version: object, allows: bool) -> Mask:
        from suchlike.model.rules.id_lists import listed_in

        may_block()
        items, catalog = self._inventory.items.texts.to_series(), self._inventory.catalog
        try:
            return listed_in(Path(file), items, allows=allows, catalog=catalog)
        except OSError as error:
            raise InputError(
                f"The rules need {file}, which cannot be read: {error.strerror}."
            ) from error

    def _read_config(self, file: str, _version: object) -> list[_Layer]:
        may_block()
        return self._layered(read_config(Path(file))[1])


def _numbers(ids: Iterable[str], find: _Find, unknown: list[str]) -> list[int]:
    """The numbers of the known ids. The others are added to `unknown`."""
    numbers = []
    for id in ids:
        if (number := find(id)) is None:
            unknown.append(id)
        else:
            numbers.append(number)
    return numbers
