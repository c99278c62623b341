"""Signals in words that a merchandiser knows, for the page and the report."""

from suchlike.recommenders.features import names

PLAIN_NAMES = {
    names.EVENTS: "what the same people chose",
    names.FACTORS: "people’s broad tastes",
    names.LABELS: "editors’ lists and marks",
    names.COMBINED: "everything taken together",
    names.SIMILAR_ITEMS: "what goes with their items",
    names.SIMILAR_USERS: "what people like them chose",
    names.LOW_RANK: "people’s broad tastes",
    names.CATALOG: "the catalogue",
    names.RECENCY: "what is recent",
    names.AGREEMENT: "several signs that agree",
    names.REPEATS: "what they took before",
    names.HISTORY: "their history as a whole",
    "all text": "all the wording",
    "text model": "the meaning of the text",
    "blend": "everything taken together",
}


def plain_name(signal: str) -> str:
    """Any other signal is a column, and has its name."""
    return PLAIN_NAMES.get(signal, signal)
