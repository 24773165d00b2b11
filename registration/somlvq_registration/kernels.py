"""The compiled loops. They share a file because numba's cache does not see across files.

Volumes are float32, C-ordered (z, y, x); indices are (x, y, z); NaN means "no data".
"""

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

# Everything but "nnan" and "ninf": NaN must survive, as it marks missing data.
_kernel = njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)
ZERO, HALF, ONE, NAN = np.float32(0), np.float32(0.5), np.float32(1), np.float32(np.nan)
RUN = 272  # samples worked on at a time; not a power of two, so rows share no cache sets
FLAT = np.float32(0.005**2)  # variance, in a standardised volume, that counts as no structure
CAP = np.float32(0.9)  # keeps a perfect patch from outvoting the rest


@_kernel
def blur(
    source: Floats, taps: Floats, reach: Indices, first: Indices, stride: Indices, out: Floats
) -> None:
    """Filter along each axis with its row of `taps`; keep every `stride`-th voxel from `first`."""
    nz, ny, nx = source.shape
    plane = np.empty((ny, nx), np.float32)
    row = np.empty(nx + 2 * reach[0], np.float32)
    margin, step = uint64(reach[0]), uint64(stride[0])
    for k in range(out.shape[0]):
        plane.fill(0)
        for tap in range(2 * reach[2] + 1):
            weight = taps[2, tap]
            z = uint64(min(max(first[2] + k * stride[2] + tap - reach[2], 0), nz - 1))
            for y in range(ny):
                for x in range(nx):
                    plane[y, x] += weight * source[z, y, x]
        for j in range(out.shape[1]):
            row.fill(0)
            for tap in range(2 * reach[1] + 1):
                weight = taps[1, tap]
                line = uint64(min(max(first[1] + j * stride[1] + tap - reach[1], 0), ny - 1))
                for x in range(nx):
                    row[uint64(x) + margin] += weight * plane[line, x]
            for x in range(reach[0]):
                row[x], row[nx + reach[0] + x] = row[margin], row[nx + reach[0] - 1]
            for tap in range(2 * reach[0] + 1):
                weight, start = taps[0, tap], uint64(first[0] + tap)
                for i in range(out.shape[2]):
                    out[k, j, i] += weight * row[start + uint64(i) * step]


@_kernel
def place(
    centres: NDArray[np.float64],
    offsets: NDArray[np.float64],
    matrix: NDArray[np.float64],
    out: Floats,
) -> None:
    """Fill `out` (3, n, p) with where `matrix` sends each centre (n, 3) plus each offset (p, 3)."""
    along = np.empty(len(offsets), np.float32)
    for axis in range(3):
        x, y, z, shift = matrix[axis, 0], matrix[axis, 1], matrix[axis, 2], matrix[axis, 3]
        for i in range(len(offsets)):
            along[i] = x * offsets[i, 0] + y * offsets[i, 1] + z * offsets[i, 2]
        for n in range(len(centres)):
            at = np.float32(x * centres[n, 0] + y * centres[n, 1] + z * centres[n, 2] + shift)
            for i in range(len(offsets)):
                out[axis, n, i] = at + along[i]


