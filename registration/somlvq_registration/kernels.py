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
ALMOST = np.float32(1 - 2e-7)  # keeps a sample on the last voxel within the last cell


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
    """Sample trilinearly at every centre (n, 3) plus every offset (p, 3).

    `out` (n, 4, p) gets the value and its slope along x, y and z. A volume reaches half a voxel
    beyond its outer voxels' centres; further out the value is NaN.
    """
    nz, ny, nx = volume.shape
    flat = volume.reshape(volume.size)
    row, plane = uint64(nx), uint64(nx * ny)
    dx, dy, dz = uint64(nx > 1), row * uint64(ny > 1), plane * uint64(nz > 1)
    lx, ly, lz = np.float32(nx - 1), np.float32(ny - 1), np.float32(nz - 1)
    for patch in range(centres.shape[0]):
        cx, cy, cz = centres[patch, 0], centres[patch, 1], centres[patch, 2]
        for i in range(offsets.shape[0]):
            x, y, z = cx + offsets[i, 0], cy + offsets[i, 1], cz + offsets[i, 2]
            if not (x >= ZERO and x < lx and y >= ZERO and y < ly and z >= ZERO and z < lz):
                inside = abs(x - lx * HALF) <= lx * HALF + HALF
                inside &= abs(y - ly * HALF) <= ly * HALF + HALF
                inside &= abs(z - lz * HALF) <= lz * HALF + HALF
                if not inside:
                    out[patch, 0, i] = np.nan
                    continue
                x = ZERO if x < ZERO else x if x < lx else lx * ALMOST
                y = ZERO if y < ZERO else y if y < ly else ly * ALMOST
                z = ZERO if z < ZERO else z if z < lz else lz * ALMOST
            ix, iy, iz = np.int32(x), np.int32(y), np.int32(z)
            u, v, w = x - np.float32(ix), y - np.float32(iy), z - np.float32(iz)
            at = uint64(iz) * plane + uint64(iy) * row + uint64(ix)
            c00, c01, c10, c11 = flat[at], flat[at + dy], flat[at + dz], flat[at + dz + dy]
            at += dx
            x00, x01 = flat[at] - c00, flat[at + dy] - c01
            x10, x11 = flat[at + dz] - c10, flat[at + dz + dy] - c11
            near, far = c00 + u * x00, c10 + u * x10
            y0, y1 = c01 + u * x01 - near, c11 + u * x11 - far
            near, far = near + v * y0, far + v * y1
            x0, x1 = x00 + v * (x01 - x00), x10 + v * (x11 - x10)
            out[patch, 0, i] = near + w * (far - near)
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
