"""Small synthetic cohorts, written as viewers through the public functions."""

from dataclasses import dataclass
from itertools import permutations, product
from pathlib import Path

import numpy as np

from somlvq.model import SomLvqClassifier
from somlvq.prepare.calibrate import tumour_voxels
from somlvq.prepared import Crop, Crops
from somlvq.report.viewer import CaseRecord, Training, write_case, write_index

SPACING = np.diag([2.0, 3.0, 5.0, 1.0])
ORIENTATIONS = [
    np.eye(3)[:, order] * signs
    for order, signs in product(permutations(range(3)), product([1, -1], repeat=3))
]
AWKWARD = ["<img src=x onerror=alert(1)>", "</script>", "../x", "$a^$", "=1+1", "__proto__"]
AWKWARD += ["a&b=c#d %41+", "Nieré \u2028\"'\\"]


def synthetic_crops(seed, channels=2, shift=0.0, shape=(5, 12, 16), index_to_lps=SPACING):
    rng = np.random.default_rng(seed)
    values = rng.normal(200 + 20 * shift, 20, (channels, *shape)).astype(np.float32)
    mask = np.zeros(shape, bool)
    mask[1:-1, 2:-2, 2 : shape[2] - 2 - seed % 3] = True
    reference = Crop(values[:, :3, :6, :6] / 2, mask[:3, :6, :6], index_to_lps)
    return Crops(Crop(values, mask, index_to_lps), (), reference)


def marked_crops(axes):
    """A box with one bright voxel, on the patient's left, front and top."""
    shape = (7, 9, 11)
    index_to_lps = np.eye(4)
    index_to_lps[:3, :3] = axes
    indices = np.moveaxis(np.indices(shape)[::-1], 0, -1)
    positions = (indices - indices.mean(axis=(0, 1, 2))) @ axes.T
    distances = np.linalg.norm(positions - [6, -6, 6], axis=-1)
    marker = distances == distances.min()
    values = np.broadcast_to(np.where(marker, 900, 100), (2, *shape)).astype(np.float32)
    return Crops(Crop(values, marker, index_to_lps), (), None)


@dataclass
class Cohort:
    folder: Path
    classifier: SomLvqClassifier
    crops: dict
    divisors: dict
    records: list
    training: Training

    def write(self, records=None, title="synthetic"):
        return write_index(
            self.folder,
            self.records if records is None else records,
            self.classifier,
            divisors={channel: channel for channel in self.divisors},
            positive=self.classifier.classes_[-1],
            training=self.training,
            title=title,
        )

    def add(self, subject, crops, label=None, cohort="new", out_of_fold=False):
        voxels = [tumour_voxels(crops, self.divisors)]
        self.crops[subject] = crops
        self.records.append(
            CaseRecord(
                subject=subject,
                file=write_case(self.folder, subject, crops, self.divisors, self.classifier),
                label=label,
                cohort=cohort,
                volume_ml=len(voxels[0]) * 0.03,
                prediction=self.classifier.predict(voxels)[0],
                score=self.classifier.decision_function(voxels).max(),
                out_of_fold=out_of_fold,
                map=self.classifier.mapper_.transform(voxels)[0],
            )
        )

    def neurons(self, subject):
        """Each voxel's neuron by brute force, as (z, y, x); -1 outside the tumour."""
        crop, mapper = self.crops[subject].tumour, self.classifier.mapper_
        calibrated = np.moveaxis(crop.values, 0, -1) / list(self.divisors.values())
        weights = mapper.som_.weights_.reshape(-1, len(self.divisors))
        offsets = ((calibrated - mapper.mean_) / mapper.scale_)[..., None, :] - weights
        distances = np.linalg.norm(offsets @ mapper.som_.metric_, axis=-1)
        return np.where(crop.mask, distances.argmin(axis=-1), -1)


def synthetic_cohort(
    folder, *, channels=("t2", "t1"), classes=("benign", "malign"), subjects=None, grid=(3, 4)
):
    subjects = subjects or [f"P{number}" for number in range(4 * len(classes))]
    labels = [classes[at % len(classes)] for at in range(len(subjects))]
    crops = [synthetic_crops(at, len(channels), at % len(classes)) for at in range(len(subjects))]
    divisors = {channel: 100.0 * (at + 1) for at, channel in enumerate(channels)}
    voxels = [tumour_voxels(crop, divisors) for crop in crops]
    classifier = SomLvqClassifier(shape=grid, n_steps=2000, random_state=0).fit(voxels, labels)
    training = Training(subjects, labels, classifier.mapper_.transform(voxels))
    cohort = Cohort(folder, classifier, {}, divisors, [], training)
    for subject, crop, label in zip(subjects, crops, labels, strict=True):
        cohort.add(subject, crop, label, "train", out_of_fold=True)
    cohort.write()
    return cohort
