"""How large a job may be."""

MAX_LEVELS = 4096  # a co-occurrence matrix has the square of this many cells
MAX_BOX_VOXELS = 60_000_000  # five times the box of a 5-litre tumour at 1 mm
MAX_DISTANCE = 10  # in voxels; the number of directions grows with its cube
FEWEST_USEFUL_LEVELS = 4
