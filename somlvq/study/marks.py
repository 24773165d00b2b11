"""Hashes by which a subject is recognised under another name."""

import os
from contextlib import suppress
from pathlib import Path

from somlvq.archive import digest
from somlvq.subject import Subject


def content_marks(fingerprints: dict[str, str]) -> set[str]:
    """From the decoded scans. Masks are left out: two people's can be equal."""
    return {mark for column, mark in fingerprints.items() if column.startswith("image_")}


def place_marks(subject: Subject) -> set[str]:
    """From where the scans lie, which takes opening nothing."""
    return {digest(["place", str(source)]) for source in subject.images.values()}


def row_marks(subject: Subject, manifest: Path) -> set[str]:
    """The place marks, and others that survive moving the manifest together with its scans."""
    marks = place_marks(subject)
    for source in subject.images.values():
        with suppress(ValueError):  # on another drive
            relative = Path(os.path.relpath(source.path, manifest.parent)).as_posix()
            marks.add(digest(["row", subject.id, relative, source.selectors]))
    return marks


def patient_marks(subject: Subject) -> set[str]:
    """From the id, which means something only within one study."""
    return {digest(["patient", subject.group])}
