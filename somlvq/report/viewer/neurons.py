"""Each neuron as a colour and in words, both from its weights."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

# Red, green and blue along the weights' first three principal axes. The first two axes run from
# blue to yellow and from dark to light, which colour-blind readers see too.
MIDDLE_COLOUR = np.array([150, 155, 150])
COLOUR_AXES = np.array([[100, 45, -95], [10, 75, 55], [55, -35, 30]])

GRADE_LIMITS = (-1.3, -0.5, 0.5, 1.3)  # In standard deviations.
BRIGHTNESS = ("very dark", "dark", None, "bright", "very bright")
ENHANCEMENT = ("little", "little", "moderately", "strongly", "strongly")
LEAST_ENHANCEMENT = 0.15
MOST_CHANNELS_NAMED = 3


def neuron_colours(standardised: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Colour (neurons, channels) weights so that neurons with like weights look alike.

    Going by weights, not by place on the grid, keeps this true of a map that is not ordered.
    """
    centred = standardised - standardised.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=False)[2][:3]
    # An axis's sign is arbitrary, so fix it by its largest part.
    axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))
    places = centred @ axes.T
    spreads = places.std(axis=0)
    # Lesser axes are stretched, but only part of the way, or noise would become colour.
    scales = 1.2 * np.sqrt(spreads * spreads[0]) + 1e-9
    colours = MIDDLE_COLOUR + np.tanh(places / scales) @ COLOUR_AXES[: len(axes)]
    return colours.clip(0, 255).round().astype(np.uint8)


def neuron_words(
    calibrated: NDArray[np.float64],
    standardised: NDArray[np.float64],
    channels: list[str],
    phases: Mapping[int, int],
) -> list[str]:
    """Describe each neuron against the training tumours' tissue: "dark on t2w, enhances little"."""
    plain = [at for at in range(len(channels)) if at not in phases]
    uptakes = [
        _uptake(calibrated, channels, base, [at for at in phases if phases[at] == base])
        for base in dict.fromkeys(phases.values())
    ]
    return [
        ", ".join([_brightness(row, channels, plain), *(uptake[neuron] for uptake in uptakes)])
        for neuron, row in enumerate(standardised)
    ]


def contrast_phases(calibrated: NDArray[np.float64], divisors: Mapping[str, str]) -> dict[int, int]:
    """For each contrast phase, the unenhanced channel that divides it; both by position.

    Opposed-phase and diffusion images may share a divisor too, but tumours are no brighter on them.
    """
    channels = list(divisors)
    phases = {}
    for at, divisor in enumerate(divisors.values()):
        if divisor == "none" or divisors.get(divisor) != divisor:
            continue
        base = channels.index(divisor)
        if calibrated[:, base].min() > 0:
            gain = np.median(calibrated[:, at] / calibrated[:, base]) - 1
            if gain > LEAST_ENHANCEMENT:
                phases[at] = base
    return phases


def _brightness(row: NDArray[np.float64], channels: list[str], plain: list[int]) -> str:
    telling = sorted(sorted(plain, key=lambda at: -abs(row[at]))[:MOST_CHANNELS_NAMED])
    grades: dict[str, list[str]] = {}
    for at in telling:
        if grade := BRIGHTNESS[np.digitize(row[at], GRADE_LIMITS)]:
            grades.setdefault(grade, []).append(channels[at])
    if not grades:
        names = [channels[at] for at in plain]
        is_every = len(names) == len(channels) > 2
        grades["intermediate"] = ["every channel"] if is_every else names[:MOST_CHANNELS_NAMED]
    return ", ".join(f"{grade} on {' and '.join(names)}" for grade, names in grades.items())


def _uptake(
    calibrated: NDArray[np.float64], channels: list[str], base: int, later: list[int]
) -> list[str]:
    gains = calibrated[:, later] / calibrated[:, [base]] - 1
    peaks = gains.max(axis=1)
    grades = np.digitize((peaks - peaks.mean()) / (peaks.std() or 1), GRADE_LIMITS)
    return [
        f"enhances {ENHANCEMENT[grade]}"
        + (f" (most on {channels[later[phase]]})" * (len(later) > 1))
        if peak >= LEAST_ENHANCEMENT
        else "hardly enhances"
        for peak, grade, phase in zip(peaks, grades, gains.argmax(axis=1), strict=True)
    ]
