"""Answers as a table for people, or as CSV or JSON for programs."""

import csv
import json
import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal

from suchlike.cli.terminal import printable, show

if TYPE_CHECKING:
    from suchlike.model import Match, Model
    from suchlike.model.result_schema import What

Format = Literal["table", "csv", "json"]
Answers = dict[str | None, list["Match"]]  # By the id asked about; None stands for a basket.

_HEADINGS = {"items": "Similar to", "users": "Users like", "recommendations": "For"}
_NO_ID = {"items": "this record", "recommendations": "these items"}


def show_answers(
    model: "Model", what: "What", answers: Answers, format: Format, *, explain: bool = False
) -> None:
    if format == "table":
        show("\n\n".join(_table(model, what, *answer) for answer in answers.items()))
    elif format == "json":
        records = [json.dumps(record, ensure_ascii=False) for record in _records(what, answers)]
        show("[" + ",\n ".join(records) + "]")
    else:
        show(_csv(what, answers, explain))


def _table(model: "Model", what: "What", query: str | None, matches: list["Match"]) -> str:
    from suchlike.model.result_schema import COLUMNS

    heading = f"{_HEADINGS[what]} {_NO_ID[what] if query is None else query}"
    if what == "items" and query is not None and (title := model.title(query)):
        heading += f": {title}"
    if not matches:
        return f"{printable(heading)}\n(none)"
    ids = [COLUMNS[what][2], *(printable(match.id) for match in matches)]
    scores = ["score", *(_rounded(match) for match in matches)]
    titles = ["" if what == "users" else model.title(match.id) or "" for match in matches]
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
    if match.fallback:
        return f"{match.score:,.0f}"
    return format(match.score, ".4f" if 0.001 <= abs(match.score) < 1e6 else ".3e")


def _csv(what: "What", answers: Answers, explain: bool) -> str:
    from suchlike.data.sinks.formulas import FORMULA, as_plain_words, formula_error
    from suchlike.model.result_schema import COLUMNS

    lines: list[str] = []
    # With its usual line ending, since older Pythons quote only the line breaks that are in it.
    writer = csv.DictWriter(
        SimpleNamespace(write=lines.append),
        COLUMNS[what] + ("source", "reason") * explain,
        extrasaction="ignore",
    )
    writer.writeheader()
    for record in _records(what, answers):
        if reason := record.pop("reason", None):
            # It holds titles and cells of the catalogue, which must stay text.
            record |= {"source": reason["source"], "reason": as_plain_words(reason["text"])}
        for cell in record.values():
            if isinstance(cell, str) and re.search(FORMULA, cell):
                raise formula_error(cell, instead="--format json")
        writer.writerow(record)
    return "\n".join(line.removesuffix("\r\n") for line in lines)


def _records(what: "What", answers: Answers) -> Iterator[dict[str, Any]]:
    import numpy as np

    from suchlike.model.result_schema import COLUMNS

    for query, matches in answers.items():
        for rank, match in enumerate(matches, 1):
            score = float(str(np.float32(match.score)))  # Only the digits that were stored.
            record = dict(zip(COLUMNS[what], (query, rank, match.id, score), strict=True))
            yield record | match.notes
