"""What registration and calibration are worth, how steady the wand is, and what a subject costs.

python benchmarks/preparation.py ablation [SUBJECTS]   # synthetic; by default the demo's 34
python benchmarks/preparation.py wand                  # synthetic, and ../shared/data/abdomen
python benchmarks/preparation.py cost                  # one full-size subject; Linux only
"""

import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from sklearn.model_selection import RepeatedStratifiedKFold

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
from somlvq.settings.preparation import CalibrationSettings, RegistrationSettings
from somlvq.settings.study import Settings
from somlvq.study.cache import Cache
from somlvq.study.stages import Stages
from somlvq.subject import Source

ABDOMEN = Path(__file__).resolve().parents[2] / "shared" / "data" / "abdomen"
SEEDS = 20


def ablation(folder, count=None):
    cohorts, seed = ((int(count), 0, 0), 1) if count else (PAPER_COHORTS, 0)
    manifest = read_manifest(write_cohort(folder, cohorts=cohorts, seed=seed))
    variants = {"both": [], "no registration": [], "no calibration": []}
    verdicts = Counter()
    for subject in manifest.subjects:
        scans = Scans(subject, manifest.channels)
        for name, method in (("no registration", "header"), ("both", "local")):
            alignment, crops = align_subject(
                scans, RegistrationSettings(method=method), CalibrationSettings()
            )
            values = divisor_values(subject, alignment, PAPER_DIVISORS)
            variants[name].append(tumour_voxels(crops, values))
        variants["no calibration"].append(tumour_voxels(crops, dict.fromkeys(values, 1.0)))
        for fits in (alignment.fits, alignment.reference_fits):
            verdicts.update(fit.verdict for fit in fits.values())
    print("fits:", dict(verdicts))

    labels = np.array([subject.label == "sRCC" for subject in manifest.subjects])
    wins = {name: pairs_won(tumours, labels) for name, tumours in variants.items()}
    rng = np.random.default_rng(0)
    for name, won in wins.items():
        # Each class's subjects are redrawn, and with them the pairs that they are in.
        draws = [np.ix_(*(rng.integers(n, size=n) for n in won.shape)) for _ in range(2000)]
        losses = [np.nanmean((wins["both"] - won)[draw]) for draw in draws]
        low, high = np.percentile(losses, (2.5, 97.5))
        loss = np.nanmean(wins["both"] - won)
        print(f"{name:16} AUC {np.nanmean(won):.2f}  loss {loss:.2f} ({low:.2f} to {high:.2f})")


def pairs_won(tumours, labels):
    """How often each positive outscored each negative when both were held out; NaN if never."""
    won, met = np.zeros((2, len(labels), len(labels)))
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0)
    for taught, held in folds.split(labels, labels):
        model = SomLvqClassifier().fit([tumours[row] for row in taught], labels[taught])
        scores = model.decision_function([tumours[row] for row in held])
        won[np.ix_(held, held)] += scores[:, None] > scores
        met[np.ix_(held, held)] += 1
    return (won / np.where(met, met, np.nan))[np.ix_(labels, ~labels)]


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
    fixed = Box.of(sitk.ReadImage(images[0].path))
    z, y, x = np.argwhere(sitk.GetArrayFromImage(sitk.ReadImage(usual.mask.path))).mean(0, int)

    def box_mask(name, place):
        mask, path = np.zeros(fixed.shape, np.uint8), Path(folder) / f"{name}.nii.gz"
        mask[place] = 1
        sitk.WriteImage(fixed.image(mask), path)
        return Source(path)

    many = dict(usual.images)
    for number in range(8):
        copy = Path(folder) / f"{number}.nii.gz"
        many[f"c{number}"] = Source(shutil.copy(images[1 + number % 3].path, copy))
    small = box_mask("small", np.s_[z : z + 2, y : y + 5, x : x + 5])
    huge = box_mask("huge", np.s_[4:-4, 1:-1, 8:-8])
    seed = tuple(plan_cohort((2, 0, 0))[0].abdomen().reference.point_in_cortex(0, 0).tolist())
    row = partial(replace, usual)
    subjects = {
        "4 channels": usual,
        "4 channels, from a seed": row(reference=None, reference_seed=seed),
        "1 channel": row(images={"t2w": images[0]}),
        "12 channels": row(images=many),
        "4 channels, small": row(mask=small),
        "4 channels, huge": row(mask=huge),
        "12 channels, huge": row(images=many, mask=huge),
    }
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for name, line in zip(subjects, fresh.map(subject_cost, subjects.values()), strict=True):
            print(f"{name:24} {line}", flush=True)


def subject_cost(subject, repeats=3):
    """From the files to cached crops, voxels and picture, beside SimpleITK's reading."""
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    channels = tuple(subject.images)
    divisors = {name: PAPER_DIVISORS.get(name, "t1w") for name in channels}
    times = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            ticks = [time.process_time()]
            for source in subject.sources.values():
                sitk.ReadImage(source.path)
            ticks.append(time.process_time())
            stages = Stages(subject, channels, Settings(), Cache(Path(cache)))
            alignment = stages.alignment
            stages.voxels(divisor_values(subject, alignment, divisors))
            ticks.append(time.process_time())
            assert stages.picture and not alignment.problems, alignment.problems
            times.append(np.diff([*ticks, time.process_time()]))
    read, prepared, drawn = np.min(times, axis=0)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
    return (
        f"{alignment.n_voxels:9,} voxels  SimpleITK {read:.2f} s  prepared {prepared:.2f} s  "
        f"picture {drawn:.2f} s  ratio {(prepared + drawn) / read:.1f}  peak {peak:.0f} MiB"
    )


if __name__ == "__main__":
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        {"ablation": ablation, "wand": wand, "cost": cost}[sys.argv[1]](scratch, *sys.argv[2:])
