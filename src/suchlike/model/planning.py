"""Turns the rules of a model and of a query into one plan."""

from collections.abc import Mapping
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from suchlike.errors import InputError
from suchlike.model.contents import Contents
from suchlike.rules import Plan, Rules
from suchlike.rules.config import read_config

if TYPE_CHECKING:
    from suchlike.rules.facets import Facet

_MICROSECONDS_A_DAY = 86_400_000_000


class Planner:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self.recorded = Rules.of(contents.facts["rules"])
        self.has_rules = self.recorded != Rules()
        self._plan = lru_cache(32)(self._compile)
        self._listed = lru_cache(8)(self._read_list)

    def plan(self, given: Mapping[str, Any]) -> Plan:
        """`given` holds rules by name, and may name a TOML file of more under "config"."""
        layers = self._layers(given)
        # A file that has changed gives a new key, so stock takes effect at the next query.
        return self._plan(layers, tuple(map(_version, _files(layers))))

    def files(self, given: Mapping[str, Any]) -> list[str]:
        """Those that the rules read."""
        return _files(self._layers(given))

    def _layers(self, given: Mapping[str, Any]) -> tuple[Rules, ...]:
        given = dict(given)
        config: str | PathLike[str] | None = given.pop("config", None)
        layers = [self.recorded, Rules.of(given)]
        if config is not None:
            version = _version(str(config)) if Path(config).is_file() else None
            layers.append(_rules_in(str(config), version))
        return tuple(layers)

    def _compile(self, layers: tuple[Rules, ...], _versions: object) -> Plan:
        contents = self._contents
        size, masks = contents.size, []
        boosts: NDArray[np.float32] | None = None
        parts: dict[str, Any] = {name: [] for name in ("excluded", "pins")}
        parts |= dict.fromkeys(["same", "different", "variants", "caps"], ())
        pins_of: dict[int, list[int]] = {}
        for rules in layers:
            # A fit on part of the events may lack an item that the recorded rules name.
            numbers = partial(self._numbers, lenient=rules is self.recorded)
            if rules.allow is not None:
                masks.append(np.isin(np.arange(size), numbers(rules.allow)))
            masks += [self._listed(file, _version(file), True) for file in rules.allow_file]
            masks += [~self._listed(file, _version(file), False) for file in rules.exclude_file]
            if rules.sold_within is not None:
                masks.append(self._sold_within(rules.sold_within))
            if rules.only:
                masks.append(contents.facets.where(rules.only))
            for target, factor in rules.boost:
                boosts = np.ones(size, np.float32) if boosts is None else boosts
                is_condition = contents.items.find(target) is None and set(target) & set("=<>")
                chosen = contents.facets.where((target,)) if is_condition else numbers((target,))
                boosts[chosen] = (boosts[chosen] * np.float64(factor)).clip(1e-30, 1e30)
            for item, pins in rules.pins:
                pins_of |= {number: numbers(pins) for number in numbers((item,))}
            variants = self._facets(rules.collapse)
            parts["excluded"] += numbers(rules.exclude)
            parts["pins"] += numbers(rules.pin)
            parts["same"] += self._facets(rules.same)
            parts["different"] += self._facets(rules.different)
            parts["variants"] += variants
            parts["caps"] += tuple(
                (contents.facets[column], most) for column, most in rules.at_most
            )
            parts["caps"] += tuple((facet, 1) for facet in variants)
        if both := set(parts["same"]) & {*parts["different"], *parts["variants"]}:
            raise InputError(f"No result can have the same {both.pop().name} and a different one.")
        return Plan(
            size=size,
            allowed=np.all(masks, axis=0) if masks else None,
            boosts=boosts,
            pins_of=pins_of,
            bought_again=any(rules.bought_again for rules in layers),
            **parts,
        )

    def _numbers(self, ids: tuple[str, ...], lenient: bool) -> list[int]:
        items = self._contents.items
        return [n for n in map(items.find, ids) if n is not None] if lenient else items.numbers(ids)

    def _facets(self, columns: tuple[str, ...]) -> tuple["Facet", ...]:
        return tuple(self._contents.facets[column] for column in columns)

    def _sold_within(self, days: float) -> NDArray[np.bool_]:
        if "last_sold" not in self._contents.arrays:
            raise InputError("sold_within needs times, and this model's events have none.")
        last = self._contents.arrays["last_sold"][:]
        return np.asarray(last >= float(last.max()) - days * _MICROSECONDS_A_DAY)

    def _read_list(self, file: str, _version: object, allows: bool) -> NDArray[np.bool_]:
        from suchlike.rules.id_lists import listed_in

        return listed_in(Path(file), self._contents.items.texts.to_series(), allows=allows)


@lru_cache(8)
def _rules_in(file: str, _version: object) -> Rules:
    return read_config(Path(file))[1]


def _files(layers: tuple[Rules, ...]) -> list[str]:
    return [file for rules in layers for file in rules.allow_file + rules.exclude_file]


def _version(file: str) -> tuple[int, int, int]:
    try:
        status = Path(file).stat()
    except OSError as error:
        raise InputError(
            f"The rules need {file}, which cannot be read: {error.strerror}."
        ) from error
    return status.st_mtime_ns, status.st_size, status.st_ino
