"""Settings for registration and calibration."""

from typing import Literal

from pydantic import Field

from somlvq.settings.section import Section


class RegistrationSettings(Section):
    """How each channel is brought onto the first."""

    method: Literal["local", "rigid", "header"] = Field(
        default="local",
        description='"local" (global rigid, then affine round the tumour), "rigid" or "header".',
    )


class CalibrationSettings(Section):
    """How intensities are made comparable between subjects."""

    method: Literal["reference", "none"] = Field(
        default="reference",
        description='"reference" divides by a reference tissue; "none" suits CT, PET and ADC.',
    )
    divisors: dict[str, str] = Field(
        default={},
        description='For each channel, the channel whose reference mean divides it, or "none".',
    )
    seed_channel: str = Field(
        default="art",
        description="Where a reference_seed is grown; without it, where the seed was placed.",
    )
