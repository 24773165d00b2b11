"""Neurons as files that ITK-SNAP and 3D Slicer open: NIfTI images and colour tables."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from numpy.typing import NDArray

from somlvq.io.grid import RAS_TO_LPS, Matrix
from somlvq.output import write_bytes, write_csv, write_text


def write_nifti(path: Path, values: NDArray[Any], index_to_lps: Matrix) -> None:
    """Write (z, y, x) values as .nii.gz, with the geometry in both of the header's forms."""
    image = nibabel.Nifti1Image(values.T, None)
    image.set_qform(RAS_TO_LPS @ index_to_lps, "scanner")
    image.set_sform(RAS_TO_LPS @ index_to_lps, "scanner")
    image.header.set_xyzt_units("mm")
    write_bytes(path, igzip.compress(image.to_bytes(), 1, mtime=0))


def neuron_names(cohort: Mapping[str, Any]) -> list[str]:
    """Each neuron's number and words, without the characters that colour tables give a meaning."""
    return [
        " ".join(re.sub(r"[^\w%+().,:-]", " ", f"Neuron {number}: {words}").split())
        for number, words in enumerate(cohort["neurons"]["words"], 1)
    ]


def write_colour_tables(folder: Path, cohort: Mapping[str, Any]) -> None:
    """Name and colour each label as the viewer does. A voxel's label is its neuron's number."""
    neurons = cohort["neurons"]
    snap = ["# ITK-SnAP Label Description File", '0 0 0 0 0 0 0 "Clear Label"']
    slicer = ["# Color table file neurons_slicer.ctbl", "0 Background 0 0 0 0"]
    for label, name in enumerate(neuron_names(cohort), 1):
        colour = " ".join(map(str, neurons["colours"][label - 1]))
        snap.append(f'{label} {colour} 1 1 1 "{name}"')
        slicer.append(f"{label} {name.replace(' ', '_')} {colour} 255")
    write_text(folder / "neurons_itksnap.txt", "\n".join(snap) + "\n")
    write_text(folder / "neurons_slicer.ctbl", "\n".join(slicer) + "\n")

    places = np.ndindex(*cohort["grid"])
    write_csv(
        folder / "neurons.csv",
        ["neuron", "row", "column", "words", *(channel["name"] for channel in cohort["channels"])],
        (
            [at + 1, row + 1, column + 1, neurons["words"][at], *neurons["values"][at]]
            for at, (row, column) in enumerate(places)
        ),
    )
