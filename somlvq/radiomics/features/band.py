"""Every intensity and texture feature of one image."""

import math
from collections.abc import Mapping, Sequence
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
        self.ordered = np.sort(samples).astype(np.float64, copy=False)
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

    def features(self, chosen: Mapping[str, Sequence[str]]) -> dict[str, Sequence[float]]:
        """All values of each chosen class, in the order of `names.FEATURES`."""
        found: dict[str, Any] = {}
        if "firstorder" in chosen:
            found["firstorder"] = first_order_features(
                self.ordered,
                self.histogram,
                self.setting["voxelArrayShift"],
                math.prod(self.spacing),
            )
        if "glcm" in chosen or "glrlm" in chosen:
            found["glcm"], found["glrlm"] = directional_features(
                self.lattice,
                self.n_levels,
                self.spacing,
                self.setting["weightingNorm"],
                with_mcc="MCC" in chosen.get("glcm", ()),
            )
            if np.count_nonzero(self.histogram) == 1:
                found["glcm"][-1] = 1.0  # MCC, by convention
        if "glszm" in chosen:
            zones, sizes = zone_matrix(self.lattice, self.n_levels)
            found["glszm"] = emphasis_features(zones[None], sizes)[0].tolist()
        if "gldm" in chosen or "ngtdm" in chosen:
            dependences, differences = neighbour_matrices(
                self.lattice, self.n_levels, self.setting["gldm_a"]
            )
            found["gldm"] = emphasis_features(dependences[None])[0].tolist()
            found["ngtdm"] = ngtdm_features(self.histogram, differences, len(self.ordered))
        return found
