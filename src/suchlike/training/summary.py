"""What a fit tells its user: enough that a wrong guess about the files shows at once."""

from collections.abc import Iterator, Mapping

import numpy as np

from suchlike.core.csr import Integers
from suchlike.data import DAY, Catalog
from suchlike.data.dataset import Dataset, columns_holding
from suchlike.data.reading.table import counted, listed
from suchlike.model import Model
from suchlike.model.format import BLEND, NEXT_ITEMS, TRENDS, ModelFile
from suchlike.model.together import NEEDS
from suchlike.training.report.overview import Overview, overviews
from suchlike.training.tuning.leaderboard import BESTSELLERS
from suchlike.training.tuning.search import MIN_QUERIES

_TITLES = "Similar items", "For you", "Next in a visit"  # the first lines, in this order
_NAMED = 5  # non-products
_SHOWN = 10  # places of a shelf that a page usually shows
_LONG_UNSOLD = 90  # days
_MANY_REPEATS = 0.05  # of a catalogue's titles


def of_fit(
    model: Model, dataset: Dataset, outsized: Mapping[str, tuple[int, int]], *, is_update: bool
) -> str:
    file, info = model.file, model.info()
    counts = ", ".join(counted(info[f"{noun}s"], noun) for noun in ("event", "user", "item"))
    lines = [f"Fitted {counts}."]
    if info["events"]:
        lines[0] += f" Most popular: {_leaders(model, file.popularity)}."
    for noun, (count, limit) in outsized.items():
        lines.append(
            f"Shelves ignore {counted(count, noun)} with over {limit:,} items (--max-history)."
        )
    lines += _shelves(model, is_update)
    lines += _on_the_shelves(model)
    if dataset.catalog is not None and not (is_update or info["rules"].get("collapse")):
        lines += _repeated_titles(dataset.catalog)
    lines += _non_products(model)
    return "\n".join(lines)


def _shelves(model: Model, is_update: bool) -> Iterator[str]:
    """One line for each. An update tests nothing, so it repeats no figures."""
    file, tested = model.file, {each.title: each for each in overviews(model, names_columns=True)}
    lines = dict.fromkeys(_TITLES, "") | _untested(file)
    lines |= {title: _line(each, is_update) for title, each in tested.items() if title in lines}
    if any(each.scores for each in tested.values()) and not is_update:
        yield "Shelves, with held-out scores beside the next best rule (--report has more):"
    else:
        yield "Shelves:"
    yield from (f"  {title}: {line}." for title, line in lines.items() if line)
    for section in () if is_update else (BLEND, NEXT_ITEMS):
        if result := file.metadata.validation.get(section):
            # Why there was no test, and any advice, cannot wait for the report.
            yield from result.notes[:1] if result.comparison is None else ()
            yield from (note for note in result.notes[1:] if " --" in note)
    if file.counts.events and not (
        "measure" in file.metadata.options or file.metadata.leaderboards
    ):
        yield (
            "The measure on events is the default: the data is too small to tell measures "
            f"apart, which takes {MIN_QUERIES} cases to test on."
        )


def _line(shelf: Overview, is_update: bool) -> str:
    if is_update or not shelf.scores:
        return shelf.uses
    (name, own), *others = shelf.scores.items()
    rule, score = max(others, key=lambda each: each[1])
    is_thin = shelf.bestsellers_win and BESTSELLERS not in name
    thin = ". Bestsellers do as well: the log is too thin for this shelf" * is_thin
    return f"{shelf.uses}; {shelf.metric} {own:.3f} ({rule} {score:.3f}){thin}"


def _untested(file: ModelFile) -> dict[str, str]:
    """What serves each shelf where no test chose that, or what the shelf lacks."""
    has_users, has_times = file.has_histories and file.counts.users, file.last_sold is not None
    lacks_users = "none. It needs " + (
        "a fit without --shelves-only" if file.counts.users else "users (--user)"
    )
    if not file.counts.events:
        return {"For you": file.metadata.measures["recommendations"].description} | {
            "Bought together, buy again, trending and audience": "none. They need events"
        }
    on_demand = "measure" in file.metadata.options and file.has_histories
    together = f"none. It needs {NEEDS}"
    if "measure" in file.metadata.options:
        together = (
            "found on demand, from any orders or visits"
            if on_demand
            else "none. With --shelves-only it needs no --measure"
        )
    is_recent = file.has_section(TRENDS) or (on_demand and has_times)
    return {
        "For you": file.metadata.measures["recommendations"].description,
        "Buy again": "each user's most frequent items" if has_users else lacks_users,
        "Bought together": together,
        "Trending": "recent popularity" if is_recent else "all-time popularity. Rising needs dates",
        "Audience": "users' events on the item and on those like it" if has_users else lacks_users,
        "Rerank": "as for you or for a visit, or else by sales",
    }


def _non_products(model: Model) -> Iterator[str]:
    if model.products and (items := model.products.non_products):
        ids = model.file.items.texts.take(sorted(items, key=lambda at: -model.file.popularity[at]))
        names = listed([*dict.fromkeys(model.title(id) or id for id in ids)], _NAMED)
        yield f"Left out as no products (--non-products lists them): {names}."


def _leaders(model: Model, counts: Integers) -> str:
    best = np.argsort(-counts, kind="stable")[: min(3, np.count_nonzero(counts))].tolist()
    ids = model.file.items.texts.take(best)
    return "; ".join(
        f"{model.title(id) or id} ({counts[at]:,})" for id, at in zip(ids, best, strict=True)
    )


def _repeated_titles(catalog: Catalog) -> Iterator[str]:
    for column in columns_holding(catalog, catalog.titles)[:1]:
        titles = catalog.table[column].drop_nulls()
        if (repeats := len(titles) - titles.n_unique()) > _MANY_REPEATS * len(titles):
            yield (
                f"With the title of another: {counted(repeats, 'item')} "
                f"(the rule --collapse {column!r} shows one of each)."
            )


def _on_the_shelves(model: Model) -> Iterator[str]:
    file = model.file
    shelves = file.shelves.whole.head(_SHOWN).column_sizes()
    shelves[[*model.products.non_products] if model.products else []] = 0
    if not shelves.any():
        yield "No two items have enough in common. Check --user, --item and --min-overlap."
        return
    yield f"In the top {_SHOWN} of the most shelves: {_leaders(model, shelves)}."
    if (last := file.last_sold) is not None:
        is_stale = (last < last.max() - _LONG_UNSOLD * DAY) & (shelves > 0)
        if stale := int(is_stale[: file.counts.items_with_events].sum()):
            yield (
                f"On shelves, but unsold in the log's last {_LONG_UNSOLD} days: "
                f"{counted(stale, 'item')} (the rule sold_within leaves them out)."
            )
