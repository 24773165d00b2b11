"""The whole classifier: tumour voxels, to an activation map, to a class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from somlvq.errors import InputError
from somlvq.lvq.calibrated import CalibratedLVQ
from somlvq.lvq.classifier import LVQClassifier, encode_labels
from somlvq.lvq.tuning import TunedLVQ
from somlvq.maps.activation import ActivationMapper, Tumours
from somlvq.maps.bank import MapBank
from somlvq.maps.som import SelfOrganizingMap
from somlvq.settings.classifier import STUDY_STEPS, LvqSettings, SomSettings, check_parameters


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why one tumour scored as it did for `label`, against the nearest other class, `rival`."""

    neurons: NDArray[np.int32]  # (voxels,), flat and row-major
    hits: NDArray[np.int64]  # (neurons,)
    map: NDArray[np.float64]  # (neurons,), as classified
    label: Any
    rival: Any
    shares: NDArray[np.float64]  # (neurons,); above zero speaks for `label`
    offset: float  # minus the cut-off
    novelty: float

    @property
    def score(self) -> float:
        return float(self.shares.sum() + self.offset)


class SomLvqClassifier(ClassifierMixin, BaseEstimator):
    """Classify tumours, each given as an array of shape (voxels, channels).

    Parameters
    ----------
    shape, n_steps, recipe, neighbourhood, sigma, som_learning_rate, decorrelate, random_state
        See `SelfOrganizingMap`.
    scaling, smoothing
        See `ActivationMapper`.
    method, learning_rate, epochs, prototypes_per_class, balanced, steepness, relevance_penalty
        See `LVQClassifier`.
    tune : dict, optional
        Lists of values to choose among by inner cross-validation, such as
        `{"shape": [(6, 6), (9, 9)], "scaling": ["sqrt", "log"], "steepness": [1, 4]}`.

    Attributes
    ----------
    mapper_ : ActivationMapper
    classifier_ : CalibratedLVQ
        Takes `mapper_`'s maps.
    tuned_ : dict
        The values that tuning chose.
    """

    def __init__(
        self,
        shape: tuple[int, int] = (9, 9),
        n_steps: int = STUDY_STEPS,
        *,
        recipe: str = "ordered",
        neighbourhood: str = "gaussian",
        sigma: float | None = None,
        som_learning_rate: float = 0.2,
        decorrelate: bool = True,
        scaling: str = "sqrt",
        smoothing: float = 0.0,
        method: str = "glvq",
        learning_rate: float = 0.001,
        epochs: int = 1000,
        prototypes_per_class: int = 1,
        balanced: bool = True,
        steepness: float = 6.0,
        relevance_penalty: float = 0.01,
        tune: Mapping[str, Sequence[Any]] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.shape = shape
        self.n_steps = n_steps
        self.recipe = recipe
        self.neighbourhood = neighbourhood
        self.sigma = sigma
        self.som_learning_rate = som_learning_rate
        self.decorrelate = decorrelate
        self.scaling = scaling
        self.smoothing = smoothing
        self.method = method
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.prototypes_per_class = prototypes_per_class
        self.balanced = balanced
        self.steepness = steepness
        self.relevance_penalty = relevance_penalty
        self.tune = tune
        self.random_state = random_state

    @classmethod
    def from_settings(cls, som: SomSettings, lvq: LvqSettings, seed: int) -> Self:
        """The unfitted model that a study's settings describe."""
        return cls(
            **som.model_dump(exclude={"learning_rate", "tune"}),
            **lvq.model_dump(exclude={"use_validation", "tune"}),
            som_learning_rate=som.learning_rate,
            tune=som.tune | lvq.tune or None,
            random_state=seed,
        )

    def stages(self) -> tuple[ActivationMapper | MapBank, CalibratedLVQ | TunedLVQ]:
        """The unfitted label-free and supervised stages. Chained, they are this model."""
        if not self.tune:
            return self._mapper(self.shape), CalibratedLVQ(self._lvq())
        som_grid = {k: v for k, v in self.tune.items() if k in SomSettings.tunable}
        lvq_grid = {k: v for k, v in self.tune.items() if k not in som_grid}
        check_parameters(SomSettings, {"tune": som_grid})
        check_parameters(LvqSettings, {"tune": lvq_grid})
        shapes = som_grid.pop("shape", [self.shape])
        variants = list(ParameterGrid(som_grid))
        candidates = [self._lvq().set_params(**values) for values in ParameterGrid(lvq_grid)]
        bank = MapBank([self._mapper((rows, columns)) for rows, columns in shapes], variants)
        return bank, TunedLVQ(candidates, [prod(shape) for shape in shapes for _ in variants])

    def fit(
        self,
        X: Tumours,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        also_scale_on: Tumours | None = None,
    ) -> Self:
        """Train. `groups` names each tumour's patient; `also_scale_on` joins the z-scores only."""
        check_consistent_length(range(len(X)), y, groups)
        self.classes_ = encode_labels(y)[0]
        mapper, supervised = self.stages()
        supervised.fit(mapper.fit_transform(X, also_scale_on=also_scale_on), y, groups)
        if isinstance(mapper, MapBank) and isinstance(supervised, TunedLVQ):
            mapper = [one for kinds in mapper.mappers_ for one in kinds][supervised.block_]
            supervised = supervised.best_
        self.mapper_, self.classifier_ = mapper, supervised
        used = self.mapper_.get_params() | self.lvq_.get_params() | {"shape": mapper.som_.shape}
        self.tuned_ = {name: used[name] for name in self.tune or {}}
        return self

    def refit_lvq(
        self, maps: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, **parameters: Any
    ) -> Self:
        """Keep the SOM, and train the LVQ again on its `maps` with these parameters changed."""
        lvq = clone(self.lvq_).set_params(**parameters)
        self.classifier_ = CalibratedLVQ(lvq).fit(maps, y, groups)
        self.classes_ = self.classifier_.classes_
        return self.set_params(**parameters)

    @property
    def lvq_(self) -> LVQClassifier:
        """The fitted LVQ, with its prototypes and relevances."""
        return self.classifier_.lvq_

    def decision_function(self, X: Tumours) -> NDArray[np.float64]:
        """Scores less the cut-off. With two classes, one score: above zero means `classes_[1]`."""
        maps = self._maps(X)
        return self.classifier_.decision_function(maps)

    def predict(self, X: Tumours) -> NDArray[Any]:
        """Each tumour's class."""
        maps = self._maps(X)
        return self.classifier_.predict(maps)

    def predict_proba(self, X: Tumours) -> NDArray[np.float64]:
        """Each class's probability at the training cohort's prevalence, (tumours, classes)."""
        maps = self._maps(X)
        return self.classifier_.predict_proba(maps)

    def explain(self, voxels: ArrayLike, label: Any = None) -> Explanation:
        """Split one tumour's score for `label` (by default, its prediction) among the neurons."""
        check_is_fitted(self)
        mapper = self.mapper_
        neurons, hits, distance = mapper.match(voxels)
        activation = mapper.maps_from_hits(hits)
        classes = self.classes_.tolist()
        if label is None:
            label = self.classifier_.predict([activation])[0]
        if label not in classes:
            raise InputError(f"The model knows the classes {classes}; got {label!r}.")
        code = classes.index(label)
        shares, rival = self.lvq_.feature_shares(activation, code)
        offset, novelty = -float(self.classifier_.cutoffs_[code]), distance / mapper.distance_limit_
        return Explanation(
            neurons, hits, activation, classes[code], classes[rival], shares, offset, novelty
        )

    def _maps(self, X: Tumours) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self.mapper_.transform(X)

    def _mapper(self, shape: tuple[int, int]) -> ActivationMapper:
        som = SelfOrganizingMap(
            shape,
            self.n_steps,
            recipe=self.recipe,
            neighbourhood=self.neighbourhood,
            sigma=self.sigma,
            learning_rate=self.som_learning_rate,
            decorrelate=self.decorrelate,
            random_state=self.random_state,
        )
        return ActivationMapper(som, self.scaling, self.smoothing)

    def _lvq(self) -> LVQClassifier:
        return LVQClassifier(**{name: getattr(self, name) for name in LVQClassifier().get_params()})
