"""The learned parts of a fit: the blend for shelves, and the second stage for users."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.data.dataset import UNKNOWN, Dataset, labels_frame, positions
from suchlike.data.interactions import Interactions
from suchlike.model import Model
from suchlike.model.assembly import Results, Settings
from suchlike.model.evidence import evidence_of, log_of
from suchlike.training.tuning.choice import TuningResult

if TYPE_CHECKING:
    from suchlike.blending import Earlier
    from suchlike.content import CatalogSignals

_OF_COLUMNS = "kinds", "fetch_images", "text_model", "image_model"


def check(inputs: Dataset, settings: Settings) -> None:
    """Refuse, before any long work, a setting that could have no effect."""
    request = settings.request
    for name in _OF_COLUMNS:
        if getattr(request, name) and (inputs.catalog is None or request.measure is not None):
            raise InputError(
                f"{name} is for learning from a --catalog, which needs one and no --measure."
            )
    if request.names_measure and not len(inputs.events):
        raise InputError(f"{request.measure} compares items by their events, and none are given.")
    if request.thorough and (inputs.events.users.is_empty() or settings.shelves_only):
        raise InputError(
            "--thorough learns from users' histories: it needs some, and no --shelves-only."
        )
    if request.learner is not None:
        from suchlike.ranking import learner_named

        learner_named(request.learner)


def learn(
    inputs: Dataset,
    matrices: Interactions,
    settings: Settings,
    choice: TuningResult,
    results: Results,
    threads: int,
    earlier: Model | None,
) -> None:
    """Adds to the results what the inputs allow."""
    request, columns = settings.request, None
    # With events alone there are only factor vectors to add, which gain too little for their time.
    has_more = inputs.catalog is not None or inputs.labels is not None or request.thorough
    if request.measure is None and has_more:
        from suchlike.blending import fit_blend

        columns = _columns(inputs, settings, threads, earlier)
        evidence = evidence_of(inputs, matrices, choice.shelves, columns)
        options: dict[str, Any] = {"k": request.k, "learner": request.learner, "seed": request.seed}
        blend = fit_blend(
            evidence, threads=threads, earlier=_earlier_blend(inputs, earlier), **options
        )
        if blend is not None:
            results.shelves = blend.shelves
            results.sections["blend"], results.verdicts["blend"] = blend.pack(), blend.facts
        elif not len(inputs.events):
            raise InputError(
                "No column of the catalogue can tell items apart. Add some, or events."
            )
    if columns:
        results.sections["columns"] = columns.pack()
    if request.thorough:
        from suchlike.personal.fit import fit_stage

        log = log_of(inputs, matrices, choice.recommendations, columns)
        if earlier is None:
            stage, verdict = fit_stage(
                log, learner=request.learner, seed=request.seed, threads=threads
            )
        else:
            was, verdict = earlier.contents, earlier.contents.facts["verdicts"]["stage"]
            stage = was.scorers.stage.refitted(log, threads) if "stage" in was.facts else None
        results.verdicts["stage"] = verdict
        if stage is not None:
            results.sections["stage"] = stage.pack()


def _columns(
    inputs: Dataset, settings: Settings, threads: int, earlier: Model | None
) -> "CatalogSignals | None":
    if inputs.catalog is None:
        return None
    if earlier is not None and earlier.contents.catalog is inputs.catalog:
        return earlier.contents.scorers.columns
    from suchlike.content import fit_signals

    options = {
        name: getattr(settings.request, name) for name in (*_OF_COLUMNS, "image_folder", "seed")
    }
    columns = fit_signals(inputs.catalog, threads=threads, **options)
    progress.note("\n".join(columns.notes))
    return columns


def _earlier_blend(inputs: Dataset, earlier: Model | None) -> "Earlier | None":
    from suchlike.blending import Earlier

    if earlier is None or "blend" not in earlier.contents.facts:
        return None
    was, changed = earlier.contents, pl.Series(dtype=pl.String)
    if inputs.labels is not None and was.inputs.labels is not None:
        now, before = labels_frame(inputs.labels), labels_frame(was.inputs.labels)
        same = [name for name in now.columns if name in before.columns]
        changed = now.join(before, on=same, how="anti", nulls_equal=True)["item"]
    items = np.unique(positions(changed, inputs.items["item"]))
    return Earlier(was.scorers.blend, was.facts["verdicts"]["blend"], items[items != UNKNOWN])
