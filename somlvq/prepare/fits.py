"""Choosing a transform between two channels: our fit, or what the manifest states."""

from dataclasses import replace

import SimpleITK as sitk

from somlvq.errors import Problem
from somlvq.io.grid import Matrix
from somlvq.io.scans import Scans
from somlvq.prepare.grids import IDENTITY, inverse
from somlvq.prepared import ChannelFit, Origin
from somlvq.settings.preparation import RegistrationSettings
from somlvq_registration import Fit, FixedImage, Pair, Region


class Fitter:
    """Fits between one subject's channels. What several fits share is worked out once."""

    def __init__(self, scans: Scans, settings: RegistrationSettings) -> None:
        self.scans = scans
        self.method = settings.method
        self._bases: dict[str, FixedImage] = {}
        self._pairs: dict[tuple[str, str], Pair] = {}
        self._latest: tuple[sitk.Image, Region] | None = None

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
        if self.method != "header" and self._supplied(base, channel):
            fit = self._fitted(base, channel, mask)
        else:
            fit = self.round_tumour(base, channel, mask)
        if fit.stops and self.answerable(base, channel) in self.scans.subject.transforms:
            return self._judged(base, channel, mask, at_tumour)
        return fit

    def answerable(self, base: str, channel: str) -> str:
        """Whose transform column decides on this fit. The fixed channel has none."""
        return base if channel == self.scans.fixed_channel else channel

    def _stated(self, channel: str) -> Matrix | None:
        """The transform from the fixed image that the user vouches for, if any."""
        if (supplied := self.scans.transform(channel)) is not None:
            return supplied
        by_header = "header" in (self.method, self.scans.subject.transforms.get(channel))
        return IDENTITY if by_header or channel == self.scans.fixed_channel else None

    def _supplied(self, *channels: str) -> bool:
        return any(self.scans.transform(channel) is not None for channel in channels)

    def _prepared(self, base: str, channel: str, mask: sitk.Image) -> tuple[Pair, Region]:
        if base not in self._bases:
            self._bases[base] = FixedImage(self.scans.image(base))
        if (base, channel) not in self._pairs:
            self._pairs[base, channel] = Pair(self._bases[base], self.scans.image(channel))
        if self._latest is None or self._latest[0] is not mask:
            self._latest = mask, self._bases[base].region(mask)
        return self._pairs[base, channel], self._latest[1]

    def _fitted(self, base: str, channel: str, mask: sitk.Image) -> ChannelFit:
        assert self.method != "header"
        pair, region = self._prepared(base, channel, mask)
        accepted = self.scans.subject.transforms.get(self.answerable(base, channel)) == "accept"
        fit = pair.fit(region, method=self.method)
        return channel_fit(fit, "accepted" if accepted else "fitted")

    def _judged(self, base: str, channel: str, mask: sitk.Image, matrix: Matrix) -> ChannelFit:
        origin: Origin = "supplied" if self._supplied(base, channel) else "header"
        if self.method == "header":
            return ChannelFit(matrix, origin, "unchecked", (), {})
        pair, region = self._prepared(base, channel, mask)
        return channel_fit(pair.judge(region, matrix), origin)


def channel_fit(fit: Fit, origin: Origin) -> ChannelFit:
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
