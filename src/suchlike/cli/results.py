"""Answers as a table for people, or as CSV or JSON for programs."""

import csv
import json
import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal

from suchlike.cli.terminal import printable, show
from suchlike.model.shelves import Shelf

if TYPE_CHECKING:
    from suchlike.model import Match, Matches, Model

Format = Literal["table", "csv", "json"]
Answers = dict[str | None, "Matches"]  # By the id asked about; None stands for a basket.


def show_answers(
    model: "Model", shelf: Shelf, answers: Answers, format: Format, *, explain: bool = False
) -> None:
    if format == "table":
        show("\n\n".join(_table(model, shelf, *answer) for answer in answers.items()))
    elif format == "json":
        records = [json.dumps(record, ensure_ascii=False) for record in _records(shelf, answers)]
        show("[" + ",\n ".join(records) + "]")
    else:
        show(_csv(shelf, answers, explain))


def _table(model: "Model", shelf: Shelf, query: str | None, matches: "Matches") -> str:
    heading = shelf.heading
    if shelf.per and query is None:
        heading += " these items" if "items" in shelf.inputs else " this record"
    elif query is not None:
        title = shelf.per == "item" and model.title(query)
        heading += f" {query}: {title}" if title else f" {query}"
    if not matches:
        return f"{printable(heading)}\n(none)"
    ids = [
        shelf.columns[-2] if shelf.compares else shelf.lists,
        *(printable(match.id) for match in matches),
    ]
    scores = ["score", *(_rounded(match) for match in matches)]
    titles = [title or "" for title in matches.titles()]
    titles.insert(0, "title" if any(titles) else "")
    id_width, score_width = max(map(len, ids)), max(map(len, scores))
    lines = [
        f"{rank or 'rank':>4}  {id:<{id_width}}  {score:>{score_width}}  {title}".rstrip()
        for rank, (id, score, title) in enumerate(zip(ids, scores, titles, strict=True))
    ]
    for rank, match in reversed(list(enumerate(matches, 1))):
        if why := match.reason:
            shares = ", ".join(f"{name} {share:.0%}" for name, share in why.shares.items())
            lines.insert(rank + 1, f"      {why.text} [{shares or why.source}]")
    return "\n".join(map(printable, (heading, *lines)))


def _rounded(match: "Match") -> str:
    if match.fallback or not match.score:
        return f"{match.score:,.0f}"
    return format(match.score, ".4f" if 0.001 <= abs(match.score) < 1e6 else ".3e")


def _csv(shelf: Shelf, answers: Answers, explain: bool) -> str:
    from suchlike.data.sinks.formulas import FORMULA, as_plain_words, formula_error

    lines: list[str] = []
    # With its usual line ending, since older Pythons quote only the line breaks that are in it.
    writer = csv.DictWriter(
        SimpleNamespace(write=lines.append),
        shelf.columns + ("source", "reason") * explain,
        extrasaction="ignore",
    )
    writer.writeheader()
    for record in _records(shelf, answers):
        if reason := record.pop("reason", None):
            # It holds titles and cells of the catalogue, which must stay text.
            record |= {"source": reason["source"], "reason": as_plain_words(reason["text"])}
        for cell in record.values():
            if isinstance(cell, str) and re.search(FORMULA, cell):
                raise formula_error(cell, instead="--format json")
        writer.writerow(record)
    return "\n".join(line.removesuffix("\r\n") for line in lines)


def _records(shelf: Shelf, answers: Answers) -> Iterator[dict[str, Any]]:
    import numpy as np

    for query, matches in answers.items():
        for rank, match in enumerate(matches, 1):
            score = float(str(np.float32(match.score)))  # Only the digits that were stored.
            cells = (*[query] * bool(shelf.per), rank, match.id, score)
            record = dict(zip(shelf.columns, cells, strict=True))
            yield record | match.extras()
