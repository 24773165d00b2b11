"""Telling a file's format from its content, and finding the files that belong to it."""

import os
from pathlib import Path
from typing import Literal

from somlvq.errors import InputError
from somlvq.io.limits import damaged, reading, unpacked
from somlvq.io.nifti import header_size, is_pair, pair_member

Format = Literal["folder", "dicom", "nifti", "nrrd", "metaimage", "imagej"]
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"BM", b"GIF8")


def is_dicom(start: bytes) -> bool:
    """Whether a file's first 132 bytes are DICOM's, with the preamble or, in old files, without."""
    is_bare = start[:2] in (b"\x02\0", b"\x08\0") and start[2:3] < b"\x20" and start[3:4] == b"\0"
    return start[128:132] == b"DICM" or (
        is_bare and (start[4:6].isupper() or start[5:8] == bytes(3))
    )


def format_of(path: Path) -> Format:
    with reading(path):
        if path.is_dir():
            return "folder"
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Name an image or a mask.")
        with unpacked(path) as stream:
            start = stream.read(540)
        if start[128:132] == b"DICM":
            return "dicom"
        if header_size(start) or (is_pair(path) and pair_member(path, ".hdr").exists()):
            return "nifti"
    if start.startswith(b"NRRD"):
        return "nrrd"
    if b"NDims" in start or start.startswith(b"ObjectType"):
        return "metaimage"
    if start.startswith((b"Iout", b"PK\x03\x04")):
        return "imagej"
    if is_dicom(start):
        return "dicom"
    if start.startswith(_PICTURES):
        raise InputError(
            f"{path} is a picture (TIFF, PNG or JPEG), which does not say where its voxels lie in "
            "the patient. Name the DICOM series, or a NIfTI, NRRD or MetaImage file."
        )
    if is_pair(path):
        raise InputError(f"{path} is missing its header {pair_member(path, '.hdr')}. Copy it too.")
    if not start:
        raise damaged(path, "it is empty")
    raise InputError(
        f"{path} is corrupt, or in no format that we read. Name a NIfTI, Analyze, NRRD, "
        "MetaImage or DICOM file, a DICOM folder, or ImageJ ROIs."
    )


def files_under(folder: Path) -> list[Path]:
    """The ordinary files in a folder and below it, in order, without hidden ones."""
    files, seen, waiting = [], set(), [folder]
    while waiting:
        here = waiting.pop()
        if (real := here.resolve()) in seen:  # Links may form a loop.
            continue
        seen.add(real)
        with reading(here), os.scandir(here) as entries:
            visible = sorted((e for e in entries if e.name[0] != "."), key=lambda e: e.name)
            files += [here / entry.name for entry in visible if entry.is_file()]
            waiting += [here / entry.name for entry in reversed(visible) if entry.is_dir()]
    return files


def dicom_files(path: Path) -> list[Path]:
    """The files that a DICOM path stands for: one slice stands for its series in that folder."""
    from somlvq.io.dicom.frames import read_contents
    from somlvq.io.dicom.series import split_series

    if path.is_dir():
        return files_under(path)
    if path.name.upper() == "DICOMDIR":
        return files_under(path.parent)
    frames = read_contents([path]).frames
    if len(frames) != 1:
        return [path]
    beside = read_contents(sorted(file for file in path.parent.iterdir() if file.is_file()))
    same = next((s for s in split_series(beside.frames) if any(f.path == path for f in s)), frames)
    return [*dict.fromkeys(frame.path for frame in same), *beside.faults]
