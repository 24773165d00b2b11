"""Pairs with known motion for benchmarks/registration.py, and harder cases made from them."""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from somlvq_registration import index_to_lps, transform_of
from somlvq_registration.transforms import apply, separation, translation

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"
sys.path.append(str(SHARED / "tools"))


@dataclass(frozen=True, eq=False)
class Case:
    """`truth` is the right transform at `points`; None if the images do not belong together."""

    fixed: sitk.Image
    moving: sitk.Image
    mask: sitk.Image
    points: np.ndarray
    truth: np.ndarray | None

    @property
    def images(self):
        return self.fixed, self.moving, self.mask

    def error(self, matrix):
        return np.inf if self.truth is None else separation(matrix, self.truth, self.points)


def masked(fixed, moving, mask, truth):
    index = np.argwhere(sitk.GetArrayViewFromImage(mask))[:, ::-1]
    index = np.random.default_rng(0).choice(index, min(200, len(index)), replace=False)
    return Case(fixed, moving, mask, apply(index_to_lps(mask), index), truth)


def like(image, values):
    result = sitk.GetImageFromArray(values)
    result.CopyInformation(image)
    return result


def yardstick(kind, seed, count) -> Iterator[Case]:
    """The pairs of ../shared/tools/make_pairs.py: ordinary, hard or synthetic."""
    from make_pairs import make_pair

    for number in range(count):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            make_pair(folder, seed, number, synthetic=kind == "synthetic", hard=kind == "hard")
            images = [sitk.ReadImage(folder / f"{n}.nii.gz") for n in ("fixed", "moving", "mask")]
            points, moved = np.hsplit(
                np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1), 2
            )
        truth = np.eye(4)  # the motion is exactly affine in the tumour
        truth[:3] = np.linalg.lstsq(np.c_[points, np.ones(len(points))], moved)[0].T
        yield Case(*images, points, truth)


def random_motion(rng, centre, millimetres, degrees):
    """A rigid motion of exactly this size about `centre`, in random directions."""
    shift, axis = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)))
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec(axis * degrees, degrees=True).as_matrix()
    return translation(centre + shift * millimetres) @ turn @ translation(-centre)


def displaced(case, rng, millimetres, degrees):
    """The moving image's header is moved; its voxels stay as they are."""
    motion = random_motion(rng, apply(case.truth, case.points).mean(axis=0), millimetres, degrees)
    placed, moving = motion @ index_to_lps(case.moving), sitk.Image(case.moving)
    moving.SetOrigin(placed[:3, 3].tolist())
    moving.SetDirection((placed[:3, :3] / moving.GetSpacing()).ravel().tolist())
    return replace(case, moving=moving, truth=motion @ case.truth)


def far(case, rng):
    return displaced(case, rng, rng.uniform(30, 50), rng.uniform(0, 10))


def no_shared_frame(case, rng):
    return displaced(case, rng, rng.uniform(100, 600), rng.uniform(0, 20))


def ball(image, centre, radius):
    z, y, x = np.ogrid[tuple(map(slice, image.GetSize()[::-1]))]
    middle = image.TransformPhysicalPointToContinuousIndex(centre.tolist())
    axes = zip((x, y, z), middle, image.GetSpacing(), strict=True)
    squared = sum(((index - at) * step) ** 2 for index, at, step in axes)
    return like(image, (squared < radius**2).astype(np.uint8))


def small_tumour(case, rng):
    """The mask is a ball 10 mm across."""
    return masked(case.fixed, case.moving, ball(case.fixed, rng.choice(case.points), 5), case.truth)


def tumour_at_edge(case, rng):
    """The fixed image ends in the middle of the tumour, along two axes."""
    x, _, z = case.fixed.TransformPhysicalPointToIndex(case.points.mean(axis=0).tolist())
    x, z = (slice(at, None) if rng.random() < 0.5 else slice(at + 1) for at in (x, z))
    return masked(case.fixed[x, :, z], case.moving, case.mask[x, :, z], case.truth)


def thin_slab(case, rng):
    """The moving image is 30 mm thick; the error is measured where it covers the tumour."""
    depth = apply(np.linalg.solve(index_to_lps(case.moving), case.truth), case.points)[:, 2]
    slices = round(30 / case.moving.GetSpacing()[2])
    first = max(0, round(depth.mean() + slices * rng.uniform(-0.6, -0.4)))
    covered = (depth > first) & (depth < first + slices - 1)
    return replace(
        case, moving=case.moving[:, :, first : first + slices], points=case.points[covered]
    )


def thick_coronal(case, rng):
    """The moving image is resliced into oblique coronal slices of 6 mm."""
    centre = apply(case.truth, case.points).mean(axis=0)
    axes = random_motion(rng, centre, 0, 15)[:3, :3] @ [[1, 0, 0], [0, 0, 1], [0, -1, 0]]
    size, spacing = np.array([140, 120, 96]), np.array([1.5, 1.5, 1.5])
    origin = centre - axes @ (size * spacing / 2)
    grid = origin.tolist(), spacing.tolist(), axes.ravel().tolist()
    fine = sitk.Resample(case.moving, size.tolist(), sitk.Transform(), sitk.sitkLinear, *grid)
    return replace(case, moving=sitk.BinShrink(fine, [1, 1, 4]))


def already_aligned(case, rng):
    """The fixed image against itself, with another contrast and fresh noise."""
    values = sitk.GetArrayViewFromImage(case.fixed)
    other = np.interp(values, np.percentile(values, [1, 60, 80, 90, 99]), [0, 0.8, 0.9, 0.5, 0.3])
    noisy = np.float32(other + rng.normal(0, rng.uniform(0.03, 0.2), other.shape))
    return replace(case, moving=like(case.fixed, noisy), truth=np.eye(4))


