"""One synthetic abdomen: a trunk, a few organs, two kidneys and a tumour, in LPS mm."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from somlvq.phantom.shapes import Lattice, Texture, Volume, pose, soft_step

CHANNELS = ("t2w", "t1w", "art", "ven")

# Signal on each channel, where unenhanced cortex is 1. The T1W series suppress fat.
SIGNAL = {
    "fat": (1.45, 0.25, 0.28, 0.32),
    "muscle": (0.32, 0.90, 1.00, 1.15),
    "bone": (0.55, 0.45, 0.60, 0.70),
    "disc": (1.05, 0.80, 0.80, 0.85),
    "blood": (0.12, 0.70, 4.20, 2.90),
    "liver": (0.45, 1.25, 1.45, 2.10),
    "spleen": (0.85, 0.90, 2.10, 2.15),
    "fluid": (1.90, 0.45, 0.45, 0.50),
    "cortex": (1.00, 1.00, 3.00, 2.70),
    "medulla": (1.20, 0.72, 1.25, 2.30),
    "tumour": (1.20, 0.80, 2.55, 2.30),
    "dark tumour": (0.62, 0.85, 2.50, 2.30),
    "poorly enhancing tumour": (1.25, 0.78, 1.25, 1.55),
    "sarcomatoid tumour": (0.60, 0.84, 1.25, 1.55),
}
KIDNEY_MM = np.array([29.0, 26.0, 54.0])
CORTEX_MM = 8.5

# What a part moves with as the subject breathes.
Carrier = Literal["trunk", "tumour", "reference"]
Layer = tuple[Volume, str]  # the share of each voxel that a tissue takes over


@dataclass(frozen=True, eq=False)
class Organ:
    """An ellipsoid of one tissue, with streaks of another where its texture is high."""

    carrier: Carrier
    pose: NDArray[np.float64]
    half_axes: NDArray[np.float64]
    tissue: str
    streaks: tuple[Texture, float, str] | None = None  # texture, level, tissue

    def layers(self, lattice: Lattice, blur_mm: float) -> list[Layer]:
        depth = (1 - lattice.radius(self.half_axes)) * np.float32(self.half_axes.min())
        inside = soft_step(depth, blur_mm)
        if self.streaks is None:
            return [(inside, self.tissue)]
        texture, level, tissue = self.streaks
        streaks = soft_step(texture.on(lattice) - level, blur_mm / 4)
        return [(inside, self.tissue), (streaks * soft_step(depth - 4, blur_mm), tissue)]


@dataclass(frozen=True, eq=False)
class Kidney:
    """A rim of cortex round pyramids of medulla, and a fatty sinus that opens along +x."""

    carrier: Carrier
    pose: NDArray[np.float64]
    half_axes: NDArray[np.float64]
    pyramids: Texture

    def layers(self, lattice: Lattice, blur_mm: float) -> list[Layer]:
        def inside(half_axes: NDArray[np.float64], where: Lattice = lattice) -> Volume:
            return soft_step((1 - where.radius(half_axes)) * np.float32(half_axes.min()), blur_mm)

        between_columns = soft_step(self.pyramids.on(lattice) + 0.7, blur_mm / 3)
        hilum = lattice.seen_from(pose((self.half_axes[0] * 0.7, 0, 0)))
        return [
            (inside(self.half_axes), "cortex"),
            (inside(self.half_axes - CORTEX_MM) * between_columns, "medulla"),
            (inside(self.half_axes * (0.65, 0.35, 0.4), hilum), "fat"),
        ]

    def cortex(self, lattice: Lattice, blur_mm: float) -> Volume:
        """The share of each voxel that is cortex."""
        (whole, _), (medulla, _), (sinus, _) = self.layers(lattice, blur_mm)
        return whole * (1 - medulla) * (1 - sinus)

    def point_in_cortex(self, azimuth: float, elevation: float) -> NDArray[np.float64]:
        """A point midway through the rim; angles in radians, zero being opposite the hilum."""
        ring = np.cos(elevation)
        direction = np.array([-np.cos(azimuth) * ring, np.sin(azimuth) * ring, np.sin(elevation)])
        return (self.pose @ np.r_[direction * (self.half_axes - CORTEX_MM / 2), 1])[:3]


@dataclass(frozen=True, eq=False)
class Tumour:
    """A lobulated mass in which T2-dark and poorly enhancing patches coincide more or less."""

    carrier: Carrier
    pose: NDArray[np.float64]
    half_axes: NDArray[np.float64]
    textures: tuple[Texture, ...]  # lobes, dark patches, poorly enhancing patches
    coincidence: float  # the correlation of the two kinds of patch
    level: float  # patches lie where their texture exceeds this
    necrosis: float  # the radius of the core, as a share of the tumour's

    def radius(self, lattice: Lattice) -> Volume:
        """Below 1 inside the tumour."""
        return lattice.radius(self.half_axes) + np.float32(0.04) * self.textures[0].on(lattice)

    def layers(self, lattice: Lattice, blur_mm: float) -> list[Layer]:
        radius, size = self.radius(lattice), float(self.half_axes.mean())
        first, second = (texture.on(lattice) for texture in self.textures[1:])
        second = self.coincidence * first + (1 - self.coincidence**2) ** 0.5 * second
        dark, poor = (soft_step(field - self.level, 0.5 + blur_mm / 6) for field in (first, second))
        inside = soft_step((1 - radius) * size, blur_mm)
        core = soft_step((self.necrosis - radius) * size - 2 * first, blur_mm)
        return [
            (inside, "tumour"),
            (inside * dark, "dark tumour"),
            (inside * poor, "poorly enhancing tumour"),
            (inside * dark * poor, "sarcomatoid tumour"),
            (inside * core, "fluid"),
        ]


@dataclass(frozen=True, eq=False)
class Abdomen:
    """Parts in the order in which they are painted, and this subject's signal for each tissue."""

    trunk_mm: NDArray[np.float64]
    parts: tuple[Organ | Kidney | Tumour, ...]
    reference: Kidney
    tumour: Tumour
    signal: dict[str, NDArray[np.float32]]


