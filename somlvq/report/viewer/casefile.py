"""One case's file: its crops, each tumour voxel's neuron, and the reason for its prediction."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from somlvq.output import file_stem, write_bytes
from somlvq.prepare.calibrate import tumour_voxels
from somlvq.prepared import Crops
from somlvq.report.viewer.boxes import pack_box
from somlvq.report.viewer.preview import preview_strip
from somlvq.report.viewer.scripts import as_script, read_script

if TYPE_CHECKING:
    from somlvq.model import SomLvqClassifier

CASES = "cases"


def write_case(
    folder: Path,
    subject: str,
    crops: Crops,
    divisors: Mapping[str, float],
    classifier: "SomLvqClassifier",
) -> str:
    """Write one tumour into the viewer at `folder`, and return the name for its `CaseRecord`.

    `divisors` holds the number that calibrates each channel, in channel order.
    """
    voxels = tumour_voxels(crops, divisors)
    explanation = classifier.explain(voxels)
    neurons = np.zeros(crops.tumour.mask.shape, np.uint16)
    neurons[crops.tumour.mask] = explanation.neurons + 1
    reference = crops.reference
    tumour = pack_box(crops.tumour, divisors.values(), neurons)
    case = {
        "means": [float(channel.mean()) for channel in voxels.T],
        "tumour": tumour,
        "reference": reference
        and pack_box(reference, divisors.values(), reference.mask.astype(np.uint16)),
        "reason": {
            "towards": str(explanation.label),
            "against": str(explanation.rival),
            "shares": explanation.shares.tolist(),
            "offset": float(explanation.offset),
        },
    }
    name = store_case(folder, file_stem(subject), case)
    windows = [
        np.multiply(channel["window"], divisor).tolist()
        for channel, divisor in zip(tumour["channels"], divisors.values(), strict=True)
    ]
    write_bytes(folder / CASES / f"{name}.jpg", preview_strip(crops.tumour, windows))
    return name


def store_case(folder: Path, stem: str, case: Mapping[str, Any]) -> str:
    """Name a file by its content, so that the old index stays true until the new replaces it."""
    content = as_script("somlvqCase", case)
    name = f"{stem}-{xxhash.xxh3_64_hexdigest(content)}"
    write_bytes(folder / CASES / f"{name}.js", content)
    return name


def read_case(folder: Path, name: str) -> dict[str, Any]:
    return read_script(folder / CASES / f"{name}.js")
