"""`somlvq register`: one pair of files in; a transform, and perhaps an image and a picture, out."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import SimpleITK as sitk

from somlvq.compiling import announce_compiling
from somlvq.errors import InputError
from somlvq.io.images import read_image
from somlvq.io.masks import read_mask
from somlvq.io.sources import parse_source
from somlvq.output import replacing, write_bytes
from somlvq.prepare.align import crop_tumour
from somlvq.prepare.fits import channel_fit
from somlvq.prepare.grids import IDENTITY, Box
from somlvq.prepared import MARGIN_MM, Alignment
from somlvq.report.quality import subject_picture
from somlvq_registration import Fit, register

ENDINGS = {
    "--out": (".tfm", ".txt", ".mat", ".h5"),
    "--resampled": (".nii.gz", ".nii", ".nrrd", ".mha"),
    "--picture": (".png", ".jpg", ".jpeg"),
}


def register_files(
    fixed: str,
    moving: str,
    mask: str,
    out: Path,
    *,
    method: Literal["local", "rigid"] = "local",
    resampled: Path | None = None,
    picture: Path | None = None,
) -> Fit:
    """Register and write. A failed fit is written too, with its picture, and then raised."""
    _check_outputs(
        {"--out": out, "--resampled": resampled, "--picture": picture}, fixed, moving, mask
    )
    announce_compiling()
    images = {"fixed": read_image(fixed), "moving": read_image(moving)}
    tumour = read_mask(mask, images["fixed"])
    fit = register(images["fixed"], images["moving"], tumour, method=method)

    _write(out, partial(sitk.WriteTransform, fit.transform))
    if resampled:
        grid = Box.of(read_image(fixed, as_stored=True))
        values = grid.sample(images["moving"], fit.matrix)
        values[np.isnan(values)] = 0
        _write(resampled, partial(sitk.WriteImage, grid.image(values)))
    if fit.verdict == "failed":
        picture = picture or out.with_name(f"{out.name}.jpg")
    if picture:
        write_bytes(picture, _picture(images, tumour, fit, picture.suffix == ".png"))
    if fit.verdict == "failed":
        raise InputError(
            f"Registering {moving} to {fixed} failed. {' '.join(fit.reasons)} Look at {picture} "
            f"before you use {out}."
        )
    return fit


def describe_fit(fit: Fit) -> str:
    figures = [f"{name}: {value:.3g}" for name, value in fit.figures.items()]
    return "\n".join([f"verdict: {fit.verdict}", *fit.reasons, *figures])


def _check_outputs(outputs: dict[str, Path | None], *inputs: str) -> None:
    taken = {parse_source(text).path.resolve() for text in inputs}
    for option, path in outputs.items():
        if path and not path.name.endswith(ENDINGS[option]):
            raise InputError(f"{option} {path} must end in one of {', '.join(ENDINGS[option])}.")
        if path and path.resolve() in taken:
            raise InputError(f"{option} {path} is one of the inputs. Choose another name.")


def _write(path: Path, writer: Callable[[str], None]) -> None:
    with replacing(path) as scratch:
        try:
            writer(str(scratch))
        except RuntimeError as error:
            raise InputError(
                f"Cannot write {path}. Check that its folder is writable and has room."
            ) from error


def _picture(images: dict[str, sitk.Image], tumour: sitk.Image, fit: Fit, as_png: bool) -> bytes:
    box = Box.round_mask(tumour, MARGIN_MM)
    mask = box.sample_mask(tumour)
    crops = crop_tumour(images, {"fixed": IDENTITY, "moving": fit.matrix}, box, mask)
    alignment = Alignment(
        subject="",
        channels=tuple(images),
        n_voxels=int(mask.sum()),
        volume_ml=int(mask.sum()) * box.voxel_ml,
        fits={"moving": channel_fit(fit, "fitted")},
        reference_means={},
        fingerprints={},
        site=None,
        notes=(),
    )
    return subject_picture(alignment, crops, "png" if as_png else "jpeg")
