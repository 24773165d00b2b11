"""The global stage: a rigid fit of the whole moving image to the whole fixed one."""

from functools import cached_property

import numpy as np

from somlvq_registration.evidence import above_chance
from somlvq_registration.fixed import FixedImage
from somlvq_registration.optimise import RIGID, Peak, climb
from somlvq_registration.search import best_shifts
from somlvq_registration.transforms import IDENTITY, Array, separation, translation, turned
from somlvq_registration.verdict import LEAST_EVIDENCE
from somlvq_registration.volume import Volume

MOST_STEPS = 48  # of the overview's resolution, searched to either side; bounds time and memory
TILTS = np.radians(20) * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
CONVINCING = 8.0  # standard errors above chance
AGREE_MM = 8.0
CLEARLY_BETTER = 1.2


class WholeFit:
    """Each result is worked out when first asked for, and serves every region."""

    def __init__(self, fixed: FixedImage, moving: Volume) -> None:
        self._fixed, self._moving = fixed, moving

    @cached_property
    def rough(self) -> Array:
        """The nearest peak to the headers' alignment."""
        return self._climb(IDENTITY, 0.5).matrix

    @cached_property
    def candidates(self) -> list[Array]:
        """That peak, settled; before it, any clearly better one that ignores the origins."""
        best = settled = self._climb(self.rough, 0.01)
        for tilt in TILTS:
            found = max((self._climb(start, 0.5) for start in self._searched(tilt)), key=_strength)
            if _strength(found) > CLEARLY_BETTER * _strength(best):
                best = self._climb(found.matrix, 0.01)
            agree = separation(found.matrix, settled.matrix, self._fixed.volume.corners) < AGREE_MM
            if _strength(best) > CONVINCING or (
                agree and best is settled and _strength(best) > LEAST_EVIDENCE
            ):
                break
        return [settled.matrix] if best is settled else [best.matrix, settled.matrix]

    @cached_property
    def polished(self) -> Array:
        """The best candidate at three times the resolution, for when no local fit follows."""
        patches = self._fixed.fine_patches
        finer = self._moving.smoothed(self._moving.corners, patches.steps.min())
        return climb(patches, finer, self.candidates[0], RIGID, 30, 0.02).matrix

    @cached_property
    def _overview(self) -> Volume:
        return self._moving.smoothed(self._moving.corners, self._fixed.resolution)

    def _searched(self, tilt: Array) -> list[Array]:
        fixed, moving = self._fixed, self._moving
        extents = [np.ptp(v.corners @ fixed.volume.axes, axis=0) for v in (fixed.volume, moving)]
        reach = np.minimum(np.maximum(*extents) / 2, MOST_STEPS * fixed.resolution)
        turn = IDENTITY.copy()
        turn[:3, :3] += turned(np.cross(np.eye(3), tilt))
        centred = translation(moving.centre) @ turn @ translation(-fixed.volume.centre)
        return [centred, *best_shifts(fixed.template, self._overview, centred, reach, 3)]

    def _climb(self, start: Array, tolerance: float) -> Peak:
        steps = 30 if tolerance < 0.1 else 15
        return climb(self._fixed.patches, self._overview, start, RIGID, steps, tolerance)


def _strength(peak: Peak) -> float:
    return max(0.0, above_chance(peak).strength)
