"""Every intensity and texture feature of one image."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.radiomics.features.directional import directional_features
from somlvq.radiomics.features.emphasis import emphasis_features
from somlvq.radiomics.features.firstorder import first_order_features
from somlvq.radiomics.features.lattice import Lattice
from somlvq.radiomics.features.levels import (
    assign_levels,
    count_levels,
    edges_by_count,
    edges_by_width,
)
from somlvq.radiomics.features.neighbours import neighbour_matrices, ngtdm_features
from somlvq.radiomics.features.zones import zone_matrix
from somlvq.radiomics.limits import MAX_LEVELS
from somlvq.radiomics.names import FEATURES

*_STARTS, N_PLACES = accumulate(map(len, FEATURES.values()), initial=0)
PLACES = {
    family: slice(start, start + len(names))
    for start, (family, names) in zip(_STARTS, FEATURES.items(), strict=True)
}


class Band:
    """One image's values in a region, binned. Valid until the lattice is given another."""

    def __init__(
        self,
        name: str,
        samples: NDArray[np.floating],
        lattice: Lattice,
        spacing: tuple[float, ...],
        setting: Mapping[str, Any],
    ) -> None:
        self.lattice, self.spacing, self.setting = lattice, spacing, setting
        ordered = samples.copy()
        ordered.sort()
        self.ordered = ordered.astype(np.float64, copy=False)
        self.lowest, self.highest = self.ordered.item(0), self.ordered.item(-1)
        edges = self._edges(name, samples.dtype)
        assign_levels(samples.astype(np.float64, copy=False), edges, lattice.where, lattice.levels)
        self.n_levels = int(edges.searchsorted(self.highest, "right"))
        below = self.ordered.searchsorted(edges[: self.n_levels + 1])
        self.histogram = np.subtract(below[1:], below[:-1], dtype=np.float64)

    def _edges(self, name: str, precision: np.dtype) -> NDArray[np.float64]:
        lowest, highest, width = self.lowest, self.highest, self.setting["binWidth"]
        if not math.isfinite(highest - lowest):
            raise InputError(
                f"The {name} image is not finite inside the mask: its filter overflows or is "
                "undefined for these intensities. Remove it from imageType, or set normalize."
            )
        if self.setting["binCount"]:
            return edges_by_count(lowest, highest, self.setting["binCount"], precision)
        n_levels = count_levels(lowest, highest, width)
        if not n_levels <= MAX_LEVELS:
            raise InputError(
                f"binWidth {width:g} cuts the {name} image, which runs from {lowest:.4g} to "
                f"{highest:.4g} inside the mask, into {n_levels:,.0f} grey levels; the limit is "
                f"{MAX_LEVELS:,}. Set binWidth to about {(highest - lowest) / 64:.2g}, or set "
                "binCount: 32."
            )
        return edges_by_width(lowest, highest, width)

    def features(self, chosen: Mapping[str, Sequence[str]]) -> NDArray[np.float64]:
        """All values of each chosen class, at its `PLACES` and in the order of `FEATURES`."""
        found = np.empty(N_PLACES)
        lattice, n_levels, setting = self.lattice, self.n_levels, self.setting
        if "firstorder" in chosen:
            found[PLACES["firstorder"]] = first_order_features(
                self.ordered, self.histogram, setting["voxelArrayShift"], math.prod(self.spacing)
            )
        if "glcm" in chosen or "glrlm" in chosen:
            glcm, glrlm = found[PLACES["glcm"]], found[PLACES["glrlm"]]
            weighting, with_mcc = setting["weightingNorm"], "MCC" in chosen.get("glcm", ())
            directional_features(lattice, n_levels, self.spacing, weighting, with_mcc, glcm, glrlm)
            if self.histogram.item(-1) == len(self.ordered):
                glcm[-1] = 1.0  # the MCC of one grey level, by convention
        if "glszm" in chosen:
            zones, sizes = zone_matrix(lattice, n_levels)
            found[PLACES["glszm"]] = emphasis_features(zones[None], sizes)[0]
        if "gldm" in chosen or "ngtdm" in chosen:
            dependences, differences = neighbour_matrices(lattice, n_levels, setting["gldm_a"])
            found[PLACES["gldm"]] = emphasis_features(dependences[None])[0, : len(FEATURES["gldm"])]
            found[PLACES["ngtdm"]] = ngtdm_features(self.histogram, differences, len(self.ordered))
        return found
