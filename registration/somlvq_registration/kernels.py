"""The compiled loops. They share a file because numba's cache does not see across files.

Volumes are float32, C-ordered (z, y, x); indices are (x, y, z); NaN means "no data".
"""

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# Everything but "nnan" and "ninf": NaN must survive, as it marks missing data.
_kernel = njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)


@_kernel
def filter_rows(source: Floats, starts: NDArray[np.int64], taps: Floats, out: Floats) -> None:
    """Add to `out[:, i]` the rows of `source` from `starts[i]` on, weighted by `taps[i]`."""
    for block in range(out.shape[0]):
        for row in range(out.shape[1]):
            for tap in range(taps.shape[1]):
                weight = taps[row, tap]
                line = uint64(starts[row] + tap)
                for column in range(out.shape[2]):
                    out[block, row, column] += weight * source[block, line, column]


@_kernel
def interpolate(volume: Floats, centres: Floats, offsets: Floats, out: Floats) -> None:
    """Sample trilinearly at every centre (n, 3) plus every offset (3, p).

    `out` (n, 4, p) gets the value and its slope along x, y and z. A volume reaches half a voxel
    beyond its outer voxels' centres; further out the value is NaN.
    """
    nz, ny, nx = volume.shape
    flat = volume.reshape(volume.size)
    size = offsets.shape[1]
    dx, dy, dz = uint64(nx > 1), uint64(nx * (ny > 1)), uint64(nx * ny * (nz > 1))
    first = np.empty(size, np.int32)
    corner = np.empty((8, size), np.float32)
    # Separate passes, so that all but the one that loads the corners are vectorised.
    for patch in range(centres.shape[0]):
        for i in range(size):
            first[i] = 0
            out[patch, 0, i] = ZERO
        for axis in range(2, -1, -1):
            length = np.int32(volume.shape[2 - axis])
            centre, last = centres[patch, axis], np.float32(length - 1)
            last_cell = last - ONE if length > 1 else ZERO
            for i in range(size):
                position = centre + offsets[axis, i]
                inside = position if position > ZERO else ZERO
                inside = inside if inside < last else last
                cell = np.floor(inside if inside < last_cell else last_cell)
                first[i] = first[i] * length + np.int32(cell)
                out[patch, 1 + axis, i] = inside - cell
                out[patch, 0, i] += ZERO if abs(position - inside) <= HALF else np.float32(np.nan)
        for i in range(size):
            at = uint64(first[i])
            corner[0, i], corner[1, i] = flat[at], flat[at + dx]
            corner[2, i], corner[3, i] = flat[at + dy], flat[at + dy + dx]
            at += dz
            corner[4, i], corner[5, i] = flat[at], flat[at + dx]
            corner[6, i], corner[7, i] = flat[at + dy], flat[at + dy + dx]
        for i in range(size):
            u, v, w = out[patch, 1, i], out[patch, 2, i], out[patch, 3, i]
            x00, x01 = corner[1, i] - corner[0, i], corner[3, i] - corner[2, i]
            x10, x11 = corner[5, i] - corner[4, i], corner[7, i] - corner[6, i]
            near, far = corner[0, i] + u * x00, corner[4, i] + u * x10
            y0, y1 = corner[2, i] + u * x01 - near, corner[6, i] + u * x11 - far
            near, far = near + v * y0, far + v * y1
            x0, x1 = x00 + v * (x01 - x00), x10 + v * (x11 - x10)
            out[patch, 0, i] += near + w * (far - near)
            out[patch, 1, i] = x0 + w * (x1 - x0)
            out[patch, 2, i] = y0 + w * (y1 - y0)
            out[patch, 3, i] = far - near


@_kernel
def explain(samples: Floats, basis: Floats, floor: np.float32, out: Floats) -> None:
    """Regress each patch of `samples` (from `interpolate`) on its two orthonormal `basis` rows.

    A row of `out` gets the share of variance explained, its slope for a shift along x, y and z,
    and its Gauss-Newton curvature (3×3, sign reversed). `floor` is added to the variance.
    """
    size = samples.shape[2]
    share_of = ONE / np.float32(size)
    for patch in range(samples.shape[0]):
        mean = mx = my = mz = ZERO
        for i in range(size):
            mean += samples[patch, 0, i]
            mx += samples[patch, 1, i]
            my += samples[patch, 2, i]
            mz += samples[patch, 3, i]
        mean, mx, my, mz = mean * share_of, mx * share_of, my * share_of, mz * share_of
        total, linear, square = floor * np.float32(size), ZERO, ZERO
        for i in range(size):
            value = samples[patch, 0, i] - mean
            total += value * value
            linear += value * basis[patch, 0, i]
            square += value * basis[patch, 1, i]
        share = (linear * linear + square * square) / total
        gx = gy = gz = xx = xy = xz = yy = yz = zz = ZERO
        for i in range(size):
            pull = linear * basis[patch, 0, i] + square * basis[patch, 1, i]
            pull -= share * (samples[patch, 0, i] - mean)
            x, y = samples[patch, 1, i] - mx, samples[patch, 2, i] - my
            z = samples[patch, 3, i] - mz
            gx, gy, gz = gx + pull * x, gy + pull * y, gz + pull * z
            xx, xy, xz = xx + x * x, xy + x * y, xz + x * z
            yy, yz, zz = yy + y * y, yz + y * z, zz + z * z
        scale = (ONE + ONE) / total
        out[patch, 0] = share
        out[patch, 1], out[patch, 2], out[patch, 3] = scale * gx, scale * gy, scale * gz
        for i, moment in enumerate((xx, xy, xz, xy, yy, yz, xz, yz, zz)):
            out[patch, 4 + i] = scale * share * moment
