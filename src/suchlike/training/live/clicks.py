"""Trains each shelf's click model, and keeps it only if it wins on later clicks."""

from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from suchlike import progress
from suchlike.core.csr import Floats
from suchlike.data.dataset import positions
from suchlike.data.journal import open_journal
from suchlike.evaluation.significance import Estimate, estimate
from suchlike.factorization import FFM, FM, DeepFM
from suchlike.factorization.deep import can_train
from suchlike.factorization.estimator import Machine
from suchlike.factorization.vocabulary import Vocabulary
from suchlike.factorization.weights import Weights
from suchlike.model import Model
from suchlike.model.format import CLICKS, with_sections
from suchlike.recommenders.clicks import ABSENT, ClickModel, features
from suchlike.recommenders.protocols import Scores
from suchlike.training.live.impressions import LEAST_CLICKERS, position_bias, read_impressions

MACHINES: Mapping[str, Callable[..., Machine]] = {
    "FM": FM,
    "FM+": partial(FM, plus={"weight": 1e-2, "fields": [0]}),
    "FFM": FFM,
    "DeepFM": DeepFM,
}
_LEAST_FOR_DEEP = 50_000  # clicks: with fewer, JAX takes longer to start than the rest to train
_LEAST_CLICKS = 200
_LATER = 0.2  # of the clicks, which are held out


class _Examples(NamedTuple):
    columns: NDArray[np.int64]
    values: Scores
    clicked: NDArray[np.bool_]
    looks: Floats  # the chance that its position was looked at

    def take(self, rows: slice) -> "_Examples":
        return _Examples(*(each[rows] for each in self))  # type: ignore[arg-type]


def with_clicks(model: Model, earlier: Model, journal: str | PathLike[str] | None) -> Model:
    """With what the journal's clicks teach or, without one, what the earlier model had learned."""
    by_shelf = _carried_over(earlier, model) if journal is None else _learned(model, journal)
    if not by_shelf:
        return model
    sections = {CLICKS + shelf: each.pack() for shelf, each in by_shelf.items()}
    reordering = Model(with_sections(model.file.archive, sections))
    reordering.refit_without = model.refit_without
    return reordering


def _learned(model: Model, journal: str | PathLike[str]) -> dict[str, ClickModel]:
    with open_journal(journal) as opened:
        impressions = read_impressions(opened, model.file.metadata.removed)
    learned: dict[str, ClickModel] = {}
    for shelf in impressions["shelf"].unique().sort():
        rows = impressions.filter(shelf=shelf)
        found, note = _learn(model, rows, position_bias(rows), shelf == "similar")
        progress.note(f"Clicks on {shelf}: {note}")
        learned |= {shelf: found} if found else {}
    return learned


def _carried_over(earlier: Model, model: Model) -> dict[str, ClickModel]:
    """The earlier model's click models, without the users and items that are gone."""
    items, users = (positions(*ids) for ids in zip(_ids(earlier), _ids(model), strict=True))
    return {
        shelf: each.renumbered(items, users, model.file.size, _fixed(model, shelf == "similar"))
        for shelf, each in earlier.clicks.models.items()
    }


def _learn(
    model: Model, rows: pl.DataFrame, bias: float, is_of_items: bool
) -> tuple[ClickModel | None, str]:
    items, users = _ids(model)
    is_shared = pl.col("clicked").sum().over("item") >= LEAST_CLICKERS
    rows = rows.filter(pl.col("item").is_in(items.implode()), is_shared | ~pl.col("clicked"))
    times = rows.filter("clicked")["time"]
    if len(times) < _LEAST_CLICKS:
        return None, f"{len(times):,} count so far, and learning from them takes {_LEAST_CLICKS}."
    ids = (
        positions(rows[name], users if name == "user" else items)
        for name in ("item", "about", "user")
    )
    examples = _Examples(
        *features(len(items), *ids, rows["rank"].to_numpy()),  # type: ignore[call-arg]
        rows["clicked"].to_numpy(),
        (1.0 + rows["position"].to_numpy()) ** -bias,
    )
    cut = int(rows["time"].search_sorted(times[int((1 - _LATER) * len(times))]))
    earlier, later = examples.take(slice(cut)), examples.take(slice(cut, None))
    if earlier.clicked.all() or not earlier.clicked.any():
        return None, "too few answers went without one, or came before the rest, to learn from."
    train = partial(_train, _fixed(model, is_of_items), model.file.options.seed)
    gains = {
        name: _gain(rows[cut:], later, train(name, earlier).scores(later.columns, later.values))
        for name in MACHINES
        if name != "DeepFM" or (len(times) >= _LEAST_FOR_DEEP and can_train())
    }
    name = max(gains, key=lambda name: gains[name].mean)
    mean, low, high, _ = gains[name]
    note = (
        f"{len(times):,} count. The tenth place is looked at {10**-bias:.0%} as often as the "
        f"first. On the latest fifth, {name} changes their DCG by {mean:+.1%} (95 % interval "
        f"{low:+.1%} to {high:+.1%}), so "
    )
    if low > 0:
        return train(name, examples), f"{note}it reorders this shelf."
    return None, f"{note}the order stays as it is."


def _train(fixed: NDArray[np.int64], seed: int, name: str, examples: _Examples) -> ClickModel:
    """An item that was not clicked counts against itself only as far as it was looked at."""
    columns, values, clicked, looks = examples
    used, compact = np.unique(columns, return_inverse=True)
    compact, width = compact.reshape(columns.shape), columns.shape[1]
    matrix = csr_array((values.flatten(), compact.flatten(), np.arange(0, values.size + 1, width)))
    matrix.eliminate_zeros()
    fields = np.zeros(len(used), int)
    fields[compact] = np.arange(width)
    machine = MACHINES[name](seed=seed)
    machine.fit(matrix, clicked, np.where(clicked, 1, looks), fields=fields)
    (numbers,) = Vocabulary.from_stored(machine.vocabulary_).features
    known, rows = np.array(sorted(numbers.items())).T
    weights = Weights(*machine.weights_)
    return ClickModel(
        name=name,
        columns=used[known],
        linear=weights.linear[rows, 0],
        vectors=weights.vectors[rows, :, : machine.factors_],
        layers=[(matrix, bias) for matrix, bias in getattr(machine, "layers_", ())],
        fixed=fixed,
    )


def _gain(rows: pl.DataFrame, examples: _Examples, scores: Scores) -> Estimate:
    """The share that this order adds to the DCG of the model's own, by visitor.

    A click counts for the more, the less its position is looked at.
    """
    rows = rows.with_columns(score=-scores, worth=examples.clicked / examples.looks)
    own, new = (
        pl.col("worth") / (pl.col(name).rank("ordinal").over("request") + 1).log(2)
        for name in ("rank", "score")
    )
    sums = rows.select("visitor", own=own, new=new).group_by("visitor", maintain_order=True).sum()
    return estimate(((sums["new"] - sums["own"]) / sums["own"].mean()).to_numpy())


def _ids(model: Model) -> tuple[pl.Series, pl.Series]:
    items = model.file.items.texts.to_series()
    return items, model.file.users.texts.to_series() if model.file.has_histories else items.clear()


def _fixed(model: Model, is_of_items: bool) -> NDArray[np.int64]:
    if not is_of_items or (labels := model.file.labels) is None:
        return np.empty(0, np.int64)
    numbers = np.unique(positions(labels.item, _ids(model)[0]))
    return np.asarray(numbers[numbers != ABSENT], np.int64)
