"""The tables of options and rules in the docs. Run this file to write them again."""

import re
from pathlib import Path

from suchlike.core.options import declared
from suchlike.data.reading import layout, queries
from suchlike.model import options
from suchlike.model.rules import rules

PAGES = [Path(__file__).parents[1] / "docs" / name for name in ("command.md", "rules.md")]
GROUPS = vars(layout) | vars(queries) | vars(options) | vars(rules)


def table(keywords: type) -> str:
    rows = [["Flag", "In Python and TOML", "Meaning"], ["---"] * 3]
    for name, option in declared(keywords).items():
        flag = f"`{option.flag} {option.metavar}`".replace(" `", "`") if option.flag else ""
        example = f" For example, `{option.example}`." if option.example else ""
        rows.append([flag.replace("/", "`, `"), f"`{name}`", option.help + example])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def rendered(page: Path) -> str:
    """The page, with a new table below each comment that names a class of keywords."""
    return re.sub(
        r"(<!-- (\w+Keywords): written by tests/option_tables.py -->\n)(\|.*\n)*",
        lambda found: found[1] + table(GROUPS[found[2]]),
        page.read_text(encoding="utf-8"),
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(rendered(page), encoding="utf-8")
