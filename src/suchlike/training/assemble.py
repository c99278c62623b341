"""Puts the results of a fit together as a model, on one machine or on Spark's driver."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from suchlike.data.dataset import Dataset
from suchlike.evaluation.validation import ValidationResult
from suchlike.measures import KNNConfig
from suchlike.model import Model
from suchlike.model.format import (
    BLEND,
    NEXT_ITEMS,
    USER_RANKER,
    Counts,
    Metadata,
    StoredMeasure,
    Tables,
    pack_model,
)
from suchlike.model.options import FitOptions
from suchlike.recommenders.uses import Use
from suchlike.training.finish_shelves import finish_shelves
from suchlike.training.tuning.choice import TuningResult

_SIGNALS_NAMED = 4


class LogSize(NamedTuple):
    """On Spark the dataset has no rows, so these are counted apart."""

    events: int
    users: int
    has_baskets: bool


def assemble(
    dataset: Dataset,
    log: LogSize,
    options: FitOptions,
    tuning: TuningResult,
    tables: Tables,
    validation: Mapping[str, ValidationResult],
    *,
    is_update: bool = False,
    is_part: bool = False,
) -> Model:
    """`is_part` if it has only some items' shelves, which cannot tell what is a hub."""
    finish_shelves(dataset, tables, is_default=options.measure is None and not is_part)
    measures = {
        "shelves": StoredMeasure.of(KNNConfig(tuning.shelves), by_basket=log.has_baskets),
        "recommendations": StoredMeasure.of(tuning.recommendations, by_basket=not log.users),
        "baskets": StoredMeasure.of(tuning.baskets, by_basket=not log.users),
        "similar_users": StoredMeasure.of(
            KNNConfig(tuning.similar_users, by="users"), by_basket=False
        ),
    }
    for purpose, description in _descriptions(log, options, tables, validation).items():
        measures[purpose] = replace(measures[purpose], description=description)
    if (variants := dataset.catalog and dataset.catalog.variant_of) and not options.rules.get(
        "collapse"
    ):
        options = replace(options, rules=options.rules | {"collapse": [variants]})
    metadata = Metadata(
        counts=Counts(
            events=log.events,
            users=log.users,
            items=len(dataset.items),
            items_with_events=len(dataset.events.items),
            items_with_shelves=int(np.count_nonzero(tables.shelves.sizes())),
            items_in_catalog=len(dataset.catalog or ()),
            labels=len(dataset.labels or ()),
        ),
        values=dataset.events.kind,
        k=options.k,
        options=options.as_table(),
        removed=dataset.removed,
        measures=measures,
        leaderboards=tuning.leaderboards,
        validation=validation,
        is_update=is_update,
    )
    model = Model(pack_model(metadata, dataset, tables))
    model.compile_rules({})  # a rule that names no column fails now, not at the first query
    return model


def _descriptions(
    log: LogSize, options: FitOptions, tables: Tables, validation: Mapping[str, ValidationResult]
) -> dict[str, str]:
    """Of each purpose that more than its measure serves."""
    found = {}
    if options.column is not None:
        found["shelves"] = f"{options.measure} on {options.column}"
    if BLEND in validation:
        signals = [*validation[BLEND].shares]
        more = f" and {len(signals) - _SIGNALS_NAMED} more" * (len(signals) > _SIGNALS_NAMED)
        found["shelves"] = f"a blend of {', '.join(signals[:_SIGNALS_NAMED])}{more}"
    if not log.events:
        found |= {
            "recommendations": "the shelves of the items in a basket",
            "similar_users": "none",
        }
    if USER_RANKER in tables.sections:
        found["recommendations"] = "a learned second stage"
    if NEXT_ITEMS in tables.sections and (
        winner := tables.sections[NEXT_ITEMS][0]["winners"].get(Use.NEW)
    ):
        found["recommendations"] = winner
    return found