def draw_abdomen(rng: np.random.Generator, sarcomatoid: bool, volume_ml: float) -> Abdomen:
    """A random abdomen whose tumour has about this volume, on either side."""
    side = int(rng.choice((-1, 1)))  # +x is the subject's left
    carriers: dict[int, Carrier] = {side: "tumour", -side: "reference"}
    kidneys = {x: _kidney(rng, x, carrier) for x, carrier in carriers.items()}
    tumour = _tumour(rng, kidneys[side], side, sarcomatoid, volume_ml)
    signal = {
        tissue: np.float32(values * rng.lognormal(0, 0.02 if tissue == "cortex" else 0.04, 4))
        for tissue, values in SIGNAL.items()
    }
    return Abdomen(
        trunk_mm=np.array([152, 116, 900]) * rng.uniform(0.97, 1.03, 3),
        parts=(*_organs(rng, carriers), *kidneys.values(), tumour),
        reference=kidneys[-side],
        tumour=tumour,
        signal=signal,  # type: ignore[arg-type]
    )


def _organs(rng: np.random.Generator, carriers: dict[int, Carrier]) -> list[Organ]:
    def organ(
        carrier: Carrier,
        centre: tuple[float, ...],
        half_axes: tuple[float, ...],
        tissue: str,
        streaks: tuple[float, float, str] | None = None,
    ) -> Organ:
        place = pose(centre + rng.normal(0, 1.5, 3), rng.normal(0, 1.5, 3))
        pattern = (Texture.draw(rng, streaks[0], 6), *streaks[1:]) if streaks else None
        return Organ(carrier, place, half_axes * rng.uniform(0.93, 1.07, 3), tissue, pattern)

    organs = [
        organ(carriers[-1], (-58, -22, 72), (62, 58, 52), "liver", (30, 1.6, "blood")),
        organ(carriers[1], (88, 8, 78), (30, 42, 36), "spleen"),
        organ("trunk", (8, -2, 0), (9, 9, 260), "blood"),
    ]
    for x, carrier in carriers.items():
        organs += [
            organ(carrier, (44 * x, -52, -30), (38, 28, 50), "muscle", (26, 0.2, "fluid")),
            organ("trunk", (27 * x, 78, 0), (23, 16, 260), "muscle"),
            organ("trunk", (29 * x, 34, -70), (10, 12, 80), "muscle"),
        ]
    for z in np.arange(-3, 4) * rng.uniform(31, 36) + rng.uniform(-15, 15):
        organs += [
            organ("trunk", (0, 34, z), (19, 17, 17), "bone"),
            organ("trunk", (0, 34, z + 16), (19, 17, 5), "disc"),
        ]
    return organs


def _kidney(rng: np.random.Generator, side: int, carrier: Carrier) -> Kidney:
    centre = np.array([76 * side, 36, -12]) + rng.normal(0, (2, 2, 4))
    # The hilum faces the midline and somewhat forwards.
    degrees = np.array([-6, 8, 90 + 115 * side]) + rng.normal(0, 4, 3)
    half_axes = KIDNEY_MM * rng.uniform(0.93, 1.07, 3)
    return Kidney(carrier, pose(centre, degrees), half_axes, Texture.draw(rng, 24))


def _tumour(
    rng: np.random.Generator, kidney: Kidney, side: int, sarcomatoid: bool, volume_ml: float
) -> Tumour:
    radius = (volume_ml * 1000 * 3 / (4 * np.pi)) ** (1 / 3)
    stretch = rng.uniform(0.92, 1.08, 3)
    # Large tumours grow forwards and stay central, so that every series covers them.
    centre = kidney.pose[:3, 3] + (side * (14 - 0.4 * radius), -12 - 0.6 * radius, 0)
    centre[2] = rng.uniform(-1, 1) * max(0, 35 - 0.6 * radius)
    lengths = (1.6 * radius, 18, 18)
    return Tumour(
        carrier="tumour",
        pose=pose(centre, rng.uniform(-20, 20, 3)),
        half_axes=radius * stretch / stretch.prod() ** (1 / 3),
        textures=tuple(Texture.draw(rng, length) for length in lengths),
        coincidence=float(np.tanh(rng.normal(0.85 if sarcomatoid else -0.1, 0.36))),
        level=rng.normal(0.17 if sarcomatoid else 0.23, 0.2),
        necrosis=rng.uniform(0.1, 0.45),
    )
