"""Tables for a notebook. Every cell is escaped, since ids and titles are users' text."""

from collections.abc import Iterable, Sequence
from html import escape

_MAX_ROWS = 50
# Without these classes, a notebook reads the text between two dollar signs as a formula.
_OPENING = '<table class="tex2jax_ignore mathjax_ignore">'


def table(caption: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    if len(rows) > _MAX_ROWS:
        caption += f" (the first {_MAX_ROWS} of {len(rows):,})"
    body = "".join(_row("td", row) for row in rows[:_MAX_ROWS])
    head = f"<thead>{_row('th', header)}</thead>" * bool(header)
    return f"{_OPENING}<caption>{escape(caption)}</caption>{head}<tbody>{body}</tbody></table>"


def _row(tag: str, cells: Iterable[object]) -> str:
    def cell(value: object) -> str:
        side = "right" if isinstance(value, int | float) else "left"
        return f'<{tag} style="text-align: {side}">{escape(_text(value))}</{tag}>'

    return f"<tr>{''.join(map(cell, cells))}</tr>"


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return format(value, "," if isinstance(value, int) else ".4g")
    return "" if value is None else str(value)
