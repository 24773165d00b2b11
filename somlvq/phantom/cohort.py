"""Planning a volume-matched synthetic cohort, and writing its scans and manifest."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.output import write_bytes, write_text
from somlvq.parallel import Workers
from somlvq.phantom.anatomy import CHANNELS, Abdomen, draw_abdomen
from somlvq.phantom.scanner import Series, Size, cortex_mask, plan_series, scan, tumour_mask

PAPER_COHORTS = (18, 6, 10)
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Case:
    """A synthetic subject. Everything about it follows from these fields."""

    number: int
    seed: int
    cohort: str
    sarcomatoid: bool
    volume_ml: float

    @property
    def id(self) -> str:
        return f"synthetic-{self.number:02d}"

    def random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng((self.seed, self.number, stream))

    def abdomen(self) -> Abdomen:
        rng = self.random(0)
        return draw_abdomen(rng, self.sarcomatoid, self.volume_ml * rng.uniform(0.94, 1.06))

    def series(self, size: Size) -> dict[str, Series]:
        return plan_series(self.random(1), size)


def write_cohort(
    folder: Path | str,
    *,
    full_size: bool = False,
    tiny: bool = False,
    cohorts: tuple[int, int, int] = PAPER_COHORTS,
    seeds: bool = False,
    seed: int = 0,
    workers: Workers | None = None,
) -> Path:
    """Write synthetic scans and `folder/data_manifest.csv`, and return the manifest's path.

    Parameters
    ----------
    full_size, tiny
        320×260×72 volumes, or coarse ones for tests. The anatomy is the same at every size.
    cohorts
        How many training, validation and test subjects.
    seeds
        Give each reference as a point in the cortex instead of a mask.
    """
    cases = plan_cohort(cohorts, seed)
    manifest = Path(folder) / "data_manifest.csv"
    text = manifest_text(cases, seeds=seeds)
    size: Size = "full" if full_size else "tiny" if tiny else "default"
    notice = manifest.with_name("SYNTHETIC.txt")
    written = {manifest: text, notice: f"Synthetic scans of {size} size, from seed {seed}.\n"}
    if any(path.exists() and path.read_bytes() != new.encode() for path, new in written.items()):
        raise InputError(
            f"{manifest} already lists another cohort and was left as it is. Choose another folder."
        )
    write = partial(_write_case, folder=manifest.parent, size=size)
    list((workers or Workers()).map(write, cases, "Writing synthetic scans"))
    for path, new in written.items():
        write_text(path, new)
    return manifest


def plan_cohort(cohorts: tuple[int, int, int] = PAPER_COHORTS, seed: int = 0) -> list[Case]:
    """Pairs of one tumour of each class and equal volume, spread alike in every cohort."""
    cases: list[Case] = []
    for cohort, count in zip(("train", "validation", "test"), cohorts, strict=True):
        for row in range(count):
            quantile = (row // 2 + 0.5) / ((count + 1) // 2)
            volume_ml = 15 + 812 * quantile**1.5
            cases.append(Case(len(cases) + 1, seed, cohort, row % 2 == 1, volume_ml))
    return cases


def manifest_text(cases: list[Case], *, seeds: bool = False, prefix: str = "") -> str:
    """The manifest of these cases, with `prefix` before every path."""
    header = ["subject", "label", "cohort", *(f"image_{channel}" for channel in CHANNELS), "mask"]
    rows = [[*header, "reference_seed" if seeds else "reference", "reference_tissue", "age", "sex"]]
    for case in cases:
        *files, reference = (
            f"{prefix}{case.id}/{name}.nii.gz" for name in (*CHANNELS, "tumour", "cortex")
        )
        if seeds:
            point = case.abdomen().reference.point_in_cortex(0, 0)
            reference = "LPS {:.1f} {:.1f} {:.1f}".format(*point)
        rng = case.random(2)
        age, sex = str(rng.integers(42, 82)), "male" if rng.random() < 0.65 else "female"
        label = "sRCC" if case.sarcomatoid else "nsRCC"
        rows.append([case.id, label, case.cohort, *files, reference, "renal cortex", age, sex])
    return "".join(",".join(row) + "\n" for row in rows)


def _write_case(case: Case, folder: Path, size: Size) -> None:
    abdomen, visit, noise = case.abdomen(), case.series(size), case.random(3)

    def write(name: str, values: NDArray[Any], series: Series) -> None:
        image = nibabel.Nifti1Image(values.T, LPS_TO_RAS @ series.grid.index_to_frame)
        image.set_qform(image.affine, "scanner")
        image.set_sform(image.affine, "scanner")
        image.header.set_xyzt_units("mm")
        content = igzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
        write_bytes(folder / case.id / f"{name}.nii.gz", content)

    for channel, series in visit.items():
        write(channel, scan(abdomen, series, noise), series)
    write("tumour", tumour_mask(abdomen, visit["t2w"]), visit["t2w"])
    write("cortex", cortex_mask(abdomen, visit["t2w"]), visit["t2w"])
