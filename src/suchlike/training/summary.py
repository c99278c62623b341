"""What a fit tells its user: enough that a wrong guess about the files shows at once."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from suchlike.core.csr import Integers
from suchlike.data import DAY, Catalog
from suchlike.data.dataset import Dataset, columns_holding
from suchlike.data.table import counted, listed
from suchlike.model import Model
from suchlike.model.format import BLEND, NEXT_ITEMS, ModelFile
from suchlike.model.together import NEEDS, TOGETHER
from suchlike.training.tuning.leaderboard import BESTSELLERS, Leaderboard
from suchlike.training.tuning.search import MIN_QUERIES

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
    lines.append(f"Shelves for {counted(info['items_with_shelves'], 'item')}: {info['shelves']}.")
    lines += [] if is_update else _reasons(file, "shelves", BLEND)
    lines += _on_the_shelves(model)
    if dataset.catalog is not None and not (is_update or info["rules"].get("collapse")):
        lines += _repeated_titles(dataset.catalog)
    if info["events"]:
        lines.append(f"Recommendations: {info['recommendations']}.")
        lines += [] if is_update else _reasons(file, "recommendations", NEXT_ITEMS)
        lines += _together(file)
    lines += _non_products(model)
    return "\n".join(lines)


def _together(file: ModelFile) -> Sequence[str]:
    if result := file.metadata.validation.get(TOGETHER):
        return result.notes
    if "measure" in file.metadata.options:  # so lists are found on demand
        return []
    return [f"Bought together: none. It needs {NEEDS}."]


def _non_products(model: Model) -> Iterator[str]:
    if model.products and (items := model.products.non_products):
        ids = model.file.items.texts.take(sorted(items, key=lambda at: -model.file.popularity[at]))
        names = listed([model.title(id) or id for id in ids])
        yield f"Left out as no products (--non-products lists them): {names}."


def _leaders(model: Model, counts: Integers) -> str:
    best = np.argsort(-counts, kind="stable")[: min(3, np.count_nonzero(counts))].tolist()
    ids = model.file.items.texts.take(best)
    return "; ".join(
        f"{model.title(id) or id} ({counts[at]:,})" for id, at in zip(ids, best, strict=True)
    )


def _reasons(file: ModelFile, purpose: str, section: str) -> Iterator[str]:
    result = file.metadata.validation.get(section)
    yield from (f"  {note}" for note in (result.notes if result else ()))
    if board := file.metadata.leaderboards.get(purpose):
        yield from _why(board, purpose, names_winner=result is not None)
    elif "measure" not in file.metadata.options and file.counts.events:
        yield (
            "  The measure on events is the default: the data is too small to tell measures "
            f"apart, which takes {MIN_QUERIES} cases to test on."
        )


def _why(board: Leaderboard, purpose: str, *, names_winner: bool) -> Iterator[str]:
    chosen = next(standing for standing in board["standings"] if standing["role"] == "chosen")
    popular = next(standing for standing in board["standings"] if standing["name"] == BESTSELLERS)
    score, lead = chosen["ndcg"]["mean"] or 0, chosen["over_cosine"]["mean"] or 0
    opening = f"On events alone: {chosen['name']}. Best" if names_winner else "Best"
    yield (
        f"  {opening} of {board['trials']} tried on {board['queries']:,} {board['noun']}, against "
        f"{board['method']}: NDCG@{board['cut']} {score:.3f} (cosine {score - lead:.3f}, "
        f"bestsellers {popular['ndcg']['mean']:.3f})."
    )
    if (popular["ndcg"]["mean"] or 0) >= score:
        yield f"  Bestsellers do as well or better: the log is too thin for {purpose} from events."


def _repeated_titles(catalog: Catalog) -> Iterator[str]:
    for column in columns_holding(catalog, catalog.titles)[:1]:
        titles = catalog.table[column].drop_nulls()
        if (repeats := len(titles) - titles.n_unique()) > _MANY_REPEATS * len(titles):
            yield (
                f"  With the title of another: {counted(repeats, 'item')} "
                f"(the rule --collapse {column!r} shows one of each)."
            )


def _on_the_shelves(model: Model) -> Iterator[str]:
    file = model.file
    shelves = file.shelves.whole.head(_SHOWN).column_sizes()
    shelves[[*model.products.non_products] if model.products else []] = 0
    if not shelves.any():
        yield "No two items have enough in common. Check --user, --item and --min-overlap."
        return
    yield f"  In the top {_SHOWN} of the most shelves: {_leaders(model, shelves)}."
    if (last := file.last_sold) is not None:
        is_stale = (last < last.max() - _LONG_UNSOLD * DAY) & (shelves > 0)
        if stale := int(is_stale[: file.counts.items_with_events].sum()):
            yield (
                f"  On shelves, but unsold in the log's last {_LONG_UNSOLD} days: "
                f"{counted(stale, 'item')} (the rule sold_within leaves them out)."
            )
