"""Reading images beside SimpleITK, and how `scan` grows: python benchmarks/reading.py

The best of several runs, with the files in the page cache. Elapsed times need an idle machine.
"""

import argparse
import gzip
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.data import get_testdata_file
from pydicom.uid import generate_uid

from somlvq import InputError, read_image
from somlvq.io.tables import read_table

Job = Callable[[], object]


def best_times(jobs: list[Job], repeats: int) -> np.ndarray:
    """For each job, run in turn with the others: elapsed and CPU seconds."""
    times = np.empty((repeats, len(jobs), 2))
    for repeat, number in np.ndindex(times.shape[:2]):
        start = time.perf_counter(), time.process_time()
        jobs[number]()
        times[repeat, number] = np.subtract((time.perf_counter(), time.process_time()), start)
    return times.min(axis=0)


def body(slices: int, side: int) -> np.ndarray:
    """A noisy ellipse in quieter air, which compresses about as an MR scan does."""
    y, x = np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    tissue = (x**2 + 2 * y**2 < 0.8) * (400 + 200 * np.sin(9 * x) * np.cos(7 * y))
    noise = np.random.default_rng(0).standard_normal((slices, side, side), np.float32)
    return np.abs(tissue + noise * np.where(tissue, 20, 4)).astype(np.int16)


def write_series(folder: Path, values: np.ndarray, patient: str = "P1") -> Path:
    """Slices under the header of pydicom's sample from a real MR scanner."""
    folder.mkdir(parents=True)
    dataset = pydicom.dcmread(str(get_testdata_file("MR_small.dcm", download=False)))
    dataset.PatientID, dataset.SeriesInstanceUID = patient, generate_uid()
    dataset.Rows, dataset.Columns = values.shape[1:]
    for number, plane in enumerate(values):
        dataset.SOPInstanceUID, dataset.InstanceNumber = generate_uid(), number + 1
        dataset.ImagePositionPatient = [0, 0, 2 * number]
        dataset.PixelData = plane.tobytes()
        dataset.save_as(folder / f"{number:04}.dcm")
    return folder


def itk_series(folder: Path) -> sitk.Image:
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))


def images(folder: Path, real: list[Path]) -> Iterator[tuple[str, Path]]:
    image = sitk.GetImageFromArray(body(100, 512))
    for name, stored in (
        ("lps.nii.gz", image),
        ("ras.nii.gz", sitk.DICOMOrient(image, "RAS")),
        ("sagittal.nii.gz", sitk.DICOMOrient(image, "PIR")),
        ("lps.nii", image),
        ("lps.nrrd", image),
        ("lps.mha", image),
    ):
        sitk.WriteImage(stored, folder / name, useCompression=name != "lps.nii", compressionLevel=1)
        yield f"512×512×100 {name}", folder / name
    for side in (512, 256):
        yield f"{side}×{side}×200 DICOM", write_series(folder / str(side), body(200, side))
    yield from ((path.name, path) for path in real)


def time_images(folder: Path, real: list[Path], repeats: int) -> None:
    print("| image | somlvq, s | SimpleITK, s | elapsed | CPU |\n|---|---|---|---|---|")
    for name, path in images(folder, real):
        peer = itk_series if path.is_dir() else sitk.ReadImage
        ours, theirs = best_times([partial(read_image, path), partial(peer, path)], repeats)
        elapsed, cpu = theirs / ours
        print(f"| {name} | {ours[0]:.3f} | {theirs[0]:.3f} | {elapsed:.1f}× | {cpu:.1f}× |")


def time_scan(folder: Path, repeats: int) -> None:
    from somlvq.study.scan import Request, scan_folder

    print("| files | scan, CPU s | per file, ms |\n|---|---|---|")
    request = Request(folder / "export", folder / "draft.csv", ["t2w=*"])
    values, written = body(50, 64), 0
    for patients in (10, 40, 160):
        for number in range(written, patients):
            write_series(request.folder / f"P{number:03}", values, f"P{number:03}")
        written, files = patients, patients * len(values)
        seconds = best_times([partial(scan_folder, request)], repeats)[0, 1]
        print(f"| {files:,} | {seconds:.2f} | {1000 * seconds / files:.2f} |", flush=True)


def time_table(folder: Path, repeats: int) -> None:
    import pandas

    def ours() -> object:
        table = read_table(path)
        return [table.numbers(column) for column in table.columns]

    path = folder / "features.csv"
    pandas.DataFrame(np.random.default_rng(0).normal(size=(500, 2000))).to_csv(path, index=False)
    mine, theirs = best_times([ours, partial(pandas.read_csv, path)], repeats)[:, 1]
    print(f"500×2,000 numbers, CPU s: somlvq {mine:.2f}, pandas {theirs:.2f}")


def time_refusals(folder: Path, repeats: int) -> None:
    def nifti(side: int) -> bytes:
        header = nibabel.Nifti1Image(np.zeros((1, 1, 1), np.int16), np.eye(4)).header
        header.set_data_shape((side,) * 3)
        return gzip.compress(header.binaryblock + bytes(1000))

    def refuse(read: Callable[[Path], object], path: Path) -> None:
        with suppress(InputError):
            read(path)
            raise AssertionError(f"{path} was accepted")

    flood = gzip.compress(b"1," * 2**23) * 256  # 4 GiB
    print("| refused | CPU s | peak, MB |\n|---|---|---|")
    for name, read, content in (
        ("an image that claims 30,000³ voxels", read_image, nifti(30_000)),
        ("a 100-byte image that claims 900³ voxels", read_image, nifti(900)),
        ("a small image that inflates to 4 GiB", read_image, nifti(8) + flood),
        ("a table that inflates to 4 GiB", read_table, flood),
    ):
        (path := folder / "input.gz").write_bytes(content)
        seconds = best_times([partial(refuse, read, path)], repeats)[0, 1]
        tracemalloc.start()
        refuse(read, path)
        print(f"| {name} | {seconds:.3f} | {tracemalloc.get_traced_memory()[1] / 1e6:.1f} |")
        tracemalloc.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, nargs="*", help="more images or DICOM folders to time")
    parser.add_argument("--only", choices=["images", "scan", "table", "refusals"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    parts: dict[str, Callable[..., None]] = {
        "images": partial(time_images, real=arguments.real),
        "scan": time_scan,
        "table": time_table,
        "refusals": time_refusals,
    }
    for name, run in parts.items():
        if arguments.only in (None, name):
            with tempfile.TemporaryDirectory() as folder:
                run(Path(folder), repeats=arguments.repeats)


if __name__ == "__main__":
    main()
