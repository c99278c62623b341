"""A model as a caller sees it who may know only some of the catalogue's columns."""

from collections.abc import Container, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from suchlike.core.storage.ids import Id
from suchlike.model import Match, Model, reasons, shelves
from suchlike.model.match import Reason
from suchlike.model.rules.compiled import CompiledRules, RankedList


class RestrictedModel(Model):
    """Rules and records refuse other columns as if they did not exist, and reasons omit them."""

    def __init__(self, model: Model, columns: Container[str]) -> None:
        vars(self).update(vars(model))
        self._columns = columns

    def plan(self, rules: Mapping[str, Any]) -> CompiledRules:
        return self._planner.plan(rules, self._columns)

    def similar(
        self, item: Id | Mapping[str, Any], n: int = 10, *, explain: bool = False, **rules: Any
    ) -> list[Match]:
        if isinstance(item, str) or not isinstance(item, Mapping):
            return super().similar(item, n, explain=explain, **rules)
        plan = self.plan(rules)
        listed = shelves.for_record(self.contents, dict(item), n, plan, self._columns)
        return self._noted(listed, reasons.for_record(listed, plan) if explain else None)

    def info(self) -> dict[str, Any]:
        info = super().info()
        if any(name in info["shelves"] for name in self._private):
            info["shelves"] = "a blend" if self.contents.has_blend else "a measure on one column"
        return info

    def _noted(
        self, listed: RankedList, why: list[Reason] | None, fallback: bool = False
    ) -> list[Match]:
        return super()._noted(listed, why and list(map(self._redacted, why)), fallback)

    def _redacted(self, reason: Reason) -> Reason:
        if not (private := self._private.intersection(reason.shares)):
            return reason
        starts = tuple(f"{word} {name}" for name in private for word in ("same", "similar"))
        # A value may itself hold "; ", so nothing after a private statement is kept.
        parts = takewhile(lambda part: not part.startswith(starts), reason.text.split("; "))
        shares = {name: share for name, share in reason.shares.items() if name not in private}
        total = sum(shares.values())  # or the remainder would be the private columns' share
        return replace(
            reason,
            text="; ".join(parts) or "similar overall",
            shares={name: round(share / total, 3) for name, share in shares.items()},
        )

    @cached_property
    def _private(self) -> set[str]:
        """The names of private columns, and of the signals that read one."""
        catalog = self.catalog()
        columns = [] if catalog is None else catalog.table.columns
        private = {name for name in columns if name not in self._columns}
        signals = self.contents.facts.get("columns", {}).get("signals", ())
        return private | {each["name"] for each in signals if private.intersection(each["columns"])}
