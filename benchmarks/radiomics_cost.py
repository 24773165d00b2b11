"""How the radiomics engine's time and memory grow, and what its first run and a cohort cost.

python benchmarks/radiomics_cost.py growth
python benchmarks/radiomics_cost.py compile
python benchmarks/radiomics_cost.py cohort MANIFEST   # the default settings, as in `train`
"""

import os
import sys
import tempfile
import time
import tracemalloc

import numpy as np
import SimpleITK as sitk
from scipy import ndimage


def tumour(n_voxels):
    """A textured synthetic ball at 0.9 × 0.9 × 1.2 mm, which every setting resamples."""
    spacing = np.array([0.9, 0.9, 1.2])
    radius = (3 * n_voxels / (4 * np.pi)) ** (1 / 3)  # in mm, so that it has n_voxels at 1 mm
    sides = np.ceil((2 * radius + 20) / spacing).astype(int)
    x, y, z = (np.arange(n) - n / 2 for n in sides)
    inside = (1.2 * z[:, None, None]) ** 2 + (0.9 * y[:, None]) ** 2 + (0.9 * x) ** 2 < radius**2
    noise = np.random.default_rng(0).standard_normal(inside.shape, np.float32)
    values = 300 + 300 * inside + 400 * ndimage.uniform_filter(noise, 3)
    pair = [sitk.GetImageFromArray(a) for a in (values.astype(np.int16), inside.astype(np.uint8))]
    for image in pair:
        image.SetSpacing(spacing.tolist())
    return pair


def cpu_seconds(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def growth():
    from somlvq import extract_features

    print("| voxels at 1 mm | seconds | µs a voxel | peak, MB | bytes a voxel |")
    for n_voxels in 5_000, 50_000, 500_000, 5_000_000:
        job = *tumour(n_voxels), "1691"
        seconds = min(
            cpu_seconds(extract_features, *job) for _ in range(2 if n_voxels > 1e6 else 5)
        )
        tracemalloc.start()
        extract_features(*job)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"| {n_voxels:,} | {seconds:.3f} | {1e6 * seconds / n_voxels:.2f} | {peak / 1e6:.0f} "
            f"| {peak / n_voxels:.0f} |"
        )


def first_run():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        from numba import njit

        from somlvq import extract_features
        from somlvq.radiomics.spline import sample_affine

        images, block = tumour(5_000), np.zeros((5, 5, 5))
        print(f"numba's own start: {cpu_seconds(njit(lambda: 0)):.1f} s")
        seconds = cpu_seconds(extract_features, *images, "mri")
        seconds += cpu_seconds(
            sample_affine, block.__getitem__, block.shape, np.eye(4)[:3], (2,) * 3
        )
        print(f"mri, with a registered channel: {seconds:.1f} s")
        print(f"then 1691: {cpu_seconds(extract_features, *images, '1691'):.1f} s")


def cohort(path):
    from somlvq.io.manifest import read_manifest
    from somlvq.io.scans import Scans
    from somlvq.prepare.align import align_subject
    from somlvq.radiomics.channels import subject_features
    from somlvq.radiomics.parameters import load_parameters
    from somlvq.settings.preparation import CalibrationSettings, RegistrationSettings

    manifest, parameters, seconds = read_manifest(path), load_parameters("mri"), []
    for subject in manifest.subjects[:12]:
        scans = Scans(subject, manifest.channels)
        settings = RegistrationSettings(), CalibrationSettings(method="none")
        job = scans, align_subject(scans, *settings)[0], parameters
        seconds.append(min(cpu_seconds(subject_features, *job) for _ in range(2)))
    print(f"ms a subject: median {1000 * np.median(seconds):.0f}, most {1000 * max(seconds):.0f}")


if __name__ == "__main__":
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    {"growth": growth, "compile": first_run, "cohort": cohort}[sys.argv[1]](*sys.argv[2:])
