"""What a fit tells its user, so that a wrong guess about the files shows at once."""

import numpy as np

from suchlike.data import Catalog, Events
from suchlike.data.table import counted, listed
from suchlike.model import Model
from suchlike.rows import Integers


def of_join(events: Events, catalog: Catalog) -> str:
    unlisted = events.items.filter(~events.items.is_in(catalog.items.implode()))
    joined = len(events.items) - len(unlisted)
    line = (
        f"The catalogue lists {joined:,} of the {counted(len(events.items), 'item')} with events."
    )
    if joined >= len(unlisted):
        return line
    unused = catalog.items.filter(~catalog.items.is_in(events.items.implode()))
    line += f" Only the events name {listed(unlisted.head(3).to_list())}"
    if len(unused):
        line += f", and only the catalogue {listed(unused.head(3).to_list())}"
    return f"{line}: check --item and --catalog-item."


def of_fit(model: Model, events: Events, popularity: Integers) -> str:
    info = model.info()
    counts = ", ".join(counted(info[f"{noun}s"], noun) for noun in ("event", "user", "item"))
    best = np.argsort(-popularity, kind="stable")[:3]
    popular = [
        f"{model.title(id) or id} ({count:,})"
        for id, count in zip(events.items.gather(best), popularity[best], strict=True)
    ]
    lines = [
        f"Fitted {counts}. Most popular: {'; '.join(popular)}.",
        f"Shelves for {counted(info['items_with_shelves'], 'item')}: {info['shelves']}.",
    ]
    if not info["items_with_shelves"]:
        lines.append("No two items have enough in common. Check --user, --item and --min-overlap.")
    if info["recommendations"] != info["shelves"]:
        lines.append(f"Recommendations: {info['recommendations']}.")
    return "\n".join(lines)
