"""Turn a fit's figures into a verdict and the reasons for it."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["good", "doubtful", "failed"]
Finding = tuple[Verdict, str]

AMPLE_MATCH = 0.22
LEAST_EVIDENCE, AMPLE_EVIDENCE = 4.0, 8.0
MOST_UNCERTAINTY_MM = 1.1
MOST_RIVAL = 0.92
LEAST_COVERAGE, AMPLE_COVERAGE = 0.05, 0.5
MOST_STRETCH = 0.16
MOST_DEGREES = 35.0
NEAR_MM, FAR_MM = 2.0, 15.0


@dataclass(frozen=True)
class Figures:
    """What is measured of a fit. docs/registration.md explains each."""

    match: float
    evidence: float
    uncertainty_mm: float
    rival: float
    coverage: float
    shift_mm: float
    turn_degrees: float
    stretch: float

    @property
    def is_firm(self) -> bool:
        """Whether there is no call to look harder. Stricter than a verdict of good."""
        clear = self.match > AMPLE_MATCH and self.evidence > 10 and self.rival < 0.85
        return clear and self.uncertainty_mm < 0.9 and not self.findings()

    @property
    def _least_evidence(self) -> float:
        """A weak peak is believed if it agrees with the headers or stands well above all others."""
        if self.shift_mm < 3 or 0 < self.rival < 0.6:
            return 3.0
        return 7.5 if self.rival > 0.8 else LEAST_EVIDENCE

    def findings(self) -> list[Finding]:
        if self.coverage < LEAST_COVERAGE:
            return [("failed", "No part of the moving image was found to show the region.")]
        if self.evidence < self._least_evidence:
            reason = (
                "The images match no better than chance round the region (evidence "
                f"{self.evidence:.1f}; a sound fit has {AMPLE_EVIDENCE:g} or more). They may show "
                "different anatomy, or too little of it."
            )
            return [("failed", reason)]
        doubts = (
            (
                self.evidence < AMPLE_EVIDENCE,
                f"The images match only weakly (evidence {self.evidence:.1f}; a sound fit has "
                f"{AMPLE_EVIDENCE:g} or more).",
            ),
            (
                self.uncertainty_mm > MOST_UNCERTAINTY_MM,
                "The images do not fix the position closely (uncertainty "
                f"{self.uncertainty_mm:.1f} mm).",
            ),
            (self.rival > MOST_RIVAL, f"Another position matches {self.rival:.0%} as well."),
            (
                self.coverage < AMPLE_COVERAGE,
                f"The moving image covers only {self.coverage:.0%} of the region.",
            ),
            (self.stretch > MOST_STRETCH, f"The fit stretches or squeezes by {self.stretch:.0%}."),
            (self.turn_degrees > MOST_DEGREES, f"The fit turns by {self.turn_degrees:.0f}°."),
        )
        return [("doubtful", reason) for applies, reason in doubts if applies]


def distance_findings(distance_mm: float, own_fit: Verdict) -> list[Finding]:
    """On a transform that lies this far from the local fit. Only a good fit can condemn it."""
    if distance_mm <= NEAR_MM or own_fit == "failed":
        return []
    verdict: Verdict = "failed" if distance_mm > FAR_MM and own_fit == "good" else "doubtful"
    return [(verdict, f"The best local fit lies {distance_mm:.1f} mm from this transform.")]


def worst(findings: list[Finding]) -> Verdict:
    verdicts = {verdict for verdict, _ in findings}
    return "failed" if "failed" in verdicts else "doubtful" if verdicts else "good"
