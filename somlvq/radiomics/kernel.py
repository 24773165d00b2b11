"""How the engine's loops are compiled."""

import numpy as np
from numba import njit

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

# Rounds exactly as written: one last bit can move a voxel into another grey level.
exact_kernel = njit(**_OPTIONS)
# May reorder sums and fuse multiplications, which lets them vectorise.
kernel = njit(**_OPTIONS, fastmath={"reassoc", "contract", "nsz"})

# An unsigned index spares numba's test for a negative one, which would stop a loop vectorising.
at = np.uintp
