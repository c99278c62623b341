"""Each item that was shown and whether it was clicked, and how much its position mattered."""

from collections import deque

import numpy as np
import polars as pl

from suchlike.data.journal import Journal, frames
from suchlike.recommenders.clicks import CLICKED_SHELVES, DEPTH
from suchlike.training.updating.digests import Removed, matching

MAX_ANSWERS = 300_000  # the latest
LEAST_CLICKERS = 3  # of an item, before its clicks count
_MAX_PER_VISITOR = 100  # answers, on one shelf
_EXPONENTS = np.linspace(0, 3, 151)
_PRIOR_MEAN, _PRIOR_SPREAD = 0.7, 0.4  # of the exponent, which matter until some 50 clicks


def read_impressions(journal: Journal, removed: Removed) -> pl.DataFrame:
    """Of the latest answers, but for those to `removed` users."""
    parts, held = deque[pl.DataFrame](), 0
    for answers in frames.answer_frames(journal.answers()):
        parts.append(answers.filter(pl.col("shelf").is_in(CLICKED_SHELVES)))
        held += len(parts[-1])
        while held - len(parts[0]) >= MAX_ANSWERS:
            held -= len(parts.popleft())
    answers = pl.concat(parts).tail(MAX_ANSWERS)
    shown_to = pl.concat([answers["user"], answers["visitor"]]).drop_nulls().unique()
    is_gone = pl.col("user", "visitor").is_in(matching(shown_to, "user", removed).removed)
    answers = answers.filter(~pl.any_horizontal(is_gone.fill_null(False)))
    named = ([each for each in page if each.request] for page in journal.events())
    return impressions(answers, frames.responses(frames.events_frame(named)))


def impressions(answers: pl.DataFrame, responses: pl.DataFrame) -> pl.DataFrame:
    """A row for each item that could have been placed otherwise, oldest first."""
    answers = (
        answers.filter(pl.col("items").list.len() > 0)
        .with_columns(pl.col("visitor").fill_null(pl.col("request")), pl.col("pinned").fill_null(0))
        .sort("time", maintain_order=True)
        .filter(pl.int_range(pl.len(), 0, -1).over("shelf", "visitor") <= _MAX_PER_VISITOR)
        .with_columns(pl.col("items").list.head(DEPTH), pl.col("ranks").list.head(DEPTH))
    )
    positions = pl.int_ranges(pl.col("items").list.len(), dtype=pl.Int32)
    rows = answers.select(
        *("request", "time", "shelf", "visitor", "user", "about", "pinned"),
        shuffled=pl.col("shuffled").fill_null(False),
        length=pl.col("items").list.len(),
        item="items",
        position=positions,
        rank=pl.coalesce("ranks", positions),
    ).explode("item", "position", "rank")
    rows = rows.filter(pl.col("position") >= pl.col("pinned"), pl.col("rank") < DEPTH)
    rows = rows.join(responses, on=["request", "item"], how="left", maintain_order="left")
    # However often one person clicks an item, on whatever pages, it counts once.
    is_first = pl.struct("shelf", "clicker", "item").is_first_distinct()
    rows = rows.filter(pl.col("clicker").is_null() | is_first)
    return rows.with_columns(clicked=pl.col("clicker").is_not_null()).drop("clicker", "bought")


def position_bias(rows: pl.DataFrame) -> float:
    """The η for which a position p, from 1, is looked at p^-η times as often as the first.

    In a shuffled list all positions are alike but for that, so its clicks measure it.
    """
    clicks = rows.filter("clicked", "shuffled").group_by("position", "pinned", "length").len()
    position, first, length, count = (cells.to_numpy() for cells in clicks)
    looks = np.arange(1, DEPTH + 1) ** -_EXPONENTS[:, None]
    up_to = np.pad(looks.cumsum(axis=1), ((0, 0), (1, 0)))
    belief = np.log(looks[:, position] / (up_to[:, length] - up_to[:, first])) @ count
    belief -= ((_EXPONENTS - _PRIOR_MEAN) / _PRIOR_SPREAD) ** 2 / 2
    return float(np.average(_EXPONENTS, weights=np.exp(belief - belief.max())))
