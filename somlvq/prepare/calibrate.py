"""Which reference mean divides each channel, and the calibrated voxels that result."""

import json
import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from somlvq.errors import InputError, Problem, raise_problems
from somlvq.prepared import Alignment, Crops
from somlvq.settings.preparation import CalibrationSettings
from somlvq.subject import Subject

NONE = "none"
# One divisor for the whole T1W family, so that enhancement survives calibration.
PAPER_DIVISORS = {"t2w": "t2w", "t1w": "t1w", "art": "t1w", "ven": "t1w"}


def resolve_divisors(
    channels: Sequence[str], calibration: CalibrationSettings, subjects: Sequence[Subject] = ()
) -> dict[str, str]:
    """For each channel, the channel whose reference mean divides it, or "none".

    The settings decide first. Then a channel for which all `subjects` give a number is divided
    by that number. Then the paper's rule holds for its four names. Other names are refused.
    """
    if calibration.method == "none":
        return dict.fromkeys(channels, NONE)
    known = {*channels, *(name for subject in subjects for name in subject.images)}
    if unknown := sorted({*calibration.divisors, *calibration.divisors.values()} - {*known, NONE}):
        raise InputError(
            f"[calibration.divisors] names {', '.join(unknown)}, but the channels are "
            f'{", ".join(sorted(known))}. Give each channel one of them, or "none".'
        )
    if calibration.seed_channel not in (*known, CalibrationSettings().seed_channel):
        raise InputError(
            f"[calibration] seed_channel is {calibration.seed_channel}, but the channels are "
            f"{', '.join(sorted(known))}. Name one of them."
        )
    known |= {name for subject in subjects for name in subject.reference_values}
    divisors = {
        channel: calibration.divisors.get(channel) or _default_divisor(channel, known, subjects)
        for channel in channels
    }
    if missing := [channel for channel, divisor in divisors.items() if divisor is None]:
        lines = [
            f"{json.dumps(name, ensure_ascii=False)} = "
            f"{json.dumps(divisors[name] or name, ensure_ascii=False)}"
            for name in channels
        ]
        raise InputError(
            f"Say which channel's reference mean divides {', '.join(missing)}. Contrast phases of "
            "one series should all take the unenhanced one's, so that enhancement survives; CT, "
            'PET and ADC take "none". Edit these lines in a file and pass it with --settings:\n\n'
            + "\n".join(["[calibration.divisors]", *lines])
        )
    return {channel: divisor for channel, divisor in divisors.items() if divisor}


def _default_divisor(channel: str, known: set[str], subjects: Sequence[Subject]) -> str | None:
    by_paper = PAPER_DIVISORS.get(channel, "")
    given = [subject.reference_values for subject in subjects]
    if given and all(channel in numbers for numbers in given):
        follows_paper = all(numbers.get(by_paper) == numbers[channel] for numbers in given)
        return by_paper if follows_paper else channel
    return by_paper if by_paper in known else None


def describe_divisors(divisors: Mapping[str, str]) -> str:
    """For instance "t2w ÷ reference of t2w; art ÷ reference of t1w; adc is not divided"."""
    return "; ".join(
        f"{channel} is not divided" if divisor == NONE else f"{channel} ÷ reference of {divisor}"
        for channel, divisor in divisors.items()
    )


def is_cortex(tissue: str | None) -> bool:
    """Whether a `reference_tissue` means renal cortex, as an empty one does."""
    words = (tissue or "cortex").lower()
    is_elsewhere = re.search("medull|cerebr|brain|bone|adrenal", words)
    return bool(re.search("cortex|cortical|kidney", words)) and not is_elsewhere


def has_region(subject: Subject) -> bool:
    return subject.reference is not None or subject.reference_seed is not None


def wand_channel(subject: Subject, calibration: CalibrationSettings) -> str:
    """The channel on which this subject's seed is grown."""
    if calibration.seed_channel in subject.images:
        return calibration.seed_channel
    return subject.reference_drawn_on or subject.fixed_channel


def channels_read(
    subject: Subject, channels: Sequence[str], calibration: CalibrationSettings
) -> tuple[str, ...]:
    """The channels in use, then any others that their calibration needs."""
    if calibration.method == "none" or not has_region(subject):
        return tuple(channels)
    needed = [calibration.divisors.get(name, PAPER_DIVISORS.get(name)) for name in channels]
    needed.append(subject.reference_drawn_on)
    if subject.reference is None:
        needed.append(wand_channel(subject, calibration))
    return tuple(dict.fromkeys([*channels, *(name for name in needed if name in subject.images)]))


def reference_problems(subject: Subject, divisors: Mapping[str, str]) -> list[Problem]:
    """What the manifest's row lacks for calibration. Opens nothing."""
    unknown = [name for name in _dividing(divisors) if name not in subject.reference_values]
    if unknown and not has_region(subject):
        numbers = " and ".join(f"reference_{name}" for name in unknown)
        message = (
            f"No reference tissue is given. Fill in reference, reference_seed or {numbers}; "
            'for CT, PET or ADC, train with [calibration] method = "none".'
        )
        return [Problem(subject.id, "reference", message)]
    return [
        Problem(
            subject.id,
            f"image_{name}",
            f"Calibration needs the reference mean of {name}. Give its image or reference_{name}.",
        )
        for name in unknown
        if name not in subject.images
    ]


def unused_numbers(subject: Subject, divisors: Mapping[str, str]) -> list[Problem]:
    """Notes on numbers in the manifest that the study's divisors pass over."""
    numbers = subject.reference_values
    return [
        Problem(
            subject.id,
            f"reference_{channel}",
            f"This number is not used, since {describe_divisors({channel: divisor})}.",
        )
        for channel, divisor in divisors.items()
        if channel in numbers and divisor != NONE and numbers[channel] != numbers.get(divisor)
    ]


def divisor_values(
    subject: Subject, alignment: Alignment, divisors: Mapping[str, str]
) -> dict[str, float]:
    """The number that divides each channel, in the order of the crops' channels.

    A number in the manifest takes the place of a measured one.
    """
    raise_problems(reference_problems(subject, divisors))
    raise_problems(
        alignment.reference_faults[name]
        for name in _dividing(divisors)
        if name in alignment.reference_faults and name not in subject.reference_values
    )
    means = {**alignment.reference_means, **subject.reference_values}
    return {
        channel: 1.0 if divisors[channel] == NONE else means[divisors[channel]]
        for channel in alignment.channels
    }


def tumour_voxels(crops: Crops, values: Mapping[str, float]) -> NDArray[np.float32]:
    """Calibrated intensities: a row per tumour voxel, a column per channel."""
    tumour, divisors = crops.tumour, np.array(list(values.values()), np.float64)
    counts = [np.count_nonzero(inside) for inside in tumour.mask]
    voxels = np.empty((sum(counts), len(values)), np.float32)
    # A slice at a time, so that the scattered writes stay in the processor's cache.
    for z, rows in enumerate(np.split(voxels, np.cumsum(counts)[:-1])):
        for raw, divisor, column in zip(tumour.values[:, z], divisors, rows.T, strict=True):
            np.divide(raw[tumour.mask[z]], divisor, out=column, casting="same_kind")
    return voxels


def _dividing(divisors: Mapping[str, str]) -> list[str]:
    return [name for name in dict.fromkeys(divisors.values()) if name != NONE]
