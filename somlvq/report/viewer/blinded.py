"""A copy of a viewer from which no label, prediction or score can be worked out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from somlvq.report.viewer.casefile import read_case, store_case
from somlvq.report.viewer.index import CaseRecord, read_cohort, write_page

# Named one by one, so that nothing added to the open viewer later can slip through. The prototypes
# stay out too: with them, a case's map would give its score.
HARMLESS = ("classes", "channels", "grid", "neurons")


def write_blinded(viewer: Path, out: Path, reading: str, cases: Mapping[str, CaseRecord]) -> Path:
    """Copy `cases` from `viewer` under their codes, in the order given, and return the page."""
    cohort = read_cohort(viewer)
    blinded = {key: cohort[key] for key in HARMLESS} | {
        "title": f"Blinded reading {reading}",
        "reading": reading,
        "cases": [
            {
                "subject": code,
                "file": store_case(out, code, _images_only(read_case(viewer, record.file))),
                "volume_ml": record.volume_ml,
                "map": record.map,
            }
            for code, record in cases.items()
        ],
    }
    return write_page(out, blinded, ("reading",))


def _images_only(case: Mapping[str, Any]) -> dict[str, Any]:
    boxes = {region: case[region] and _unplaced(case[region]) for region in ("tumour", "reference")}
    return boxes | {"means": case["means"]}


def _unplaced(box: dict[str, Any]) -> dict[str, Any]:
    """Drop the position in the scanner, by which a case could be found among the scans."""
    index_to_lps = np.array(box["index_to_lps"])
    index_to_lps[:3, 3] = 0
    return box | {"index_to_lps": index_to_lps.tolist()}
