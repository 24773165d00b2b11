"""Every volume and contour under a folder, from the headers alone."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from somlvq.errors import InputError
from somlvq.io.acquisition import Acquisition, image_kind, seconds_of, site_name
from somlvq.io.dicom.frames import Contents, Frame, read_contents
from somlvq.io.dicom.series import split_series
from somlvq.io.dicom.volumes import (
    Frames,
    describe_volumes,
    earliest,
    is_scout,
    places_of,
    split_volumes,
    stack_affine,
)
from somlvq.io.formats import files_under
from somlvq.io.limits import MAX_HEADER_BYTES, reading
from somlvq.io.metaimage import metaimage_shape
from somlvq.io.nifti import nifti_shape
from somlvq.io.nrrd import nrrd_summary
from somlvq.io.volume import Segment, require_few
from somlvq.parallel import Workers
from somlvq.subject import Source

_SUFFIX = re.compile(r"(\.seg)?\.(nii|hdr|nrrd|nhdr|mha|mhd|roi|zip)(\.gz)?$", re.IGNORECASE)
_BATCH_FILES = 500


@dataclass(frozen=True, eq=False)
class Item:
    """A volume or a contour. `patient`, `study`, `day` and the UIDs are never to be shown."""

    source: Source
    description: str = ""  # a series' or a segment's name
    name: str = ""  # the file's name without its suffix; empty for a DICOM series
    is_contour: bool = False
    is_scout: bool = False
    number: str = ""
    volume: int = 0
    detail: str = ""
    acquisition: Acquisition = field(default_factory=Acquisition)
    fault: str = ""
    patient: str = ""
    study: str = ""
    day: str = ""
    series: str = ""
    drawn_on: frozenset[str] = frozenset()  # the series that a DICOM contour refers to

    @property
    def folder(self) -> Path:
        return self.source.path.parent if self.name else self.source.path


def survey(folder: Path) -> tuple[list[Item], dict[Path, InputError]]:
    """What lies under `folder`, and the files whose headers are damaged."""
    files = files_under(folder)
    batches = [files[at : at + _BATCH_FILES] for at in range(0, len(files), _BATCH_FILES)]
    items, dicom = [], Contents()
    for found, contents in Workers(1).map(_survey_files, batches, "Reading headers, in batches"):
        items += found
        dicom.frames += contents.frames
        dicom.faults |= contents.faults
    return items + list(_dicom_items(folder, dicom)), dicom.faults


def _survey_files(files: Sequence[Path]) -> tuple[list[Item], Contents]:
    contents = read_contents(file for file in files if not _SUFFIX.search(file.name))
    outlines = {outline.path: outline for outline in contents.outlines}
    items: list[Item] = []
    for file in files:
        try:
            if file in outlines:
                items += _outline_items(outlines[file])
            elif _SUFFIX.search(file.name):
                with reading(file):
                    items += _file_items(file)
        except InputError as error:
            contents.faults[file] = error
    return items, contents


def _file_items(path: Path) -> list[Item]:
    name, _, suffix, _ = _SUFFIX.split(path.name)[:4]
    item, suffix = Item(Source(path), name=name or path.name), suffix.lower()
    if suffix in ("roi", "zip"):
        from somlvq.io.imagej import load_rois

        return [replace(item, is_contour=True, detail=f"{len(load_rois(path))} ImageJ ROIs")]
    if suffix in ("nrrd", "nhdr"):
        shape, segments = nrrd_summary(path)
        if segments:
            return _segment_items(item, segments)
    else:
        shape = metaimage_shape(path) if suffix in ("mha", "mhd") else nifti_shape(path)
    item = replace(_with_sidecar(item), detail="×".join(map(str, shape[:3])))
    require_few(path, count := math.prod(shape[3:]))
    if count == 1:
        return [item]
    # A sidecar's time is that of the first volume alone.
    later = replace(item.acquisition, time=None)
    return [
        replace(
            item,
            source=Source(path, (("volume", str(n)),)),
            volume=n,
            acquisition=later if n else item.acquisition,
        )
        for n in range(count)
    ]


def _with_sidecar(item: Item) -> Item:
    """Add what dcm2niix or BIDS wrote into the .json file beside the image."""
    path, facts = item.source.path.with_name(f"{item.name}.json"), {}
    with reading(path):
        if path.is_file() and path.stat().st_size < MAX_HEADER_BYTES:
            facts = json.loads(path.read_bytes())
        description = str(facts.get("SeriesDescription") or facts.get("ProtocolName") or "")
        flags = "\\".join(facts.get("ImageType") or ())
        words = re.sub(r"sub[-_]?\w*?\d+|sub-[^_]+", "", item.name, flags=re.IGNORECASE)
        tesla = facts.get("MagneticFieldStrength")
        clock = [part.zfill(2) for part in str(facts.get("AcquisitionTime", "")).split(":")]
        acquisition = Acquisition(
            site=site_name(
                facts.get("Manufacturer", ""), tesla if isinstance(tesla, int | float) else None
            ),
            kind=image_kind(flags, description) or image_kind("", words),
            time=seconds_of("".join(clock)),
        )
    session = re.search(r"(?<![a-z])ses-[a-z0-9]+", item.name, re.IGNORECASE)
    return replace(
        item,
        description=description,
        number=str(facts.get("SeriesNumber", "")),
        acquisition=acquisition,
        day=session[0] if session else "",
        series=str(item.source.path),
    )


def _segment_items(item: Item, segments: Sequence[Segment]) -> list[Item]:
    names = Counter(segment.name for segment in segments)
    items = []
    for segment in segments:
        name = segment.name
        is_usable = names[name] == 1 and name and name == name.strip() and "::" not in name
        selector = ("segment", name) if is_usable else ("label", str(segment.value))
        source = Source(item.source.path, (selector,))
        items.append(replace(item, source=source, description=name, is_contour=True))
    return items


def _outline_items(outline: Frame) -> list[Item]:
    from somlvq.io.dicom.outlines import describe_outline

    segments, drawn_on = describe_outline(outline)
    item = Item(
        Source(outline.path),
        name=outline.path.stem,
        patient=outline.text("PatientID"),
        drawn_on=frozenset(drawn_on),
    )
    return _segment_items(item, segments)


def _dicom_items(root: Path, contents: Contents) -> Iterator[Item]:
    everything = split_series(contents.frames)
    folders = [{frame.path.parent for frame in series} for series in everything]
    # How many series, and how many of each number, a manifest cell naming a folder would find.
    held: Counter[tuple[Path, str | None]] = Counter()
    for series, own in zip(everything, folders, strict=True):
        above = {up for here in own for up in (here, *here.parents) if up.is_relative_to(root)}
        number = series[0].text("SeriesNumber")
        held.update((up, key) for up in above for key in (None, number))
    spoilt = {file.parent: file for file in contents.faults if not _SUFFIX.search(file.name)}
    for series, own in zip(everything, folders, strict=True):
        first, home = series[0], Path(os.path.commonpath(own))
        number, uid = first.text("SeriesNumber"), first.text("SeriesInstanceUID")
        selector = number if number and held[home, number] == 1 else uid
        item = Item(
            Source(home, (("series", selector),) if held[home, None] > 1 else ()),
            description=first.description,
            is_scout=all(map(is_scout, series)),
            number=number,
            acquisition=first.acquisition,
            fault=next((str(contents.faults[spoilt[f]]) for f in sorted(own) if f in spoilt), ""),
            patient=first.text("PatientID"),
            study=first.text("StudyInstanceUID"),
            day=first.moment[:8].strip("0") and first.moment[:8],
            series=uid,
        )
        try:
            yield from [item] if item.is_scout else _volume_items(item, split_volumes(series))
        except InputError as error:
            yield replace(item, fault=str(error))


def _volume_items(series: Item, volumes: Sequence[Frames]) -> Iterator[Item]:
    for index, (volume, text) in enumerate(zip(volumes, describe_volumes(volumes), strict=True)):
        slices, fault = [place[0] for place in places_of(volume)], series.fault
        try:
            stack_affine(series.source.path, slices)
        except InputError as error:
            fault = str(error)
        _, rows, columns = volume[0].file_shape
        facts = [f"{columns}×{rows}×{len(slices)}", text]
        facts += [f"{len(volume) - len(slices)} slices repeated"] * (len(volume) > len(slices))
        selectors = (("volume", str(index)),) if len(volumes) > 1 else ()
        yield replace(
            series,
            source=Source(series.source.path, series.source.selectors + selectors),
            volume=index,
            detail=", ".join(filter(None, facts)),
            acquisition=earliest(volume).acquisition,
            fault=fault,
        )
