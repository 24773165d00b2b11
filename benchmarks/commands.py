"""Every command that reads images, on synthetic cohorts of awkward shapes.

python benchmarks/commands.py FOLDER [CORNER ...]

Each is set beside its floor: starting Python with the libraries, and SimpleITK reading its input.
"""

import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from running import run
from scipy import ndimage

from somlvq.io.manifest import read_manifest
from somlvq.output import write_csv

LIBRARIES = "import numba, SimpleITK, sklearn.base"


@dataclass(frozen=True)
class Corner:
    channels: int = 3
    classes: int = 2
    subjects: int = 16
    voxels: int = 20_000
    shape: tuple[int, int, int] = (48, 192, 192)
    slice_mm: float = 3.0
    dicom: bool = False
    settings: str = ""


CORNERS = {
    "plain": Corner(),
    "dicom": Corner(dicom=True),
    "1-channel": Corner(channels=1),
    "12-channels": Corner(channels=12),
    "30x30-map": Corner(settings="som.shape = [30, 30]"),
    "5-classes": Corner(classes=5, subjects=32),
    "50-voxels": Corner(voxels=50),
    "5M-voxels": Corner(
        voxels=5_000_000, shape=(240, 240, 240), slice_mm=0.8, subjects=8, channels=2
    ),
}


def write_dicom(image: sitk.Image, folder: Path, series: str) -> None:
    folder.mkdir()
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for z in range(image.GetDepth()):
        plane = image[:, :, z]
        position = "\\".join(map(str, image.TransformIndexToPhysicalPoint((0, 0, z))))
        tags = {"0008|0060": "MR", "0020|000e": series, "0020|0013": str(z), "0020|0032": position}
        for tag, text in (tags | {"0020|0037": "1\\0\\0\\0\\1\\0"}).items():
            plane.SetMetaData(tag, text)
        writer.SetFileName(str(folder / f"{z}.dcm"))
        writer.Execute(plane)


def write_subject(corner: Corner, number: int, folder: Path) -> list[str]:
    """A smooth random body, seen through another curve by each channel, with a round tumour."""
    rng, spacing = np.random.default_rng(number), np.array([0.8, 0.8, corner.slice_mm])
    coarse = rng.normal(size=(corner.shape * spacing[::-1] / 8).astype(int))
    body = ndimage.zoom(coarse.astype(np.float32), np.divide(corner.shape, coarse.shape), order=1)
    radius = (corner.voxels * spacing.prod() * 3 / 4 / np.pi) ** (1 / 3)
    axes = np.ogrid[tuple(slice(-(n // 2), n - n // 2) for n in corner.shape)]
    mask = sum((a * mm) ** 2 for a, mm in zip(axes, spacing[::-1], strict=True)) < radius**2
    body += mask * (1 + 0.2 * (number % corner.classes))
    folder.mkdir(parents=True)

    def write(values: np.ndarray, name: str, dicom: bool = False) -> str:
        image = sitk.GetImageFromArray(values)
        image.SetSpacing(spacing)
        if dicom:
            write_dicom(image, folder / name, f"2.25.{number + 1}{name}")
        else:
            sitk.WriteImage(image, folder / (name := f"{name}.nii.gz"))
        return f"{folder.name}/{name}"

    names = []
    for channel in range(corner.channels):
        noise = 8 * rng.standard_normal(corner.shape, np.float32)
        values = 500 + 300 * (-1) ** channel * np.tanh(body / 2 - channel / 20) + noise
        names.append(write(values.astype(np.int16), str(channel), corner.dicom))
    return [*names, write(mask.astype(np.uint8), "mask")]


def write_cohort(corner: Corner, folder: Path) -> Path:
    manifest = folder / "manifest.csv"
    if not manifest.exists():
        shutil.rmtree(folder, ignore_errors=True)
        images = (f"image_c{channel}" for channel in range(corner.channels))
        header = ["subject", "label", "cohort", *images, "mask"]
        rows = [
            [
                f"synthetic-{n}",
                f"class {n % corner.classes}",
                "test" if n >= corner.subjects * 0.75 else "train",
                *write_subject(corner, n, folder / str(n)),
            ]
            for n in range(corner.subjects)
        ]
        write_csv(folder / "one.csv", header, rows[:1])
        write_csv(manifest, header, rows)
    return manifest


def reading_seconds(manifest: Path) -> float:
    """For one subject, on one thread."""
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    start = time.perf_counter()
    for source in read_manifest(manifest).subjects[0].sources.values():
        series = source.path.is_dir() and sitk.ImageSeriesReader.GetGDCMSeriesFileNames(source.path)
        sitk.ReadImage(series or source.path)
    return time.perf_counter() - start


def time_corner(name: str, folder: Path, starting: float) -> None:
    corner = CORNERS[name]
    manifest, out = write_cohort(corner, folder), folder / "out"
    shutil.rmtree(out, ignore_errors=True)
    (folder / "somlvq-spent.jsonl").unlink(missing_ok=True)
    settings, study = folder / "settings.toml", out / "study"
    settings.write_text(f'calibration.method = "none"\n{corner.settings}')
    everyone, reading = corner.subjects, reading_seconds(manifest)
    commands = [
        (everyone, "check", manifest),
        (0.75 * everyone, "train", manifest, "--out", study, "--settings", settings),
        (0.25 * everyone, "test", study),
        (1, "predict", study, folder / "one.csv", "--out", out / "predictions.csv"),
        (everyone, "features", manifest, "--params", "mri", "--out", out / "features.csv"),
    ]
    if name == "plain":
        pair = folder / "0/0.nii.gz", folder / "0/1.nii.gz", "--mask", folder / "0/mask.nii.gz"
        commands += [
            (0, "--help"),
            (everyone, "split", manifest, "--out", out / "split.csv", "--test", 0),
            (1, "register", *pair, "--out", out / "fit.tfm"),
            (0.75 * everyone, "robustness", study),
            (everyone, "export", study, "--out", out / "labels"),
            (0, "blind", study, "--out", out / "blind"),
        ]
    for subjects, *command in commands:
        result = run(*command)
        times = result.seconds / (starting + subjects * reading)
        slowest = sorted(result.stages.items(), key=lambda stage: -stage[1])[:3]
        stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in slowest)
        print(f"{name} {command[0]}: {result}, {times:.1f} times the floor ({stages})", flush=True)


if __name__ == "__main__":
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", LIBRARIES], check=True)
    starting = time.perf_counter() - began
    print(f"Starting Python with the libraries takes {starting:.2f} s")
    for name in sys.argv[2:] or CORNERS:
        time_corner(name, Path(sys.argv[1]).absolute() / name, starting)
