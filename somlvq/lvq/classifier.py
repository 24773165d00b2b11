"""Learning vector quantization as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from somlvq.errors import InputError
from somlvq.lvq.batch import Array, Frame, Rule, as_decisions, class_scores, score_unit, train
from somlvq.settings.classifier import LvqSettings, check_parameters

_PLAIN_LABELS = "iubU"  # Kinds of dtype that can only be classes.


def encode_labels(labels: ArrayLike) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, and each label's place among them."""
    labels = np.asarray(labels)
    if labels.dtype.kind not in _PLAIN_LABELS:
        check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"Training needs two classes or more; got one class, {classes.tolist()}.")
    return classes, codes


def _clean(maps: Any, labels: Any) -> bool:
    """Whether scikit-learn's checks, which take longer than a fit, would change nothing."""
    return (
        type(maps) is type(labels) is np.ndarray
        and (maps.dtype, maps.ndim, maps.shape[:1]) == (np.float64, 2, labels.shape)
        and labels.dtype.kind in _PLAIN_LABELS
        and maps.size > 0
        and bool(np.isfinite(maps).all())
    )


class LVQClassifier(ClassifierMixin, BaseEstimator):
    """Classify by the nearest of a few learned prototypes. Training draws no random numbers.

    Parameters
    ----------
    method : "lvq1", "lvq2.1", "glvq" or "gmlvq"
        The first two present the rows in the order given, at a constant rate. The others minimise
        a cost by L-BFGS; "gmlvq" also learns a metric.
    learning_rate : float
        The step of "lvq1" and "lvq2.1".
    epochs : int
        Passes over the rows. "glvq" and "gmlvq" stop sooner once they have converged.
    prototypes_per_class : int
    balanced : bool
        Weigh each row inversely to the size of its class.
    steepness : float
        Slope of the sigmoid in the cost. Higher values attend more to rows near the border.
    relevance_penalty : float
        How firmly "gmlvq" is held to the Euclidean metric.

    Attributes
    ----------
    prototypes_ : ndarray of shape (classes × prototypes_per_class, features)
    prototype_labels_ : ndarray of shape (classes × prototypes_per_class,)
    relevance_matrix_ : ndarray of shape (features, features), or None unless "gmlvq"
        A squared distance is `gap @ relevance_matrix_ @ gap`. Its trace is 1.
    relevances_ : ndarray of shape (features,), or None
        Its diagonal.
    score_unit_ : float
        Twice the mean squared distance from a training row to a class.
    """

    def __init__(
        self,
        method: str = "lvq1",
        learning_rate: float = 0.001,
        epochs: int = 1000,
        *,
        prototypes_per_class: int = 1,
        balanced: bool = False,
        steepness: float = 6.0,
        relevance_penalty: float = 0.01,
    ) -> None:
        self.method = method
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.prototypes_per_class = prototypes_per_class
        self.balanced = balanced
        self.steepness = steepness
        self.relevance_penalty = relevance_penalty

    def rule(self) -> Rule:
        """The parameters, checked."""
        parameters = {name: getattr(self, name) for name in Rule.__dataclass_fields__}
        check_parameters(LvqSettings, parameters)
        return Rule(**parameters)

    def fit(self, X: ArrayLike, y: ArrayLike, *, start: ArrayLike | None = None) -> Self:
        """Train on `X` (rows, features). `start`, shaped as `prototypes_`, replaces class means."""
        rule = self.rule()
        maps, labels = validate_data(self, X, y, dtype=np.float64, skip_check_array=_clean(X, y))
        self.classes_, codes = encode_labels(labels)
        self.prototype_labels_ = np.repeat(self.classes_, rule.prototypes_per_class)
        frame = Frame.of(maps, reduce=rule.method == "gmlvq" and start is None)
        if start is not None:
            start = np.asarray(start, np.float64)
            shape = len(self.prototype_labels_), maps.shape[1]
            if start.shape != shape or not np.isfinite(start).all():
                raise InputError(f"start must be finite and of shape {shape}; got {start.shape}.")
            start = frame.enter(start)[..., None]
        prototypes, metrics = train(
            rule, frame.enter(maps), codes[:, None], len(self.classes_), start
        )
        if not np.abs(prototypes).max() < 1e150:
            raise InputError(
                f"{rule.method} pushed the prototypes off to infinity, as it does when most rows "
                'are misclassified. Lower learning_rate or epochs, or use method "glvq".'
            )
        self.prototypes_ = frame.leave(prototypes[..., 0])
        self.relevance_matrix_ = self.relevances_ = None
        if metrics is not None:
            matrix = metrics[0] @ metrics[0].T
            if frame.axes is not None:
                learned = frame.axes @ (matrix - np.eye(len(matrix))) @ frame.axes.T
                matrix = np.eye(len(learned)) + learned
            self.relevance_matrix_ = matrix / np.trace(matrix)
            self.relevances_ = np.diag(self.relevance_matrix_).copy()
        self.score_unit_ = float(score_unit(self._distances(maps)))
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of the nearest prototype; on a tie, the first in sorted order."""
        nearest = self.class_scores(X).argmax(axis=0)
        return self.classes_[nearest]

    def decision_function(self, X: ArrayLike) -> Array:
        """`class_scores` in scikit-learn's shape: of two classes, only the second's."""
        return as_decisions(self.class_scores(X))

    def class_scores(self, X: ArrayLike) -> Array:
        """`(rival - own) / score_unit_` of squared distances to prototypes, (classes, rows)."""
        check_is_fitted(self)
        maps = validate_data(self, X, dtype=np.float64, reset=False)
        return class_scores(self._distances(maps), self.score_unit_)

    def feature_shares(self, row: ArrayLike, code: int) -> tuple[Array, int]:
        """Split one row's score for `classes_[code]` among the features; also name the rival."""
        terms = self._terms(np.asarray(row) - self.prototypes_)
        squares = terms.sum(axis=1)
        owners = np.arange(len(squares)) * len(self.classes_) // len(squares)
        own = np.where(owners == code, squares, np.inf).argmin()
        rival = np.where(owners != code, squares, np.inf).argmin()
        return (terms[rival] - terms[own]) / self.score_unit_, int(owners[rival])

    def _distances(self, maps: Array) -> Array:
        """Squared distances to each class's nearest prototype, (classes, rows)."""
        squares = np.array([self._terms(maps - at).sum(axis=1) for at in self.prototypes_])
        return squares.reshape(len(self.classes_), -1, len(maps)).min(axis=1)

    def _terms(self, gaps: Array) -> Array:
        """Each feature's part in the squared length of each gap."""
        return gaps * (gaps if self.relevance_matrix_ is None else gaps @ self.relevance_matrix_)
