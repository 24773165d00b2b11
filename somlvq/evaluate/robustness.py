"""How far a tumour's map and score move when its registration, contour and reference are off."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from somlvq.errors import InputError
from somlvq.io.grid import Matrix, affine_of
from somlvq.model import SomLvqClassifier
from somlvq.prepare.calibrate import NONE
from somlvq.prepare.grids import Box, region_mean
from somlvq.prepared import ChannelFit, Crop, Crops
from somlvq.stats.proportions import proportion

TOGETHER = "together"
MOST_TRIALS = 1000
MOST_MM = 5.0  # a contour's largest swing must stay inside the crops' margin
LARGEST_SWING = 3  # times the root mean square
CONTOUR_WAVELENGTH_MM = 40.0
GIVEN_NUMBER_ERROR = 0.05


@dataclass(frozen=True)
class Disturbances:
    """How often, and how far, each subject is disturbed."""

    trials: int = 10
    shift_mm: float = 2.0
    contour_mm: float = 2.0

    def __post_init__(self) -> None:
        if not 1 <= self.trials <= MOST_TRIALS:
            raise InputError(f"--trials must lie between 1 and {MOST_TRIALS}; got {self.trials}.")
        for option, mm in (("--shift-mm", self.shift_mm), ("--contour-mm", self.contour_mm)):
            if not 0 <= mm <= MOST_MM:
                raise InputError(f"{option} must lie between 0 and {MOST_MM:g}; got {mm}.")


@dataclass(frozen=True, eq=False)
class Disturbable:
    """A prepared tumour whose calibrated voxels can be drawn again under random errors."""

    crops: Crops
    images: Mapping[str, sitk.Image]  # a crop would be interpolated twice, and so look smoother
    fits: Mapping[str, ChannelFit]
    values: Mapping[str, float]  # what divides each channel, in the crops' order
    divisors: Mapping[str, str]
    fixed_channel: str
    given: frozenset[str]  # divisors that the manifest states as numbers
    sizes: Disturbances

    @property
    def kinds(self) -> list[str]:
        """The errors that can touch this tumour."""
        kinds = ["registration"] if set(self.values) != {self.fixed_channel} else []
        kinds += ["contour"]
        kinds += ["reference"] if set(self.divisors.values()) != {NONE} else []
        return kinds

    def voxels(self, kinds: Sequence[str], rng: np.random.Generator) -> NDArray[np.float32]:
        """Calibrated voxels under one draw of each of these errors."""
        tumour = self._tumour
        mask = self._redrawn_contour(rng) if "contour" in kinds else tumour.mask
        factors = self._reference_factors(rng) if "reference" in kinds else {}
        voxels = np.empty((np.count_nonzero(mask), len(self.values)), np.float32)
        for column, (channel, value) in enumerate(self.values.items()):
            if "registration" in kinds and channel != self.fixed_channel:
                matrix = self.fits[channel].matrix @ self._shift(rng)
                raw = Box.of_crop(tumour).sample(self.images[channel], matrix)[mask]
            else:
                raw = tumour.values[column][mask]
            voxels[:, column] = raw / np.float64(value * factors.get(self.divisors[channel], 1))
        # At the edge of a field of view, an error can leave some voxels without data.
        covered = np.isfinite(voxels).all(axis=1)
        if covered.all():
            return voxels
        return voxels[covered] if covered.any() else self.voxels((), rng)

    def _shift(self, rng: np.random.Generator) -> Matrix:
        return affine_of(np.eye(3), self.sizes.shift_mm * _directions(rng, 1)[0])

    @cached_property
    def _tumour(self) -> Crop:
        """The part of the tumour's crop that any contour can reach."""
        crop, whole = self.crops.tumour, Box.of_crop(self.crops.tumour)
        margin_mm = max(LARGEST_SWING * self.sizes.contour_mm, 1)
        box = Box.round_mask(whole.image(crop.mask), margin_mm)
        low = np.rint(whole.index_of(box.affine[:3, 3])).astype(int)
        place = tuple(map(slice, low[::-1], (low + box.size)[::-1]))
        return Crop(crop.values[:, *place], crop.mask[place], box.affine)

    @cached_property
    def _border(self) -> tuple[NDArray[np.intp], NDArray[np.float32], NDArray[np.float64]]:
        """The voxels near the contour: flat index, place in mm, and mm outside it."""
        tumour = self._tumour
        inside, outside = (
            ndimage.distance_transform_edt(side, tumour.spacing)
            for side in (tumour.mask, ~tumour.mask)
        )
        # The contour runs between voxel centres.
        distance = outside - inside + np.where(tumour.mask, 0.5, -0.5) * tumour.spacing.min()
        near = np.abs(distance) <= LARGEST_SWING * self.sizes.contour_mm
        points = (np.argwhere(near) * tumour.spacing).astype(np.float32)
        return np.flatnonzero(near), points, distance[near]

    def _redrawn_contour(self, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Another reader's contour: generous or tight overall, and wavering from place to place."""
        index, points, distance = self._border
        waves = (2 * np.pi / CONTOUR_WAVELENGTH_MM * _directions(rng, 4)).astype(np.float32)
        phases = rng.uniform(0, 2 * np.pi, 4).astype(np.float32)
        wavering = np.sin(points @ waves.T + phases).sum(axis=1) / np.sqrt(2)
        outwards = self.sizes.contour_mm * (rng.choice((-1, 1)) + wavering) / np.sqrt(2)
        mask = self._tumour.mask.copy()
        mask.flat[index] = distance < outwards
        return mask if mask.any() else self._tumour.mask

    def _reference_factors(self, rng: np.random.Generator) -> dict[str, float]:
        """How each reference mean changes if half of the region is read, and out of place."""
        names = [name for name in dict.fromkeys(self.divisors.values()) if name != NONE]
        factors = {name: 1 + GIVEN_NUMBER_ERROR * rng.choice((-1, 1)) for name in names}
        if (region := self.crops.reference) is None:
            return factors
        along = (np.argwhere(region.mask) * region.spacing) @ _directions(rng, 1)[0]
        box, half = Box.of_crop(region), region.mask.copy()
        half[region.mask] = along >= np.median(along)
        for column, channel in enumerate(self.values):
            if channel in names and channel not in self.given:
                read = box.sample(box.image(region.values[column]), self._shift(rng))[half]
                if np.isfinite(read).any():
                    whole = region.values[column][region.mask]
                    factors[channel] = region_mean(read) / region_mean(whole)
        return factors


def disturb(
    tumour: Disturbable, model: SomLvqClassifier, rng: np.random.Generator
) -> dict[str, Any]:
    """One tumour's prediction, and what each kind of error does to it in each trial.

    A map's move is the share of voxels that would have to change neuron to restore it. The score
    is that of the undisturbed prediction's class, so a fall is a move towards flipping.
    """

    def assess(hits: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[Any], NDArray[Any]]:
        maps = model.mapper_.maps_from_hits(hits)
        scores = model.classifier_.decision_function(maps)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return hits / hits.sum(axis=1, keepdims=True), scores, model.classifier_.predict(maps)

    shares, scores, (prediction,) = assess(model.mapper_.hits([tumour.voxels((), rng)]))
    column = list(model.classes_).index(prediction)
    plans = {kind: [kind] for kind in tumour.kinds}
    if len(plans) > 1:
        plans[TOGETHER] = tumour.kinds
    outcomes = {}
    for name, kinds in plans.items():
        trials = range(tumour.sizes.trials)
        hits = np.concatenate([model.mapper_.hits([tumour.voxels(kinds, rng)]) for _ in trials])
        new_shares, new_scores, predictions = assess(hits)
        outcomes[name] = {
            "map_moves": np.abs(new_shares - shares).sum(axis=1) / 2,
            "score_moves": new_scores[:, column] - scores[0, column],
            "flips": int(np.count_nonzero(predictions != prediction)),
        }
    return {"prediction": str(prediction), "score": float(scores[0, column]), "kinds": outcomes}


def summarise(subjects: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """For each kind of error: typical and large moves, and the subjects that ever flipped."""
    summary = {}
    for kind in subjects[0]["kinds"]:
        outcomes = [subject["kinds"][kind] for subject in subjects]
        maps, scores = (
            np.abs(np.concatenate([outcome[key] for outcome in outcomes]))
            for key in ("map_moves", "score_moves")
        )
        flipped = [row["subject"] for row in subjects if row["kinds"][kind]["flips"]]
        summary[kind] = {
            "map_move": {"median": np.median(maps), "p95": np.percentile(maps, 95)},
            "score_move": {"median": np.median(scores), "p95": np.percentile(scores, 95)},
            "trials": len(maps),
            "flips": sum(outcome["flips"] for outcome in outcomes),
            "flipped": flipped,
            "subjects_flipped": proportion(len(flipped), len(subjects)),
        }
    return summary


def _directions(rng: np.random.Generator, count: int) -> NDArray[np.float64]:
    vectors = rng.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
