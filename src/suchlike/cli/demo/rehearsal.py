"""Compiles the kernels of the fit's last steps on another core, while the demo does its first.

Numba compiles on one thread of a process, and only once it has seen a kernel's arguments. So a
second process trains learners too, and all that it leaves is the machine code in the cache.
"""

import functools
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from suchlike.core import resources
from suchlike.core.compiled.kernel import before_compiling


@contextmanager
def rehearsing(events: Path) -> Iterator[None]:
    """Start the second process as soon as this one has anything to compile."""

    @functools.cache
    def start() -> None:
        if resources.cores() > 1:
            line = [sys.executable, "-m", __name__, str(events.absolute())]
            process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)

    with ExitStack() as stack:
        stack.callback(before_compiling.reset, before_compiling.set(start))
        yield


def rehearse(events: Path) -> None:
    """In the order in which the demo's fit comes to them."""
    _train_the_blends_learners()
    _train_the_ranker(events)


def _train_the_blends_learners() -> None:
    import numpy as np

    from suchlike.ranking import OnlineSimListMKL, SimListMKL

    X = np.random.default_rng(0).random((400, 3), np.float32)
    for learner in OnlineSimListMKL(threads=1), SimListMKL(trees=2, threads=1):
        learner.fit(X, X[:, 0] > 0.8, np.full(40, 10)).contributions(X)
        learner.predict(X)


def _train_the_ranker(events: Path) -> None:
    from suchlike.data.matrices.interactions import Interactions
    from suchlike.measures import KNNConfig
    from suchlike.model.options import FitOptions
    from suchlike.training.next_items.fit import fit_recommendations
    from suchlike.training.reading import read_dataset
    from suchlike.training.tuning.choice import TuningResult

    dataset = read_dataset(events, None, None, options := FitOptions())
    neighbors = KNNConfig(cosine := options.similarity())
    untuned = TuningResult(
        shelves=cosine, recommendations=neighbors, baskets=neighbors, similar_users=cosine
    )
    interactions = Interactions(dataset.events, options.events, 1)
    fit_recommendations(dataset, interactions, options, untuned, None, None, 1)


if __name__ == "__main__":
    rehearse(Path(sys.argv[1]))
