"""The reference list of measures, generated from their declarations."""

from collections.abc import Iterator
from typing import TypedDict

from suchlike.measures import vocabulary, weights
from suchlike.measures.measure import Measure
from suchlike.measures.registry import FAMILIES, MEASURES, OF_VALUES


class Entry(TypedDict):
    name: str
    family: str
    formula: str
    parameters: dict[str, float]
    reads: str
    lists_disjoint_pairs: bool
    use: str
    ranks_like: list[str]


def entries() -> Iterator[Entry]:
    for family, measures in (FAMILIES | {"single values": [*OF_VALUES.values()]}).items():
        for measure in measures:
            leader = measure.ranks_like or measure.name
            alike = [
                other.name
                for other in MEASURES.values()
                if leader in (other.name, other.ranks_like)
            ]
            yield {
                "name": measure.name,
                "family": family,
                "formula": _formula(measure),
                "parameters": measure.settings({}),
                "reads": "values" if measure.valued or measure.name in OF_VALUES else "presence",
                "lists_disjoint_pairs": measure.disjoint,
                "use": measure.use,
                "ranks_like": [name for name in alike if name != measure.name],
            }


def glossary() -> dict[str, str]:
    """The names in the formulas."""
    shorthand = vocabulary.SHORTHAND | {"xlnx(x)": "x*ln(x), and 0 at 0"}
    return vocabulary.GLOSSARY | shorthand | weights.GLOSSARY


def markdown() -> str:
    """The text of docs/measure-list.md."""
    lines = [
        "# Every measure",
        "",
        "Made from the declarations by `suchlike measures --format markdown`. "
        "[Choosing a measure](measures.md) explains the settings.",
        "",
        "*Z* marks a measure that can list a pair with nothing in common. Measures that rank alike "
        "put each list in the same order on 0/1 data.",
        "",
        "| Name in a formula | Meaning |",
        "|---|---|",
        *(_row(f"`{name}`", meaning.replace("*", "\\*")) for name, meaning in glossary().items()),
    ]
    family = None
    for entry in entries():
        if entry["family"] != family:
            family = entry["family"]
            lines += ["", f"## {family.capitalize()}", ""]
            lines += ["| Measure | Score | When to use it | Ranks like |", "|---|---|---|---|"]
        defaults = "".join(f" `{name}={value:g}`" for name, value in entry["parameters"].items())
        name = f"**{entry['name']}**{' *Z*' * entry['lists_disjoint_pairs']}{defaults}"
        leader = getattr(MEASURES.get(entry["name"]), "ranks_like", None)
        lines.append(
            _row(
                name,
                f"`{entry['formula']}`",
                entry["use"],
                leader or ", ".join(entry["ranks_like"]),
            )
        )
    return "\n".join(lines)


def _formula(measure: Measure) -> str:
    score = f"1/(1+D), where D = {measure.formula}" if measure.distance else measure.formula
    return score if measure.weight == "r" else f"{score}, with each value as {measure.weight}"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
