"""Choosing a transform between two channels: our fit, or what the manifest states."""

from dataclasses import replace
from typing import Literal

import SimpleITK as sitk

from somlvq.errors import Problem
from somlvq.io.grid import Matrix
from somlvq.io.scans import Scans
from somlvq.prepare.grids import IDENTITY, inverse
from somlvq.prepared import ChannelFit
from somlvq.settings.preparation import RegistrationSettings
from somlvq_registration import Fit, FixedImage, Pair


class Fitter:
    """Fits between one subject's channels. Each pair's global stage runs once."""

    def __init__(self, scans: Scans, settings: RegistrationSettings) -> None:
        self.scans = scans
        self.method = settings.method
        self._bases: dict[str, FixedImage] = {}
        self._pairs: dict[tuple[str, str], Pair] = {}

    def round_tumour(self, base: str, channel: str, mask: sitk.Image) -> ChannelFit:
        """The transform from `base` to `channel` near `mask`, which lies in the frame of `base`."""
        start, end = self._stated(base), self._stated(channel)
        if start is None or end is None:
            return self._fitted(base, channel, mask)
        return self._judged(base, channel, mask, end @ inverse(start))

    def round_reference(
        self, base: str, channel: str, mask: sitk.Image, at_tumour: Matrix
    ) -> ChannelFit:
        """The same for the reference tissue, which moves on its own.

        A supplied transform was made for the tumour, so it serves here only if our fit fails.
        """
        if self.method == "header" or not self._supplied(base, channel):
            return self.round_tumour(base, channel, mask)
        fit = self._fitted(base, channel, mask)
        return self._judged(base, channel, mask, at_tumour) if fit.verdict == "failed" else fit

    def _stated(self, channel: str) -> Matrix | None:
        """The transform from the fixed image that the user vouches for, if any."""
        if (supplied := self.scans.transform(channel)) is not None:
            return supplied
        by_header = "header" in (self.method, self.scans.subject.transforms.get(channel))
        return IDENTITY if by_header or channel == self.scans.fixed_channel else None

    def _supplied(self, *channels: str) -> bool:
        return any(self.scans.transform(channel) is not None for channel in channels)

    def _pair(self, base: str, channel: str) -> Pair:
        if base not in self._bases:
            self._bases[base] = FixedImage(self.scans.image(base))
        if (base, channel) not in self._pairs:
            self._pairs[base, channel] = Pair(self._bases[base], self.scans.image(channel))
        return self._pairs[base, channel]

    def _fitted(self, base: str, channel: str, mask: sitk.Image) -> ChannelFit:
        assert self.method != "header"
        pair = self._pair(base, channel)
        fit = pair.fit(self._bases[base].region(mask), method=self.method)
        accepted = "accept" in map(self.scans.subject.transforms.get, (base, channel))
        return channel_fit(fit, "accepted" if accepted else "fitted")

    def _judged(self, base: str, channel: str, mask: sitk.Image, matrix: Matrix) -> ChannelFit:
        origin: Literal["supplied", "header"]
        origin = "supplied" if self._supplied(base, channel) else "header"
        if self.method == "header":
            return ChannelFit(matrix, origin, "unchecked", (), {})
        pair = self._pair(base, channel)
        return channel_fit(pair.judge(self._bases[base].region(mask), matrix), origin)


def channel_fit(
    fit: Fit, origin: Literal["fitted", "accepted", "supplied", "header"]
) -> ChannelFit:
    return ChannelFit(fit.matrix, origin, fit.verdict, fit.reasons, fit.figures)


def inverted(fit: ChannelFit) -> ChannelFit:
    return replace(fit, matrix=inverse(fit.matrix))


def fit_finding(scans: Scans, channel: str, fit: ChannelFit, place: str) -> Problem:
    """What to tell the user of a fit that is not good. `place` says what it was made round."""
    what = {
        "fitted": "Registration",
        "accepted": "The accepted registration",
        "supplied": "The supplied transform",
        "header": "Alignment by the headers",
    }[fit.origin]
    outcome = "is doubtful" if fit.verdict == "doubtful" else "failed its checks"
    message = f"{what} round {place} {outcome}. {' '.join(fit.reasons)}".strip()
    if fit.stops:
        message = (
            f"{scans.subject.images[channel]}: {message} Exclude the "
            f'subject, or put "accept", "header" or an ITK transform file in transform_{channel}.'
        )
    return Problem(scans.subject.id, f"image_{channel}", message)


def fit_notes(scans: Scans, fits: dict[str, ChannelFit], place: str) -> list[Problem]:
    """Remarks on the fits that are poor but do not stop the subject."""
    return [
        fit_finding(scans, channel, fit, place)
        for channel, fit in fits.items()
        if fit.verdict in ("doubtful", "failed") and not fit.stops
    ]
