"""One subject's files, each decoded once and only when asked for."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import SimpleITK as sitk

from somlvq.errors import InputError, Problem, ProblemsError
from somlvq.io.acquisition import Acquisition
from somlvq.io.cohort import empty_cell
from somlvq.io.coverage import coverage_problem, mask_indices, values_at
from somlvq.io.digest import fingerprint, subject_sources
from somlvq.io.grid import Grid, Matrix, bounding_box, moved
from somlvq.io.images import as_image, open_path, read_volume
from somlvq.io.landmarks import read_point, read_transform
from somlvq.io.masks import read_mask_with_notes
from somlvq.subject import Source, Subject

Value = TypeVar("Value")


class Scans:
    """The images and masks of a manifest row.

    A method that cannot give its result raises `ProblemsError`, naming the subject and column.
    The fixed channel, and any on which a contour was drawn, are read even if not in `channels`.
    """

    def __init__(
        self, subject: Subject, channels: Sequence[str], *, as_stored: bool = False
    ) -> None:
        self.subject, self.channels, self.as_stored = subject, tuple(channels), as_stored
        self.fixed_channel = subject.fixed_channel
        self.drawn_on = subject.drawn_on or self.fixed_channel
        self.reference_drawn_on = subject.reference_drawn_on or self.fixed_channel
        self._results: dict[str, Any] = {}
        self._faults: dict[str, list[Problem]] = {}
        self._notes: dict[str, tuple[str, ...]] = {}
        self.acquisitions_read: dict[str, Acquisition | None] = {}
        self._uses_left = Counter(s.path for s in subject_sources(subject, channels).values())
        self._fingerprints: dict[str, str] = {}
        self._opened: dict[Path, Any] = {}

    def image(self, channel: str) -> sitk.Image:
        def read(source: Source) -> sitk.Image:
            volume = read_volume(source, self._open)
            doubts = [f"Its position is uncertain: {volume.doubt}."] if volume.doubt else []
            self._notes[f"image_{channel}"] = (*volume.notes, *doubts)
            self.acquisitions_read[channel] = volume.acquisition
            return as_image(volume, as_stored=self.as_stored)

        return self._once(f"image_{channel}", read)

    def mask(self) -> sitk.Image:
        """The tumour, on the grid of `drawn_on`."""
        return self._mask("mask", self.drawn_on)

    def other_mask(self, name: str) -> sitk.Image:
        return self._mask(f"mask_{name}", self.drawn_on)

    def reference_mask(self) -> sitk.Image | None:
        """The reference tissue, on the grid of `reference_drawn_on`."""
        return self._mask("reference", self.reference_drawn_on) if self.subject.reference else None

    def seed(self) -> tuple[float, float, float] | None:
        """A point of the reference tissue in `reference_drawn_on`, in LPS mm."""
        seed = self.subject.reference_seed
        return self._once("reference_seed", read_point) if isinstance(seed, Source) else seed

    def transform(self, channel: str) -> Matrix | None:
        """The supplied 4×4 matrix from the fixed image's LPS mm to the channel's, if any."""
        is_supplied = isinstance(self.subject.transforms.get(channel), Source)
        return self._once(f"transform_{channel}", read_transform) if is_supplied else None

    def acquisition(self, channel: str) -> Acquisition | None:
        self.image(channel)
        return self.acquisitions_read[channel]

    @property
    def site(self) -> str | None:
        """The manifest's site, or else the scanner's maker and field strength."""
        found = map(self.acquisition, self.subject.channels_needed(self.channels))
        return self.subject.site or next((a.site for a in found if a and a.site), None)

    def fingerprints(self) -> dict[str, str]:
        """Hashes by column, equal for equal voxels however they were stored."""
        for channel in self.subject.channels_needed(self.channels):
            self.image(channel)
        self.mask()
        return self.readable_fingerprints()

    def readable_fingerprints(self) -> dict[str, str]:
        """The same for the images and the mask that have been read without fault."""
        columns = [f"image_{channel}" for channel in self.subject.channels_needed(self.channels)]
        columns = [column for column in (*columns, "mask") if column in self._results]
        for column in set(columns) - set(self._fingerprints):
            image = self._results[column]
            self._fingerprints[column] = fingerprint(image, is_mask=column == "mask")
        return {column: self._fingerprints[column] for column in columns}

    def values(self, channel: str) -> Matrix:
        """A channel in the tumour, by header or supplied transform. NaN where it has no value."""
        return self._values(channel, self.drawn_on, self.mask())

    def reference_values(self, channel: str) -> Matrix:
        """The same in the reference mask or, failing that, in the voxels next to the seed."""
        home, mask = self.reference_drawn_on, self.reference_mask()
        if mask is not None:
            return self._values(channel, home, mask)
        grid = Grid.of(self.image(home))
        centre = np.rint(moved(np.linalg.inv(grid.affine), self.seed())).astype(np.intp)
        indices = centre - 1 + np.argwhere(np.ones((3, 3, 3)))
        return values_at(self.image(channel), indices, grid, self._matrix(home, channel))

    def _values(self, channel: str, home: str, mask: sitk.Image) -> Matrix:
        if channel == home:
            inside = sitk.GetArrayViewFromImage(mask)
            box = bounding_box(inside)
            values = sitk.GetArrayViewFromImage(self.image(channel))[box][inside[box] > 0]
            return values.astype(np.float64)
        matrix = self._matrix(home, channel)
        return values_at(self.image(channel), mask_indices(mask), Grid.of(mask), matrix)

    def _matrix(self, home: str, channel: str) -> Matrix:
        to_home, to_channel = (self.transform(name) for name in (home, channel))
        matrix = np.eye(4) if to_channel is None else to_channel
        return matrix if to_home is None else matrix @ np.linalg.inv(to_home)

    def problems(self, *, reference: bool = True, other_masks: bool = True) -> list[Problem]:
        """All that is wrong with the files, short of how other channels cover the tumour."""
        channels = self.subject.channels_needed(self.channels)
        steps: list[Callable[[], object]] = [
            *(partial(self.image, channel) for channel in channels),
            *(partial(self.transform, channel) for channel in channels),
            partial(self._require_covered, self.drawn_on),
            self._require_background,
        ]
        if other_masks:
            steps += [partial(self.other_mask, name) for name in self.subject.other_masks]
        if reference:
            steps += [self.reference_mask, self._require_seed_inside]
        return _failures(steps)

    def coverage_problems(self) -> list[Problem]:
        """Channels that, unregistered, lack a value for some voxel of the tumour."""
        found = []
        for channel in self.channels:
            with suppress(ProblemsError):  # `problems` reports these.
                found.append(coverage_problem(self.subject, channel, self.values(channel)))
        return [problem for problem in found if problem]

    def notes(self) -> list[Problem]:
        """Remarks on the files that have been read."""
        sources = self.subject.sources
        notes = [
            Problem(self.subject.id, column, f"{sources[column]}: {text}")
            for column, texts in self._notes.items()
            for text in texts
        ]
        return [*notes, *self._repeated_channels()]

    def _repeated_channels(self) -> Iterator[Problem]:
        first: dict[str, str] = {}
        for column, found in self.readable_fingerprints().items():
            if first.setdefault(found, column) != column:
                message = f"It holds the same voxels as {first[found]}. Check both paths."
                yield Problem(self.subject.id, column, message)

    def _require_covered(self, channel: str) -> None:
        if problem := coverage_problem(self.subject, channel, self.values(channel)):
            raise ProblemsError([problem])

    def _require_background(self) -> None:
        """Catch a mask in an image column, which would otherwise be read as a flat tumour."""
        tumour = self.values(self.drawn_on)
        image = sitk.GetArrayViewFromImage(self.image(self.drawn_on))
        if (tumour == 1).all() and np.count_nonzero(image) == tumour.size < image.size:
            message = (
                f"{self.subject.images[self.drawn_on]} is the mask, not a scan. Name the scan."
            )
            raise ProblemsError([Problem(self.subject.id, f"image_{self.drawn_on}", message)])

    def _require_seed_inside(self) -> None:
        if (seed := self.seed()) is None:
            return
        grid = Grid.of(self.image(self.reference_drawn_on))
        index = moved(np.linalg.inv(grid.affine), seed) + 0.5
        if (index < 0).any() or (index >= grid.size).any():
            message = (
                f"The seed at LPS {' '.join(f'{mm:g}' for mm in seed)} lies outside "
                f"{self.subject.images[self.reference_drawn_on]}. Check whether it is RAS or LPS, "
                "and name the channel that it was placed on in reference_drawn_on."
            )
            raise ProblemsError([Problem(self.subject.id, "reference_seed", message)])

    def _mask(self, column: str, channel: str) -> sitk.Image:
        def read(source: Source) -> sitk.Image:
            try:
                image = self.image(channel)
            except ProblemsError as error:
                # The mask cannot be placed, but the user should hear now if it is absent too.
                absent = [] if source.path.exists() else [f"{source.path} does not exist."]
                own = [replace(error.problems[0], column=column, message=text) for text in absent]
                raise ProblemsError([*error.problems, *own]) from None
            mask, self._notes[column] = read_mask_with_notes(source, image, self._open)
            return mask

        return self._once(column, read)

    def _once(self, column: str, read: Callable[[Source], Value]) -> Value:
        if column not in self._results and column not in self._faults:
            try:
                if (source := self.subject.sources.get(column)) is None:
                    raise ProblemsError([empty_cell(self.subject, column)])
                self._results[column] = read(source)
            except ProblemsError as error:
                self._faults[column] = error.problems
            except InputError as error:
                self._faults[column] = [Problem(self.subject.id, column, str(error))]
        if column in self._faults:
            raise ProblemsError(self._faults[column])
        return self._results[column]

    def _open(self, path: Path, for_image: bool) -> Any:
        """Keep a decoded file only while another cell still names it."""
        opened = self._opened.pop(path, None) or open_path(path, for_image)
        self._uses_left[path] -= 1
        if self._uses_left[path] > 0:
            self._opened[path] = opened
        return opened


def _failures(steps: Sequence[Callable[[], object]]) -> list[Problem]:
    problems = []
    for step in steps:
        try:
            step()
        except ProblemsError as error:
            problems += error.problems
    return list(dict.fromkeys(problems))
