"""A journal's rows as frames, and the join of events to the answers that led to them."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

EVENTS = pl.Schema(
    dict.fromkeys(["id", "user", "item", "type"], pl.String())
    | {"time": pl.Int64(), "request": pl.String(), "serial": pl.Int64()}
)
ANSWERS = pl.Schema(
    {
        "request": pl.String(),
        "time": pl.Int64(),
        "shelf": pl.String(),
        "items": pl.List(pl.String),  # in the order shown
        "visitor": pl.String(),
        "user": pl.String(),  # whose recommendations they were
        "about": pl.String(),  # the shelf's item, or the newest of a cart or a visit
        "experiment": pl.String(),
        "arm": pl.String(),
        "ranks": pl.List(pl.Int32),  # from 0, before clicks and exploration; null if in order
        "pinned": pl.Int32(),  # how many of the first items were
        "shuffled": pl.Boolean(),  # the rest, by exploration
    }
)


def events_frame(pages: Iterable[Sequence[tuple[object, ...]]]) -> pl.DataFrame:
    frames = (pl.DataFrame(page, EVENTS, orient="row") for page in pages)
    return pl.concat([EVENTS.to_frame(), *frames])


def answer_frames(
    blocks: Iterable[str], columns: Iterable[str] = ANSWERS
) -> Iterator[pl.DataFrame]:
    """The answers a part at a time. The first part is empty, so that there always is one."""
    schema = pl.Schema({name: ANSWERS[name] for name in columns})
    yield schema.to_frame()
    yield from (pl.read_ndjson(lines.encode(), schema=schema) for lines in blocks if lines)


def visitors(lines: str) -> set[str]:
    frames = answer_frames([lines], ["user", "visitor"])
    return {id for frame in frames for ids in frame for id in ids.drop_nulls().unique()}


def responses(events: pl.DataFrame) -> pl.DataFrame:
    """`request`, `item`, `clicker` and `bought`: each item that was taken from an answer, once."""
    named = events.filter(pl.col("request").is_not_null())
    return named.group_by("request", "item", maintain_order=True).agg(
        clicker=pl.col("user").first(), bought=pl.col("type").eq_missing("purchase").any()
    )
