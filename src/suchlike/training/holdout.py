"""Splits a fit's dataset into a part to fit on and a part to test on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.errors import InputError, suggestion, whole_number
from suchlike.data import DAY, Events, Labels
from suchlike.data.dataset import Dataset, events_frame, labels_frame, some_events
from suchlike.data.matrices.interactions import Interactions
from suchlike.data.matrices.sequences import Clock, Sequences
from suchlike.data.sinks.files import write_file
from suchlike.evaluation import splits
from suchlike.model.options import FitOptions
from suchlike.training.next_items.holdouts import MAX_EVENTS, Scheme, scheme_for

Kind = Literal["time", "months", "visits", "last", "user", "folds", "labels"]
_MONTH = 30 * DAY


@dataclass(frozen=True)
class Split:
    kind: Kind
    share: float = 0.2
    folds: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind not in (kinds := get_args(Kind)):
            raise InputError(
                f"No split is named {self.kind!r}.{suggestion(str(self.kind), kinds)} "
                f"Use one of: {', '.join(kinds)}."
            )
        if not (isinstance(self.share, float) and 0 < self.share < 1):
            raise InputError(f"--share must lie between 0 and 1, like 0.2, not {self.share!r}.")
        if whole_number(self.folds, name="--folds", least=2) > 100:
            raise InputError("--folds can be at most 100: each takes a whole fit.")

    def __str__(self) -> str:
        return {
            "time": f"the latest {self.share:.0%} of the events",
            "months": f"each of the last {self.folds} months in turn",
            "visits": f"the next item of each visit in the latest {self.share:.0%} of the events",
            "last": "each user's last event",
            "user": f"a random {self.share:.0%} of each user's items",
            "folds": f"{self.folds} folds of each user's items",
            "labels": f"the labels of a random {self.share:.0%} of the labelled items",
        }[self.kind]

    def of(self, dataset: Dataset) -> Iterator[tuple[Dataset, Events | Labels]]:
        if self.kind == "labels":
            yield self._of_labels(dataset)
            return
        events = dataset.events
        if events.users.is_empty() and self.kind != "visits":
            raise InputError(
                "Recommendations are tested on users, and there are none. Give --labels."
            )
        for known, held in self._masks(events):
            if not known.any() or not held.any():
                raise InputError(f"Holding out {self} leaves one side empty. Try another --split.")
            yield replace(dataset, events=some_events(events, known)), some_events(events, held)

    def _masks(self, events: Events) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        """Of the events to fit on, and those to test on."""
        if self.kind == "months" and events.time is not None:
            months = (events.time.max() - events.time) // _MONTH
            yield from ((months > back, months == back) for back in reversed(range(self.folds)))
        else:
            yield from ((~held, held) for held in self._held_out(events))

    def _held_out(self, events: Events) -> list[NDArray[np.bool_]]:
        if self.kind == "user":
            return [splits.per_user(events.user, events.item, self.share, self.seed)]
        if self.kind == "folds":
            fold = splits.folds(events.user, events.item, self.folds, self.seed)
            return [fold == number for number in range(self.folds)]
        if events.time is None:
            raise InputError(
                f"--split {self.kind} needs times, and these events have none. "
                "Name the column with --time, or use --split user."
            )
        if self.kind in ("time", "visits"):
            return [splits.by_time(events.time, self.share)]
        return [splits.last_event(events.user, events.time)]

    def _of_labels(self, dataset: Dataset) -> tuple[Dataset, Labels]:
        if dataset.labels is None:
            raise InputError("--split labels needs labels. Name them with --labels.")
        frame = labels_frame(dataset.labels)
        queries = frame["item"].unique().sort()
        chosen = np.random.default_rng(self.seed).permutation(len(queries))
        held = frame["item"].is_in(
            queries.gather(chosen[: round(self.share * len(queries))]).implode()
        )
        if held.all() or not held.any():
            raise InputError(f"Holding out {self} leaves one side empty. Give more labels.")
        parts: list[dict[str, Any]] = [frame.filter(part).to_dict() for part in (~held, held)]
        return replace(dataset, labels=Labels(**parts[0])), Labels(**parts[1])


def usual_split(dataset: Dataset, options: FitOptions, threads: int) -> Kind:
    """The one that matches how a model of these events will be used."""
    if not len(dataset.events):
        return "labels"
    if dataset.events.time is None:
        return "user"
    interactions = Interactions(dataset.events, options.events, threads)
    sequences = Sequences.of(interactions, len(dataset.events.items), MAX_EVENTS)
    if sequences.clock is Clock.NONE:
        return "user"
    if scheme_for(sequences) is Scheme.VISITS:
        return "visits"
    return "last" if sequences.clock is Clock.POSITION else "time"


def check_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Give --write-split a new or empty folder.")


def write_split(folder: Path, suffix: str, train: Dataset, test: Events | Labels) -> None:
    frames = {}
    if isinstance(test, Events):
        frames = {"train": events_frame(train.events), "test": events_frame(test)}
    elif train.labels is not None:
        frames = {"train": labels_frame(train.labels), "test": labels_frame(test)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in frames.items():
        as_text = pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        write_file(frame.with_columns(as_text), folder / f"{name}{suffix}.csv", private=True)
