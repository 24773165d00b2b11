"""A synthetic subject whose true motion is known, and whose files a test can alter."""

from dataclasses import replace
from itertools import count

import numpy as np
import SimpleITK as sitk

from somlvq.io.grid import moved
from somlvq.io.scans import Scans
from somlvq.phantom.cohort import Case
from somlvq.phantom.scanner import cortex_mask, scan, tumour_mask
from somlvq.prepare.align import align_subject
from somlvq.prepare.calibrate import divisor_values, resolve_divisors, tumour_voxels
from somlvq.prepare.grids import Box
from somlvq.settings.preparation import CalibrationSettings, RegistrationSettings
from somlvq.subject import Source, Subject
from somlvq_registration import transform_of


class Patient:
    def __init__(self, folder):
        case = Case(11, 0, "train", sarcomatoid=True, volume_ml=60.0)
        self.folder, self._numbers = folder, count()
        self.abdomen, self.series = case.abdomen(), case.series("default")
        noise = case.random(3)
        self.images = {
            name: self.grid(name).image(scan(self.abdomen, series, noise))
            for name, series in self.series.items()
        }
        self.subject = Subject(
            "P1",
            images={name: self.saved(image) for name, image in self.images.items()},
            mask=self.saved(self.tumour("t2w")),
            reference=self.saved(self.cortex("t2w")),
        )

    def grid(self, channel):
        lattice = self.series[channel].grid
        return Box(lattice.shape[::-1], lattice.index_to_frame)

    def values(self, channel):
        return sitk.GetArrayFromImage(self.images[channel]).astype(np.float32)

    def tumour(self, channel):
        return self.grid(channel).image(tumour_mask(self.abdomen, self.series[channel]))

    def cortex(self, channel):
        return self.grid(channel).image(cortex_mask(self.abdomen, self.series[channel]))

    def motion(self, channel, carrier="tumour"):
        return self.series[channel].poses[carrier]

    def true_mean(self, channel):
        return self.values(channel)[sitk.GetArrayFromImage(self.cortex(channel)) > 0].mean()

    def error_mm(self, matrix, channel, carrier="tumour"):
        part = getattr(self.abdomen, carrier)
        points = moved(part.pose, np.vstack([np.eye(3), -np.eye(3)]) * part.half_axes / 2)
        return np.linalg.norm(moved(matrix - self.motion(channel, carrier), points), axis=1).mean()

    def saved(self, image, suffix=".mha"):
        path = self.folder / f"{next(self._numbers)}{suffix}"
        sitk.WriteImage(image, path)
        return Source(path)

    def transform_file(self, matrix):
        path = self.folder / f"{next(self._numbers)}.tfm"
        sitk.WriteTransform(transform_of(matrix), path)
        return Source(path)

    def noise(self, channel):
        return np.random.default_rng(0).normal(300, 30, self.grid(channel).shape).astype(np.float32)

    def row(self, values=None, **cells):
        """The manifest's row with other cells, and other voxels in some channels."""
        images = {
            channel: self.saved(self.grid(channel).image(voxels))
            for channel, voxels in (values or {}).items()
        }
        return replace(self.subject, **{"images": self.subject.images | images} | cells)


def aligned(subject, channels=None, method="local", calibration="reference"):
    scans = Scans(subject, channels or list(subject.images))
    settings = RegistrationSettings(method=method), CalibrationSettings(method=calibration)
    return align_subject(scans, *settings)


def calibrated(subject, alignment, crops, **calibration):
    divisors = resolve_divisors(alignment.channels, CalibrationSettings(**calibration), [subject])
    return tumour_voxels(crops, divisor_values(subject, alignment, divisors))
