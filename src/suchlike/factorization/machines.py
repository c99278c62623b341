"""FM and FFM."""

from dataclasses import dataclass

import numpy as np

from suchlike.core.compiled.pool import thread_count
from suchlike.factorization import passes
from suchlike.factorization.estimator import Machine
from suchlike.factorization.examples import Examples
from suchlike.factorization.plus_kernel import Plus
from suchlike.factorization.training import Learn
from suchlike.factorization.weights import Singles, Weights


@dataclass(eq=False, repr=False, kw_only=True)
class FM(Machine):
    """A factorisation machine (Rendle 2010): z = w₀ + Σ wᵢxᵢ + Σ_{i<j} ⟨vᵢ, vⱼ⟩ xᵢxⱼ.

    X is a frame whose columns are fields, a sparse matrix, or what `read_sparse` returns.

    factors        the length of each vector
    epochs         the most passes over the rows
    target         "binary" or "rating"
    plus           the weight of the adjusted-cosine regulariser, or a dict of its settings
    learning_rate  AdaGrad's; by default it follows the length of the rows
    l2             the decay of a vector each time that it is used; by default likewise
    batch_size     the rows that the regulariser sees together
    validation     the share of rows held out to stop early; 0 runs every epoch
    kinds          "category", "tags" or "number" by column, in place of the guess from its type
    scaling        of numbers: "zscore" or "minmax"
    seed           fixes the result
    threads        for predicting; training takes one
    """

    tag = "FM"

    threads: int | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        thread_count(self.threads)

    def _scores(self, examples: Examples, rows: range) -> Singles:
        return passes.scores(Weights(*self.weights_), examples, rows, thread_count(self.threads))

    def _learner(self, examples: Examples) -> Learn:
        weights, steps, regulariser = Weights(*self.weights_), self._steps(), self._regulariser()
        most = 0
        if regulariser.weight:  # a batch lies within two of these stretches, wherever it starts
            marks = np.append(examples.starts[:: self.batch_size], examples.starts[-1])
            most = 2 * int(np.diff(marks).max())
        plus = Plus.of(regulariser, weights, self.factors_, len(self.vocabulary_["names"]), most)
        return lambda batches: passes.learn(weights, examples, batches, steps, plus)


class FFM(FM):
    """A field-aware FM (Juan et al. 2016), in which a feature has one vector for each field.

    The pair term is Σ_{i<j} ⟨v_{i,F(j)}, v_{j,F(i)}⟩ xᵢxⱼ. The parameters are those of FM.
    """

    tag = "FFM"
    _FIELD_AWARE = True