def very_noisy(case, rng):
    """Noise of a sixth to six times the image's own spread, so that some fits must fail."""
    values = sitk.GetArrayViewFromImage(case.moving)
    noise = rng.standard_normal(values.shape, np.float32) * values.std() * 6 ** rng.uniform(-1, 1)
    return replace(case, moving=like(case.moving, np.float32(values + noise)))


def sliding_tumour(case, rng):
    """A ball of tissue 30 mm across has slid 3 to 8 mm against everything round it."""
    centre = rng.choice(case.points)
    there = apply(case.truth, centre)
    slide = random_motion(rng, there, rng.uniform(3, 8), 0)
    slid = sitk.Resample(case.moving, transform_of(np.linalg.inv(slide)), sitk.sitkLinear)
    inside = sitk.GetArrayFromImage(ball(case.moving, apply(slide, there), 17))
    values = np.where(
        inside, sitk.GetArrayViewFromImage(slid), sitk.GetArrayViewFromImage(case.moving)
    )
    return masked(
        case.fixed, like(case.moving, values), ball(case.fixed, centre, 15), slide @ case.truth
    )


VARIANTS = (
    far,
    no_shared_frame,
    small_tumour,
    sliding_tumour,
    tumour_at_edge,
    thin_slab,
    thick_coronal,
    very_noisy,
    already_aligned,
)


def kidneys(seed, count, size="default") -> Iterator[Case]:
    """Synthetic abdomens: each T1W phase round the tumour and round the opposite cortex."""
    from somlvq.phantom.cohort import plan_cohort
    from somlvq.phantom.scanner import cortex_mask, scan, tumour_mask

    def image(values, series):
        result, placed = sitk.GetImageFromArray(values), series.grid.index_to_frame
        result.SetOrigin(placed[:3, 3].tolist())
        result.SetSpacing(np.diag(placed)[:3].tolist())
        return result

    for subject in plan_cohort((count, 0, 0), seed):
        abdomen, visit, noise = subject.abdomen(), subject.series(size), subject.random(3)
        t2w = visit.pop("t2w")
        fixed = image(scan(abdomen, t2w, noise), t2w)
        masks = {"tumour": tumour_mask(abdomen, t2w), "reference": cortex_mask(abdomen, t2w)}
        for series in visit.values():
            moving = image(scan(abdomen, series, noise), series)
            for part, mask in masks.items():
                yield masked(fixed, moving, image(mask, t2w), series.poses[part])


def gliomas() -> Iterator[Case]:
    """Real, tightly cropped series that their makers aligned."""
    for path in sorted(DATA.glob("glioma/*/mask.nii.gz")):
        flair, mask = sitk.ReadImage(path.with_name("flair.nii.gz")), sitk.ReadImage(path)
        for name in ("t1.nii.gz", "t1ce.nii.gz"):
            yield masked(flair, sitk.ReadImage(path.with_name(name)), mask, np.eye(4))


def prostates() -> Iterator[tuple[tuple[str, int], Case]]:
    """Real T2W and contrast phases, round central boxes. The truth given is the headers'."""

    def read(name):
        folder = DATA / "prostate" / "ProstateX-0218" / name
        return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))

    t2w = read("t2w")
    for name in ("pre", "post_early", "post_late"):
        for half, slices in ((20, 2), (32, 3), (48, 5)):
            box = np.zeros(t2w.GetSize()[::-1], np.uint8)
            box[10 - slices : 10 + slices, 160 - half : 160 + half, 160 - half : 160 + half] = 1
            side_mm = round(2 * half * t2w.GetSpacing()[0])
            yield (name, side_mm), masked(t2w, read(name), like(t2w, box), np.eye(4))


def abdomens(seed, repeats) -> Iterator[Case]:
    """Real abdomens round a kidney, against a moved, noisy copy with another contrast."""
    rng = np.random.default_rng(seed)
    for path in sorted(DATA.glob("abdomen/*/image.nii.gz")) * repeats:
        fixed = sitk.ReadImage(path, sitk.sitkFloat32)
        labels = path.with_name("labels.nii.gz")
        if labels.exists():
            mask = sitk.ReadImage(labels) == int(rng.choice([2, 3]))
        else:
            side = rng.choice(["left", "right"])
            mask = sitk.ReadImage(path.with_name(f"kidney_{side}.nii.gz")) != 0
        case = masked(fixed, fixed, mask, np.eye(4))
        motion = random_motion(rng, case.points.mean(axis=0), rng.uniform(5, 20), rng.uniform(0, 8))
        values = sitk.GetArrayViewFromImage(fixed)
        knots = np.percentile(values, [1, 40, 60, 80, 90, 99])
        contrast = like(fixed, np.interp(values, knots, [0, 0.3, 0.9, 0.5, 0.8, 0.4]))
        back = transform_of(np.linalg.inv(motion))
        moved = sitk.GetArrayFromImage(sitk.Resample(contrast, back, sitk.sitkLinear, np.nan))
        moving = like(fixed, np.float32(moved + rng.normal(0, 0.05, moved.shape)))
        yield replace(case, moving=moving, truth=motion)


def strangers(cases) -> Iterator[Case]:
    """Each fixed image with the moving image of a case half the list away."""
    for number, case in enumerate(cases):
        yield replace(case, moving=cases[number - len(cases) // 2 - 1].moving, truth=None)
