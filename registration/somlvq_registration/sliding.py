"""Notice a target that has moved against the tissue round it, which outvotes it in a local fit."""

from typing import NamedTuple

from somlvq_registration.evidence import above_chance, lead_over
from somlvq_registration.local import LocalFit, distinct, prepared, rival_among
from somlvq_registration.optimise import SHIFT, climb
from somlvq_registration.region import COARSE, FINE
from somlvq_registration.search import best_shifts
from somlvq_registration.transforms import separation
from somlvq_registration.verdict import NEAR_MM

LAGGING = 0.6  # a target that matches less well than this share of the whole region is suspect
REACH_MM = 13.0


class Slide(NamedTuple):
    fit: LocalFit
    mm: float
    is_clear: bool  # enough to act on, and not merely to mention


def find_slide(found: LocalFit) -> Slide | None:
    """A shift of the target alone that matches it better than `found` does, if there is one."""
    tight = found.region.tight
    own = above_chance(found.peak, tight.weight(found.peak.patches.centres))
    if own.mean > LAGGING * found.figures.match:
        return None
    alone = _fit_alone(found)
    mm = separation(alone.matrix, found.matrix, tight.points)
    lead = lead_over(alone.peak, found.matrix)
    if lead is None or not NEAR_MM < mm < REACH_MM:
        return None
    # Both are in standard errors. A small target has little of either to offer.
    evidence = above_chance(alone.peak).strength
    if lead.strength < 1.4 or evidence < 4:
        return None
    return Slide(alone, mm, lead.strength > 2 and evidence > 5.5)


def _fit_alone(found: LocalFit) -> LocalFit:
    region, moving = found.region.tight, found.moving
    patches, blurred = prepared(region, moving, COARSE, found.matrix, REACH_MM)
    fine = prepared(region, moving, FINE, found.matrix, REACH_MM)
    starts = [found.matrix, *best_shifts(region.template, blurred, found.matrix, REACH_MM, 3)]
    rough = distinct(region, (climb(patches, blurred, start, SHIFT, 6, 0.3) for start in starts))
    peaks = distinct(region, (climb(*fine, peak.matrix, SHIFT, 8, 0.05) for peak in rough))
    return LocalFit(region, moving, peaks[0], rival_among(peaks))
