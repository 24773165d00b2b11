"""A trained model with all that prediction needs, and its file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somlvq.archive import DamagedArchiveError, digest, read_archive, write_archive
from somlvq.errors import InputError
from somlvq.model import SomLvqClassifier
from somlvq.settings.study import Settings

FORMAT_VERSION = 1


@dataclass(frozen=True)
class KnownTumour:
    """A development tumour. Its marks are hashes of its scans, by which it is recognised."""

    subject: str
    label: str
    cohort: str
    marks: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Recipe:
    """How a manifest's row becomes what the models read."""

    settings: Settings
    channels: tuple[str, ...]
    divisors: dict[str, str]  # the channel whose reference mean divides each, or "none"
    reference_tissue: str | None
    feature_parameters: dict[str, Any] | None  # None without a Rad-Score

    @property
    def calibrated(self) -> bool:
        return any(divisor != "none" for divisor in self.divisors.values())


@dataclass(frozen=True, eq=False)
class Model(Recipe):
    """The SOM-LVQ and its baselines, as `somlvq train` fitted them.

    The predicting methods take one array per tumour, of calibrated voxels by `channels`.
    """

    classes: tuple[str, ...]
    positive: str
    estimators: dict[str, Any]
    known: tuple[KnownTumour, ...]
    known_maps: NDArray[np.float64]
    sealed: tuple[str, ...]  # the ids that were held out

    @property
    def somlvq(self) -> SomLvqClassifier:
        return self.estimators["somlvq"]

    @cached_property
    def digest(self) -> str:
        """Equal for models that give every subject the same answers."""
        preparation = [self.settings.registration, self.settings.calibration, self.divisors]
        return digest([preparation, self.feature_parameters, self.positive, self.estimators])

    def trained_on(self, marks: Iterable[str]) -> str | None:
        """The id of a development tumour with any of these marks."""
        return min(filter(None, map(self._subject_by_mark.get, marks)), default=None)

    @cached_property
    def _subject_by_mark(self) -> dict[str, str]:
        return {mark: tumour.subject for tumour in self.known for mark in tumour.marks}

    def predict(self, tumours: Sequence[ArrayLike]) -> NDArray[Any]:
        """Each tumour's class."""
        return self.somlvq.predict(tumours)

    def predict_proba(self, tumours: Sequence[ArrayLike]) -> NDArray[np.float64]:
        """Each tumour's probability of each of `classes`."""
        return self.somlvq.predict_proba(tumours)

    def save(self, path: str | Path) -> None:
        """Write the model file, whole or not at all."""
        write_archive(Path(path), self, format_version=FORMAT_VERSION)


def load_model(path: str | Path) -> Model:
    """Read a model file, or the one in a study folder. This runs no code from the file."""
    path = Path(path) / "model.somlvq" if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `somlvq train` writes one.")
    try:
        model = read_archive(path, format_version=FORMAT_VERSION)
        if not isinstance(model, Model):
            raise DamagedArchiveError("it holds something else")
    except DamagedArchiveError as error:
        raise InputError(
            f"{path} is damaged, or is no somlvq model file ({error}). Copy it again from its "
            "study, or run `somlvq train` again."
        ) from error
    return model
