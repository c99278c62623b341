"""What FM, FFM and DeepFM share: their parameters, and scikit-learn's interface."""

import copy
import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from suchlike import progress
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError, whole_number
from suchlike.core.storage.estimators import Savable
from suchlike.data.sparse_files import SparseFile
from suchlike.factorization import inputs, targets, training
from suchlike.factorization.checks import number, one_of
from suchlike.factorization.encoding import by_position, encode, first_vocabulary
from suchlike.factorization.examples import ONES, Examples
from suchlike.factorization.frames import SCALINGS
from suchlike.factorization.plus import Regulariser
from suchlike.factorization.steps import Steps
from suchlike.factorization.training import Learn
from suchlike.factorization.vocabulary import Vocabulary
from suchlike.factorization.weights import Singles, Weights

MAX_FFM_FIELDS = 500
_INITIAL_SPREAD = 0.01


@dataclass(eq=False, repr=False)
class Machine(Savable, BaseEstimator):  # type: ignore[misc]
    """The base of the three machines. Subclasses score rows and learn from batches."""

    STATE: ClassVar = {
        "vocabulary_": "vocabulary_",
        "weights_": "weights_",
        "feature_names_in_": "feature_names_in_",
        "n_features_in_": "n_features_in_",
        "classes_": "classes_",
        "rating_scale_": "rating_scale_",
        "weight_unit_": "weight_unit_",
        "factors_": "factors_",
        "passes_": "passes_",
        "row_size_": "row_size_",
        "epochs_": "epochs_",
        "validation_losses_": "validation_losses_",
    }
    _FIELD_AWARE: ClassVar[bool] = False
    _LEARNED: ClassVar[tuple[str, ...]] = ("weights_",)

    factors: int = 8
    epochs: int = 20
    _: KW_ONLY
    target: str = "binary"
    plus: float | Mapping[str, Any] = 0.0
    learning_rate: float | None = None
    l2: float | None = None
    batch_size: int = 100
    validation: float = 0.05
    kinds: Mapping[Any, str] | None = None
    scaling: str = "zscore"
    seed: int = 0

    # What is learned, in types that can be saved.
    vocabulary_: dict[str, Any] = field(init=False)  # see `Vocabulary.stored`
    weights_: tuple[Singles, ...] = field(init=False)  # the arrays of `Weights`, in order
    classes_: NDArray[Any] = field(init=False)
    rating_scale_: targets.RatingScale = field(init=False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, fields: Any = None) -> Self:
        """Learn afresh. `fields` numbers the field of each column of a sparse matrix."""
        draft = type(self)(**self.get_params())
        examples, rng = draft._prepare(X, y, sample_weight, fields, None)
        draft._train(examples, rng)
        draft._check_convergence(examples)
        return self._adopt(draft)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, fields: Any = None
    ) -> Self:
        """One more pass, over these rows. New categories join the model."""
        draft = copy.copy(self)
        examples, rng = draft._prepare(X, y, sample_weight, fields, classes)
        draft._epoch(draft._learner(examples), examples, range(examples.rows), rng)
        draft._check_convergence(examples)
        return self._adopt(draft)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likelier class of each row, or its rating within the range seen in training."""
        scores = self._scores_of(X)
        if self.target == "binary":
            return np.asarray(self.classes_[(scores > 0).astype(np.intp)])
        mean, deviation, lowest, highest = self.rating_scale_
        return np.asarray((scores * deviation + mean).clip(lowest, highest))

    @available_if(lambda self: self.target == "binary")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The logit of the second of `classes_`."""
        return self._scores_of(X)

    @available_if(lambda self: self.target == "binary")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """One column for each of `classes_`."""
        chances = expit(self._scores_of(X))
        return np.column_stack([1 - chances, chances])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for ratings."""
        metric = accuracy_score if self.target == "binary" else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def vectors(self, field: str) -> tuple[list[str], Singles]:
        """The categories of one of a frame's columns and their vectors; FFM's lie end to end."""
        check_is_fitted(self)
        vocabulary = Vocabulary.from_stored(self.vocabulary_)
        if vocabulary.source != "frame":
            raise InputError("Only a model that was trained on a frame has named fields.")
        known = vocabulary.features[
            vocabulary.names.index(one_of(field, vocabulary.names, name="field"))
        ]
        vectors = Weights(*self.weights_).vectors[list(known.values()), :, : self.factors_]
        return list(known), vectors.reshape(len(known), math.prod(vectors.shape[1:]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = tags.input_tags.string = True
        if self.target == "rating":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags

    def _is_valid(self) -> bool:
        vocabulary = Vocabulary.from_stored(self.vocabulary_)
        facets = len(vocabulary.names) if self._FIELD_AWARE else 1
        shape = max(len(vocabulary.field_of), 1), facets, self.factors_
        return vocabulary.is_valid() and Weights(*self.weights_).have_shape(*shape)

    def _scores(self, examples: Examples, rows: range) -> Singles:
        raise NotImplementedError

    def _learner(self, examples: Examples) -> Learn:
        raise NotImplementedError

    def _adopt(self, draft: Self) -> Self:
        """Take over the state of a draft, which is fitted so that an error changes nothing."""
        settings = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = vars(draft) | settings
        return self

    def _check_parameters(self) -> None:
        for name in ("factors", "epochs", "batch_size"):
            whole_number(getattr(self, name), name=name)
        whole_number(self.seed, name="seed", least=0)
        one_of(self.target, ("binary", "rating"), name="target")
        one_of(self.scaling, SCALINGS, name="scaling")
        number(self.validation, name="validation", below=1)
        if self.learning_rate is not None:
            number(self.learning_rate, name="learning_rate", positive=True, below=1e38)
        if self.l2 is not None:
            number(self.l2, name="l2", below=1e38)
        if not isinstance(self.kinds or {}, Mapping):
            raise InputError(f"kinds must be a dict like {{'age': 'number'}}, not {self.kinds!r}.")

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, fields: Any, classes: Any
    ) -> tuple[Examples, np.random.Generator]:
        """Encodes and shuffles the rows, and makes weights for the features that are new."""
        self._check_parameters()
        X, is_named = inputs.as_input(X)
        height, width = inputs.shape_of(X)
        if not height or not width:
            raise InputError(
                f"X has {height:,} rows and {width:,} columns. There is nothing to learn."
            )
        y, importance = inputs.as_targets(y, height), inputs.as_importance(sample_weight, height)
        if is_first := not hasattr(self, "weights_"):
            self._fit_encoding(X, is_named, y, importance, classes)
        vocabulary = Vocabulary.from_stored(self.vocabulary_).copy()
        rows = self._encode(X, is_named, vocabulary, grow=True, fields=fields)
        self.vocabulary_ = vocabulary.stored()
        if self.target == "binary":
            y = targets.zeros_and_ones(y, self.classes_)
        else:
            y, self.rating_scale_ = targets.standardised(y, self.rating_scale_)
        # A mean of 1 keeps the unit of the sample weights from acting as a learning rate.
        shares = ONES if importance is None else (importance / self.weight_unit_).astype("f")
        examples = Examples.of(rows, vocabulary.field_of, y, shares)

        rng = np.random.default_rng([self.seed, self.passes_])
        self._grow(len(vocabulary.field_of), len(vocabulary.names), rng)
        if is_first:
            self.row_size_ = max(len(rows.indices) / height, 2)
            if self.target == "binary":
                self.weights_[0][0] = targets.base_logit(y, importance)
        return examples.shuffled(rng), rng

    def _fit_encoding(
        self, X: inputs.Input, is_named: bool, y: NDArray[Any], importance: Any, classes: Any
    ) -> None:
        """Fix how X and y are encoded, from the first rows."""
        self.vocabulary_ = first_vocabulary(X, self.kinds or {}, self.scaling).stored()
        if is_named:
            self.feature_names_in_ = np.array(self.vocabulary_["names"], np.object_)
        if not isinstance(X, SparseFile):  # a file is only as wide as its largest feature
            self.n_features_in_ = X.shape[1]
        if self.target == "binary":
            self.classes_ = targets.two_classes(y if classes is None else np.asarray(classes))
        else:
            self.rating_scale_ = targets.rating_scale(y)
        self.weight_unit_ = 1.0 if importance is None else float(importance[importance > 0].mean())
        self.factors_, self.passes_ = self.factors, 0

    def _grow(self, features: int, fields: int, rng: np.random.Generator) -> None:
        facets = fields if self._FIELD_AWARE else 1
        if facets > MAX_FFM_FIELDS:
            raise InputError(
                f"FFM's work on a row grows with the square of the fields, so it takes at most "
                f"{MAX_FFM_FIELDS}, not {fields:,}. Merge some fields, or use FM."
            )
        weights = Weights.random(max(features, 1), facets, self.factors_, _INITIAL_SPREAD, rng)
        if hasattr(self, "weights_"):
            weights.overwrite_start(Weights(*self.weights_))
        self.weights_ = tuple(weights)

    def _encode(
        self,
        X: inputs.Input,
        is_named: bool,
        vocabulary: Vocabulary,
        grow: bool,
        fields: Any = None,
    ) -> CSR:
        width = inputs.shape_of(X)[1]
        by_name = is_named and hasattr(self, "feature_names_in_")
        expected = getattr(self, "n_features_in_", width)
        if width != expected and not by_name and not isinstance(X, SparseFile):
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting {expected} "
                "features as input."
            )
        if isinstance(X, pl.DataFrame) and not by_name:
            X = by_position(X, is_named, vocabulary)
        return encode(X, vocabulary, grow=grow, fields=fields)

    def _scores_of(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        vocabulary = Vocabulary.from_stored(self.vocabulary_)
        rows = self._encode(*inputs.as_input(X), vocabulary, grow=False)
        scores = self._scores(Examples.of(rows, vocabulary.field_of), range(len(rows)))
        for row in np.flatnonzero(~np.isfinite(scores))[:1]:
            raise InputError(f"Row {row + 1} has values far larger than those of training.")
        return scores.astype(np.float64)

    def _steps(self) -> Steps:
        """The learning rate and decay. Both default lower for long rows, which have more pairs."""
        shortness = 2 / self.row_size_
        rate = 0.2 * shortness ** (3 / 4) if self.learning_rate is None else self.learning_rate
        l2 = 0.012 * shortness ** (1 / 3) if self.l2 is None else self.l2
        return Steps(np.float32(rate), np.float32(l2), self.target == "binary")

    def _regulariser(self) -> Regulariser:
        return Regulariser.of(self.plus, self.vocabulary_["names"])

    def _train(self, examples: Examples, rng: np.random.Generator) -> None:
        """Train with early stopping, and restore the best epoch."""
        rows, held_out, patience = training.split(examples.rows, self.validation)
        learn, best, self.epochs_ = self._learner(examples), None, self.epochs
        self.validation_losses_ = losses = list[float]()
        with progress.task(f"Training {type(self).__name__}", self.epochs) as advance:
            for epoch in range(1, self.epochs + 1):
                self._epoch(learn, examples, rows, rng, advance)
                if not held_out:
                    continue
                scores = self._scores(examples, held_out)
                losses.append(training.mean_loss(scores, examples, held_out, self._steps()))
                if best is None or losses[-1] < losses[self.epochs_ - 1]:
                    best = None  # so that there are never two copies
                    best = {name: copy.deepcopy(getattr(self, name)) for name in self._LEARNED}
                    self.epochs_ = epoch
                elif epoch - self.epochs_ >= patience:
                    break
        if best is not None:
            self.__dict__.update(best)
            # The held-out rows have done their job, and some categories occur only there.
            self._epoch(self._learner(examples), examples, held_out, rng)

    def _epoch(
        self,
        learn: Learn,
        examples: Examples,
        rows: range,
        rng: np.random.Generator,
        advance: progress.Advance = lambda amount: None,
    ) -> None:
        calls = training.shuffled_batches(examples, rows, self.batch_size, rng)
        for batches in calls:
            learn(batches)
            advance(1 / len(calls))
        self.passes_ += 1

    def _check_convergence(self, examples: Examples) -> None:
        scores = self._scores(examples, range(min(examples.rows, 10_000)))
        training.check_convergence(scores, examples, Weights(*self.weights_), self._steps())
