"""Calls that mypy checks and nothing runs. It reports an `ignore` that no longer hides an error."""

from pathlib import Path

import polars as pl

import suchlike
from suchlike import spark


def right(frame: pl.DataFrame) -> None:
    model = suchlike.fit(frame, catalog=Path("items.csv"), k=5, weights={"view": 1}, basket=3)
    suchlike.fit(["may.csv", "june.csv"], catalog=frame.lazy(), rules={"at_most": {"brand": 2}})
    suchlike.update(model, "july.csv", remove_users=["u7"], separator=";")
    suchlike.evaluate(model, split="time", half_life=30)
    suchlike.compare("may.csv", measures=["bm25"], params={"b": 0.5})
    spark.fit("may.csv", measure="cosine")
    model.similar("0042", exclude=[44, "0117"], only={"colour": ["red"]}, boost={"0117": 2})
    model.recommend("u7", allow_file=Path("stock.csv"), at_most="brand=2")


def wrong(model: suchlike.Model) -> None:
    suchlike.fit(3.14)  # type: ignore[arg-type]
    suchlike.fit("may.csv", thourough=True)  # type: ignore[call-arg]
    suchlike.fit("may.csv", k="many")  # type: ignore[arg-type]
    suchlike.update(model, "july.csv", k=5)  # type: ignore[call-arg]
    suchlike.evaluate(model, half_life="long")  # type: ignore[arg-type]
    suchlike.compare("may.csv", thorough=True)  # type: ignore[call-arg]
    spark.fit("may.csv", mesure="cosine")  # type: ignore[call-arg]
    model.similar("0042", exlude="0044")  # type: ignore[call-arg]
    model.recommend("u7", sold_within="30")  # type: ignore[arg-type]
    model.export("shelves.csv", bought_again="yes")  # type: ignore[arg-type]
