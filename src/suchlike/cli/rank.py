"""`suchlike rank`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from suchlike.cli.declare import Argument, as_group
from suchlike.cli.options import Seed, Threads, parameters_of, takes
from suchlike.cli.terminal import say, show

if TYPE_CHECKING:
    from suchlike.ranking import Ranker
    from suchlike.ranking.letor import Letor
    from suchlike.ranking.lists import Vector

Files = Annotated[
    list[str],
    Argument(metavar="FILES", help="Lines like '1 qid:7 1:0.5 2:0.1', or - for stdin."),
]
Parameters = Annotated[
    list[str] | None, takes("NAME=VALUE", "A learner's parameter, like trees=300. Repeatable.")
]

_NAMES = "SimListMKL, SimTripletNet, SimTripletBoost, SimTripletSVM, OKWL, OASIS, OnlineSimListMKL"
_SHARES_SHOWN = 5


def train(
    files: Files,
    output: Annotated[Path, takes("FILE", "Where to save it.", "-o", "--output")],
    learner: Annotated[str | None, takes("NAME", f"{_NAMES}.")] = None,
    validation: Annotated[
        list[str] | None, takes("FILE", "Keep the round that ranks these best.")
    ] = None,
    param: Parameters = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Train a learner, by default SimListMKL, and save it."""
    from suchlike.core.storage.estimators import check_estimator_destination
    from suchlike.data.reading.table import counted
    from suchlike.ranking import default_learner, learner_named
    from suchlike.ranking.letor import Letor

    check_estimator_destination(output)
    kind = learner_named(learner) if learner else default_learner()
    [ranker] = _configured([kind], param, seed, threads)
    data = Letor.read(files)
    held = Letor.read(validation, data.X.shape[1]) if validation else None
    ranker.fit(*data.labelled(), validation=held.labelled() if held else None)
    ranker.save(output)
    say(f"Trained {kind.__name__} for {counted(ranker.rounds_, 'round')}.")
    say(f"Training: {_quality(data, ranker.predict(data.X))}")
    if held:
        say(f"Validation: {_quality(held, ranker.predict(held.X))}")
    shares = ranker.signal_shares_
    largest = [feature for feature in (-shares).argsort()[:_SHARES_SHOWN] if shares[feature] > 1e-3]
    say("Largest shares: " + ", ".join(f"feature {n} {shares[n]:.0%}" for n in largest) + ".")
    say(f"Saved {output}.")


def predict(
    path: Annotated[Path, Argument(metavar="LEARNER", help="A file that `rank train` wrote.")],
    files: Files,
    threads: Threads = None,
) -> None:
    """Print a score for each line, in the order of the input."""
    from suchlike.core.storage.estimators import load_estimator
    from suchlike.ranking import LEARNERS
    from suchlike.ranking.letor import Letor

    ranker = load_estimator(path, LEARNERS.values()).set_params(threads=threads)
    data = Letor.read(files, ranker.n_features_in_)
    scores = ranker.predict(data.X)
    show("\n".join(map(str, scores[data.lines.argsort()])))
    if data.y.min() < data.y.max():
        say(_quality(data, scores))


def compare(
    files: Files,
    learner: Annotated[
        list[str] | None, takes("NAME", "Repeatable. By default, all of them.")
    ] = None,
    folds: Annotated[
        int | None, takes("N", "Deal the queries into this many folds at random.")
    ] = None,
    param: Parameters = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Cross-validate the learners by query, and test each against the best.

    Given three files or more, each is a fold, as in LETOR; otherwise there are five random folds.
    In turn each fold tests, the one before it stops the training, and the others train.
    """
    from suchlike.evaluation.metrics import of_groups
    from suchlike.evaluation.significance import paired
    from suchlike.evaluation.splits import query_folds
    from suchlike.ranking import LEARNERS, SimListMKL, default_learner, learner_named
    from suchlike.ranking.cross_validation import cross_validate
    from suchlike.ranking.letor import Letor

    kinds = list(dict.fromkeys(map(learner_named, learner or LEARNERS)))
    if not learner and default_learner() is not SimListMKL:
        kinds.remove(SimListMKL)
    rankers, data = _configured(kinds, param, seed, threads), Letor.read(files)
    by_file, count = folds is None and len(files) >= 3, 5 if folds is None else folds
    fold_of = data.sources if by_file else query_folds(len(data.sizes), count, seed)
    say(f"{len(data.sizes):,} queries in {fold_of.max() + 1} folds.")
    results = []
    for ranker in rankers:
        outcome = cross_validate([ranker], data, fold_of)
        whole, top = (of_groups(outcome.scores, data.y, data.sizes, k) for k in (None, 10))
        results.append((type(ranker).__name__, whole["map"], top, outcome.seconds))
    results.sort(key=lambda result: -result[1].mean())
    best = results[0][1]
    show(f"{'learner':<16}  {'MAP':>6}  {'P@10':>6}  NDCG@10  p vs best  seconds a fold")
    for name, precisions, top, seconds in results:
        p = "" if precisions is best else f"{paired(best, precisions).p:.3f}"
        show(
            f"{name:<16}  {precisions.mean():.4f}  {top['precision'].mean():.4f}  "
            f"{top['ndcg'].mean():7.4f}  {p:>9}  {seconds:14.2f}"
        )


def _configured(
    kinds: list[type["Ranker"]], settings: list[str] | None, seed: int, threads: int | None
) -> list["Ranker"]:
    """A learner of each kind, with those of the settings that it has."""
    from suchlike.ranking.settings import check_settings

    rankers = [kind().set_params(seed=seed, threads=threads) for kind in kinds]
    given = parameters_of(rankers, settings, "rate=0.05 or monotone=true")
    for ranker, parameters in zip(rankers, given, strict=True):
        check_settings(parameters)  # before any learner trains
        ranker.set_params(**parameters)
    return rankers


def _quality(data: "Letor", scores: "Vector") -> str:
    from suchlike.evaluation.metrics import of_groups

    whole, top = (of_groups(scores, data.y, data.sizes, k) for k in (None, 10))
    return (
        f"MAP {whole['map'].mean():.4f}, P@10 {top['precision'].mean():.4f}, "
        f"NDCG@10 {top['ndcg'].mean():.4f} over {len(data.sizes):,} queries."
    )


app = as_group("Learn to rank from LETOR files.", train, predict, compare)