@_kernel
def interpolate(volume: Floats, samples: Floats) -> None:
    """Sample trilinearly, in place: `samples` (4, n) starts with x, y and z in its first rows.

    It ends with the slopes along x, y and z, and the values. A volume reaches half a voxel beyond
    its outer voxels' centres; further out the value is NaN. Only the middle loop below touches the
    volume, so that the other two compile to vector instructions.
    """
    nz, ny, nx = volume.shape
    flat = volume.reshape(volume.size)
    dx, dy, dz = uint64(nx > 1), uint64(nx * (ny > 1)), uint64(nx * ny * (nz > 1))
    cell, work = np.empty(RUN, np.int32), np.empty(12 * RUN, np.float32)
    for start in range(0, samples.shape[1], RUN):
        count, base = min(RUN, samples.shape[1] - start), uint64(start)
        cell.fill(0)
        work[11 * RUN :].fill(0)
        for axis in range(3):
            size = volume.shape[2 - axis]
            last, corner = np.float32(size - 1), np.int32(max(size - 2, 0))
            pitch = np.int32(1 if axis == 0 else nx if axis == 1 else nx * ny)
            fractions = work[(8 + axis) * RUN : (9 + axis) * RUN]
            for i in range(count):
                at = samples[axis, base + uint64(i)]
                inside = (at >= -HALF) & (at <= last + HALF)
                work[11 * RUN + i] += ZERO if inside else NAN
                at = at if at > ZERO else ZERO
                at = at if at < last else last
                whole = min(np.int32(at), corner)
                fractions[i] = at - np.float32(whole)
                cell[i] += whole * pitch
        for i in range(count):
            low = uint64(cell[i])
            high = low + dx
            work[i], work[RUN + i] = flat[low], flat[high]
            work[2 * RUN + i], work[3 * RUN + i] = flat[low + dy], flat[high + dy]
            work[4 * RUN + i], work[5 * RUN + i] = flat[low + dz], flat[high + dz]
            work[6 * RUN + i], work[7 * RUN + i] = flat[low + dy + dz], flat[high + dy + dz]
        for i in range(RUN):
            u, v, w = work[8 * RUN + i], work[9 * RUN + i], work[10 * RUN + i]
            c00, c01, c10, c11 = work[i], work[2 * RUN + i], work[4 * RUN + i], work[6 * RUN + i]
            x00, x01 = work[RUN + i] - c00, work[3 * RUN + i] - c01
            x10, x11 = work[5 * RUN + i] - c10, work[7 * RUN + i] - c11
            near, far = c00 + u * x00, c10 + u * x10
            y0, y1 = c01 + u * x01 - near, c11 + u * x11 - far
            near, far = near + v * y0, far + v * y1
            x0, x1 = x00 + v * (x01 - x00), x10 + v * (x11 - x10)
            work[i] = x0 + w * (x1 - x0)
            work[RUN + i] = y0 + w * (y1 - y0)
            work[2 * RUN + i] = far - near
            work[3 * RUN + i] = near + w * (far - near) + work[11 * RUN + i]
        for row in range(4):
            for i in range(count):
                samples[row, base + uint64(i)] = work[uint64(row * RUN + i)]


@_kernel
def explain(samples: Floats, basis: Floats, out: Floats) -> None:
    """Regress each patch of `samples` (4, n, p) on its two orthonormal `basis` rows (2, n, p).

    A column of `out` (11, n), zeroed beforehand, gets 1 if the patch has data, the share of its
    variance that is explained, the score's slope for a shift along x, y and z, and its Gauss-Newton
    curvature (xx, xy, xz, yy, yz, zz; sign reversed). The score is -log(1 - CAP × share).
    """
    size = samples.shape[2]
    each = ONE / np.float32(size)
    for patch in range(samples.shape[1]):
        mean = mx = my = mz = ZERO
        for i in range(size):
            mx += samples[0, patch, i]
            my += samples[1, patch, i]
            mz += samples[2, patch, i]
            mean += samples[3, patch, i]
        if np.isnan(mean):
            continue
        mean, mx, my, mz = mean * each, mx * each, my * each, mz * each
        total, linear, square = FLAT * np.float32(size), ZERO, ZERO
        for i in range(size):
            value = samples[3, patch, i] - mean
            total += value * value
            linear += value * basis[0, patch, i]
            square += value * basis[1, patch, i]
        share = (linear * linear + square * square) / total
        gx = gy = gz = xx = xy = xz = yy = yz = zz = ZERO
        for i in range(size):
            pull = linear * basis[0, patch, i] + square * basis[1, patch, i]
            pull -= share * (samples[3, patch, i] - mean)
            x, y = samples[0, patch, i] - mx, samples[1, patch, i] - my
            z = samples[2, patch, i] - mz
            gx, gy, gz = gx + pull * x, gy + pull * y, gz + pull * z
            xx, xy, xz = xx + x * x, xy + x * y, xz + x * z
            yy, yz, zz = yy + y * y, yz + y * z, zz + z * z
        scale = (CAP + CAP) / (total * (ONE - CAP * share))
        out[0, patch], out[1, patch] = ONE, share
        out[2, patch], out[3, patch], out[4, patch] = scale * gx, scale * gy, scale * gz
        scale *= share
        out[5, patch], out[6, patch], out[7, patch] = scale * xx, scale * xy, scale * xz
        out[8, patch], out[9, patch], out[10, patch] = scale * yy, scale * yz, scale * zz
