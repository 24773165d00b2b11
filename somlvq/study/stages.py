"""One subject's cached stages: alignment, crops, calibrated voxels and radiomic features."""

import hashlib
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from somlvq.errors import InputError
from somlvq.evaluate.baselines import channel_percentiles
from somlvq.io.digest import file_digest, subject_sources
from somlvq.io.scans import Scans
from somlvq.output import replacing
from somlvq.prepare.calibrate import channels_read, tumour_voxels
from somlvq.prepared import Alignment, Crops
from somlvq.report.quality import subject_picture
from somlvq.settings.study import Settings
from somlvq.study.cache import Cache, Value
from somlvq.subject import Subject


@dataclass(frozen=True, eq=False)
class Stages:
    """Each stage is worked out when first asked for, and no image is decoded for a cached one."""

    subject: Subject
    channels: tuple[str, ...]
    settings: Settings
    cache: Cache

    @cached_property
    def scans(self) -> Scans:
        return Scans(self.subject, self.channels)

    @cached_property
    def key(self) -> list[Any]:
        """All that the alignment depends on: content, not paths or dates."""
        subject, calibration = self.subject, self.settings.calibration
        read = channels_read(subject, self.channels, calibration)
        return [
            {column: _digest(source) for column, source in subject_sources(subject, read).items()},
            [subject.id, subject.site, subject.fixed_channel, self.channels, read],
            [subject.drawn_on, subject.reference_drawn_on, subject.reference_tissue],
            subject.reference_seed if isinstance(subject.reference_seed, tuple) else None,
            {name: word for name, word in subject.transforms.items() if isinstance(word, str)},
            [self.settings.registration, calibration.method, calibration.seed_channel],
        ]

    @cached_property
    def alignment(self) -> Alignment:
        # A message names files, so a subject with a problem is looked at afresh each time.
        return self.cache.fetch("alignments", self.key, lambda: self._aligned[0], keep=_is_sound)

    @cached_property
    def crops(self) -> Crops:
        sound = _is_sound(self.alignment)
        return self.cache.fetch("crops", self.key, lambda: self._aligned[1], keep=lambda _: sound)

    @property
    def picture(self) -> bytes:
        """The quality-control JPEG."""

        def draw() -> NDArray[np.uint8]:
            return np.frombuffer(subject_picture(self.alignment, self.crops), np.uint8)

        sound = _is_sound(self.alignment)
        return self.cache.fetch("pictures", self.key, draw, keep=lambda _: sound).tobytes()

    @cached_property
    def acquisitions(self) -> dict[str, Any]:
        def read() -> dict[str, Any]:
            return {channel: self.scans.acquisition(channel) for channel in self.channels}

        return self.cache.fetch("acquisitions", self.key, read)

    def voxels(self, values: Mapping[str, float]) -> tuple[Path, NDArray[np.float64]]:
        """The .npy file of the voxels divided by `values`, and their percentiles."""
        key = [self.key, values]
        path = self.cache.path("voxels", key, ".npy")

        def write() -> tuple[str, NDArray[np.float64]]:
            voxels = tumour_voxels(self.crops, values)
            with replacing(path) as scratch:
                np.save(scratch, voxels)
            return _checksum(path), channel_percentiles(voxels)

        checksum, percentiles = self.cache.fetch("voxels", key, write)
        if not path.exists() or _checksum(path) != checksum:
            write()
        return path, percentiles

    def features(
        self, parameters: dict[str, Any], contours: tuple[str, ...]
    ) -> tuple[NDArray[np.float64], list[str]]:
        """Radiomic features, a row for the mask and for each other contour, and any remarks."""

        def extract() -> tuple[NDArray[np.float64], list[str]]:
            from somlvq.radiomics.contours import contour_features

            return with_remarks(contour_features, self.scans, self.alignment, parameters, contours)

        return self.cache.fetch("features", [self.key, parameters, contours], extract)

    @cached_property
    def _aligned(self) -> tuple[Alignment, Crops]:
        from somlvq.prepare.align import align_subject

        return align_subject(self.scans, self.settings.registration, self.settings.calibration)


def with_remarks(extract: Callable[..., Value], *arguments: Any) -> tuple[Value, list[str]]:
    """Features with their warnings as text, which can be cached and reported."""
    from somlvq.radiomics.limits import RadiomicsWarning

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", RadiomicsWarning)
        return extract(*arguments), list(dict.fromkeys(str(each.message) for each in caught))


def _is_sound(alignment: Alignment) -> bool:
    return not alignment.problems


def _digest(source: Any) -> str | None:
    """None for a file that cannot be read; the scans then say why, with all their problems."""
    try:
        return file_digest(source)
    except (InputError, OSError):
        return None


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
