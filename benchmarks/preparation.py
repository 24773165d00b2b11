"""What registration and calibration are worth, how steady the wand is, and what a subject costs.

python benchmarks/preparation.py ablation [SUBJECTS]   # synthetic; by default the demo's 34
python benchmarks/preparation.py wand                  # synthetic, and ../shared/data/abdomen
python benchmarks/preparation.py cost
"""

import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

from somlvq import SomLvqClassifier
from somlvq.io.grid import moved
from somlvq.io.manifest import read_manifest
from somlvq.io.scans import Scans
from somlvq.phantom import write_cohort
from somlvq.phantom.cohort import PAPER_COHORTS, plan_cohort
from somlvq.phantom.scanner import scan
from somlvq.prepare.align import align_subject
from somlvq.prepare.calibrate import PAPER_DIVISORS, divisor_values, tumour_voxels
from somlvq.prepare.grids import Box
from somlvq.prepare.wand import grow
from somlvq.report.quality import subject_picture
from somlvq.settings.preparation import CalibrationSettings, RegistrationSettings
from somlvq.subject import Source, Subject

ABDOMEN = Path(__file__).resolve().parents[2] / "shared" / "data" / "abdomen"
SEEDS = 20


def ablation(folder, count=None):
    cohorts, seed = ((int(count), 0, 0), 1) if count else (PAPER_COHORTS, 0)
    manifest = read_manifest(write_cohort(folder, cohorts=cohorts, seed=seed))
    variants = {"both": [], "no registration": [], "no calibration": []}
    for subject in manifest.subjects:
        scans = Scans(subject, manifest.channels)
        for name, method in (("no registration", "header"), ("both", "local")):
            alignment, crops = align_subject(
                scans, RegistrationSettings(method=method), CalibrationSettings()
            )
            values = divisor_values(subject, alignment, PAPER_DIVISORS)
            variants[name].append(tumour_voxels(crops, values))
        variants["no calibration"].append(tumour_voxels(crops, dict.fromkeys(values, 1.0)))
    labels = [subject.label for subject in manifest.subjects]
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0)
    for name, tumours in variants.items():
        model = SomLvqClassifier(random_state=0)
        auc = cross_val_score(model, tumours, labels, cv=folds, scoring="roc_auc").mean()
        print(f"{name:16} AUC {auc:.3f}", flush=True)


def grown_means(image, inside, tolerated, rng, **options):
    """Grow from random voxels of `inside`: the means, the shares in `tolerated`, the faults."""
    grid, means, shares, faults = Box.of(image), [], [], []
    for index in rng.choice(np.argwhere(inside)[:, ::-1], SEEDS):
        grown = grow(image, moved(grid.affine, index), **options)
        if grown.fault:
            faults.append("leaked" if "leaked" in grown.fault else "other")
            continue
        box = Box.of(grown.region)
        mask = box.sample_mask(grown.region)
        means.append(box.sample(image)[mask].mean())
        shares.append(box.sample_mask(grid.image(tolerated))[mask].mean())
    return np.array(means), shares, faults


def wand(_):
    rng = np.random.default_rng(11)
    for name, noise, shading in (("as the demo", 0, 0), ("noisy, shaded", 0.3, 0.25)):
        ranges, purities, refused, start = [], [], 0, time.process_time()
        cases = plan_cohort((10, 0, 0), seed=11)
        for case in cases:
            abdomen, series = case.abdomen(), case.series("default")["art"]
            across, within = series.grid.along([[0, 0.01, 0.01]])
            ramp = (across.T + within).reshape(series.grid.shape)
            values = scan(abdomen, series, rng) * (1 + shading * ramp)
            values += noise * series.gain * rng.standard_normal(values.shape, np.float32)
            place, lattice = series.view(abdomen.reference)
            cortex = np.zeros(values.shape, np.float32)
            cortex[place] = abdomen.reference.cortex(lattice, series.blur_mm)
            image = Box(values.shape[::-1], series.grid.index_to_frame).image(values)
            means, shares, faults = grown_means(
                image, cortex > 0.6, cortex > 0.5, rng, arterial=True
            )
            ranges.append(np.ptp(means) / means.mean())
            purities += shares
            refused += len(faults)
        each = (time.process_time() - start) / (SEEDS * len(cases))
        print(
            f"{name}: range of means {np.median(ranges):.1%} (worst {max(ranges):.1%}); in cortex "
            f"at least {min(purities):.1%}; refused {refused} of {SEEDS * len(cases)}; {each:.2f} s"
        )
    for scan_folder in sorted(path.parent for path in ABDOMEN.glob("*/image.nii.gz")):
        image = sitk.ReadImage(scan_folder / "image.nii.gz")
        for side, label in (("left", 3), ("right", 2)):
            if (labels := scan_folder / "labels.nii.gz").exists():
                kidney = sitk.GetArrayFromImage(sitk.ReadImage(labels)) == label
            else:
                outline = sitk.ReadImage(scan_folder / f"kidney_{side}.nii.gz")
                kidney = sitk.GetArrayFromImage(outline) > 0
            near = ndimage.binary_dilation(kidney)
            means, shares, faults = grown_means(image, ndimage.binary_erosion(kidney), near, rng)
            kept = f"kept {len(means)}"
            if len(means):
                kept += (
                    f", inside at least {min(shares):.1%}, range {np.ptp(means) / means.mean():.1%}"
                )
            print(scan_folder.name, side, kept, {f: faults.count(f) for f in set(faults)})


def cost(folder):
    manifest = read_manifest(write_cohort(folder, full_size=True, cohorts=(2, 0, 0)))
    usual = manifest.subjects[0]
    images = list(usual.images.values())
    many = {f"c{number}": images[number and 1 + number % 3] for number in range(12)}
    fixed = Box.of(sitk.ReadImage(images[0].path))
    huge = np.zeros(fixed.shape, np.uint8)
    huge[1:-1, 5:-5, 15:-15] = 1
    sitk.WriteImage(fixed.image(huge), Path(folder) / "huge.nii.gz")
    seed = tuple(plan_cohort((2, 0, 0))[0].abdomen().reference.point_in_cortex(0, 0))
    row = partial(Subject, "s", images=usual.images, mask=usual.mask, reference=usual.reference)
    subjects = {
        "4 channels": row(),
        "4 channels, from a seed": row(reference=None, reference_seed=seed),
        "12 channels": row(images=many),
        "5 M voxels": row(mask=Source(Path(folder) / "huge.nii.gz")),
    }
    for name, subject in subjects.items():
        paths = [source.path for source in subject.sources.values()]
        scans = Scans(subject, list(subject.images))
        align = partial(align_subject, scans, RegistrationSettings(), CalibrationSettings())
        alignment, crops = align()
        tracemalloc.start()
        align()
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        print(
            f"{name:24} {alignment.n_voxels:9,} voxels  SimpleITK reads in "
            f"{best(partial(read_all, paths)):.2f} s  aligned in {best(align):.2f} s  picture "
            f"{best(partial(subject_picture, alignment, crops)):.3f} s  arrays {peak:.0f} MiB"
        )


def read_all(paths):
    for path in paths:
        sitk.ReadImage(path)


def best(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        {"ablation": ablation, "wand": wand, "cost": cost}[sys.argv[1]](scratch, *sys.argv[2:])
