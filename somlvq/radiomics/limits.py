"""How large a job may be, and how coarse."""

MAX_LEVELS = 4096  # a co-occurrence matrix has the square of this many cells
MAX_BOX_VOXELS = 60_000_000  # five times the box of a 5-litre tumour at 1 mm
MAX_BOX_SIDE = 10_000  # in voxels
MAX_DISTANCE = 10  # in voxels; the number of directions grows with its cube
FEWEST_USEFUL_LEVELS = 4


class RadiomicsWarning(UserWarning):
    """The settings suit this image so badly that some features are meaningless or missing."""
