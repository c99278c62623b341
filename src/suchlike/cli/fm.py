"""`suchlike fm`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from suchlike.cli.declare import Argument, Option, as_group
from suchlike.cli.options import (
    Seed,
    Threads,
    as_keywords,
    flags,
    named_values,
    parameters_of,
    takes,
    with_options,
)
from suchlike.cli.terminal import say, show
from suchlike.core.errors import InputError
from suchlike.data.reading.layout import LayoutKeywords

if TYPE_CHECKING:
    from suchlike.factorization.estimator import Machine
    from suchlike.factorization.tables import Sample

MODELS = ("FM", "FM+", "FFM", "FFM+", "DeepFM", "DeepFM+")
PAPERS_WEIGHT = 1e-4

Files = Annotated[
    list[str], Argument(metavar="FILES", help="A table of ratings or clicks, or libsvm or libffm.")
]
Above = Annotated[float | None, takes("X", "Predict whether the value is above X.")]
Parameters = Annotated[
    list[str] | None, takes("NAME=VALUE", "Such as factors=16, epochs=5 or l2=0.01. Repeatable.")
]
Kinds = Annotated[
    list[str] | None, takes("FIELD=KIND", "category, tags or number, for a guess. Repeatable.")
]
Ignored = Annotated[list[str] | None, takes("FIELD", "Leave a field out. Repeatable.")]

_LAYOUT = flags(LayoutKeywords)
_FILE_SETTINGS = ("header", "separator", "encoding", "sheet")
_INPUT = {
    "users": Annotated[str | None, takes("FILE", "One row for each user, to join.")],
    "items": Annotated[str | None, takes("FILE", "One row for each item, to join.")],
    **{name: _LAYOUT[name] for name in ("user", "item", "time", *_FILE_SETTINGS, "decimal")},
    "value": Annotated[str | None, takes("COL", "What to predict: a rating or a label.")],
}
for _side in "users", "items":
    _INPUT[f"{_side}_id"] = Annotated[str | None, takes("COL", f"The id column of --{_side}.")]
    _INPUT[f"{_side}_header"] = Annotated[
        bool | None, Option(f"--{_side}-header/--{_side}-no-header", help="Like --header.")
    ]
    _INPUT |= {
        f"{_side}_{name}": Annotated[str | None, takes(metavar, f"Like --{name}.")]
        for name, metavar in {"separator": "MARK", "encoding": "NAME", "sheet": "NAME"}.items()
    }


@with_options(_INPUT)
def train(
    files: Files,
    output: Annotated[Path, takes("FILE", "Where to save it.", "-o", "--output")],
    model: Annotated[str, takes("NAME", f"{', '.join(MODELS)}.")] = "FM",
    above: Above = None,
    param: Parameters = None,
    kind: Kinds = None,
    ignore: Ignored = None,
    seed: Seed = 0,
    **options: Any,
) -> None:
    """Train a model and save it. Two values make a binary target, and more make ratings."""
    from suchlike.core.storage.estimators import check_estimator_destination

    check_estimator_destination(output)
    [(model, machine)] = _machines([model], param, seed).items()
    sample, y, settings = _read(files, above, kind, ignore, options)
    machine.set_params(**settings).fit(sample.X, y)
    machine.above_ = above  # so that `predict` can judge its answers
    machine.save(output)
    summary = f"Trained {model} on {len(y):,} rows, and kept epoch {machine.epochs_}."
    if losses := machine.validation_losses_:
        is_binary = machine.target == "binary"
        loss = min(losses) if is_binary else min(losses) ** 0.5 * machine.rating_scale_[1]
        summary += f" On held-out rows: {'logloss' if is_binary else 'RMSE'} {loss:.4f}."
    say(f"{summary}\nSaved {output}.")


@with_options(_INPUT)
def predict(
    path: Annotated[Path, Argument(metavar="MODEL", help="A file that `fm train` wrote.")],
    files: Files,
    threads: Threads = None,
    **options: Any,
) -> None:
    """Print a probability or a rating for each row, in the order of the input."""
    import polars as pl

    from suchlike.core.storage.estimators import load_estimator
    from suchlike.factorization import FFM, FM, DeepFM
    from suchlike.factorization.tables import read_sample
    from suchlike.factorization.trials import predictions, quality

    machine: Machine = load_estimator(path, [FM, FFM, DeepFM])
    if isinstance(machine, FM):
        machine.threads = threads
    wanted = getattr(machine, "feature_names_in_", None)
    if wanted is None and machine.vocabulary_["source"] == "frame":
        raise InputError(f"{path} was trained on an array without column names. Use it in Python.")
    sample = read_sample(
        files, wanted=[] if wanted is None else list(wanted), **as_keywords(options)
    )
    answers = predictions(machine, sample.X)
    show(pl.Series(answers, dtype=pl.Float32).cast(pl.String).str.join("\n").item())
    if (y := sample.y) is not None:
        above = getattr(machine, "above_", None)
        figures = quality(machine, y if above is None else y > above, answers)
        if figures:
            say(", ".join(f"{name} {value:.4f}" for name, value in figures.items()) + ".")


@with_options(_INPUT)
def compare(
    files: Files,
    model: Annotated[list[str] | None, takes("NAME", "Repeatable. By default, all six.")] = None,
    above: Above = None,
    repeats: Annotated[int, takes("N", "How many 70/30 splits to average.")] = 3,
    param: Parameters = None,
    kind: Kinds = None,
    ignore: Ignored = None,
    seed: Seed = 0,
    **options: Any,
) -> None:
    """Score models on the same splits, and test each against the best.

    Each split holds out 30 % of each user's rows, or of all rows if they name no users.
    """
    from suchlike.evaluation.significance import paired
    from suchlike.factorization.deep import INSTALL, can_train
    from suchlike.factorization.trials import trials

    if not model and not can_train():
        model = [name for name in MODELS if not name.startswith("Deep")]
        say(f"Leaving out DeepFM. {INSTALL}")
    machines = _machines(model or list(MODELS), param, seed)
    sample, y, settings = _read(files, above, kind, ignore, options)
    for machine in machines.values():
        machine.set_params(**settings)
    results = trials(machines, sample, y, repeats, seed)
    loss = "logloss" if settings["target"] == "binary" else "RMSE"
    ranked = sorted(results, key=lambda name: results[name][loss].mean())
    best = results[ranked[0]]
    show(f"{'model':<8}" + "".join(f"{name:>10}" for name in (*best, "p vs best")))
    for name in ranked:
        cells = [
            f"{each.mean():.{2 if what == 'seconds' else 4}f}"
            for what, each in results[name].items()
        ]
        if name != ranked[0] and repeats > 1:
            cells.append(f"{paired(best[loss], results[name][loss]).p:.3f}")
        show(f"{name:<8}" + "".join(f"{cell:>10}" for cell in cells))


def _machines(models: list[str], settings: list[str] | None, seed: int) -> dict[str, "Machine"]:
    """Each named model, with those of the settings that it has."""
    from suchlike import factorization

    spelling, machines = {name.casefold(): name for name in MODELS}, {}
    for given in models:
        if (name := spelling.get(given.casefold())) is None:
            raise InputError(f"There is no model {given!r}. Use one of: {', '.join(MODELS)}.")
        kind = getattr(factorization, name.removesuffix("+"))
        machines[name] = kind(seed=seed, plus=PAPERS_WEIGHT * name.endswith("+"))
    each = parameters_of(machines.values(), settings, "factors=16", fixed=("kinds", "target"))
    for (name, machine), parameters in zip(machines.items(), each, strict=True):
        if f"{name}+" in machines:  # it is that one's baseline
            parameters.pop("plus", None)
        machine.set_params(**parameters)
    return machines


def _read(
    files: list[str],
    above: float | None,
    kinds: list[str] | None,
    ignore: list[str] | None,
    options: dict[str, Any],
) -> tuple["Sample", Any, dict[str, Any]]:
    """The rows, their targets, and the parameters that follow from them."""
    import numpy as np
    import polars as pl

    from suchlike.factorization.tables import guess_kinds, read_sample

    sample = read_sample(files, ignore=ignore or (), **as_keywords(options))
    assert sample.y is not None
    y = sample.y if above is None else sample.y > above
    target = "binary" if len(np.unique(y)) <= 2 else "rating"
    say(f"Read {len(y):,} rows, with a {target} target.")
    settings: dict[str, Any] = {"target": target}
    if isinstance(sample.X, pl.DataFrame):
        given = named_values(kinds, "--kind", "age=number")
        settings["kinds"] = guess_kinds(sample.X, given)
        say("Fields: " + ", ".join(f"{n} ({kind})" for n, kind in settings["kinds"].items()) + ".")
    return sample, y, settings


app = as_group("Factorisation machines: predict clicks or ratings.", train, predict, compare)
