"""NIfTI-1, NIfTI-2 and Analyze, as one file or a pair, gzipped or not."""

from pathlib import Path
from typing import Any

import numpy as np

from somlvq.io.grid import RAS_TO_LPS, Grid, Matrix
from somlvq.io.limits import MAX_HEADER_BYTES, damaged, require_size, unpacked
from somlvq.io.streams import read_voxels
from somlvq.io.volume import Stack, not_scalar, require_geometry, rescaled, stack_of

_HEADER_SIZES = (348, 540)
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metres and microns; no unit is taken as mm


def header_size(start: bytes) -> int | None:
    sizes = {int.from_bytes(start[:4], "little"), int.from_bytes(start[:4], "big")}
    return next((size for size in _HEADER_SIZES if size in sizes), None)


def pair_member(path: Path, suffix: str) -> Path:
    """The file of a .hdr/.img pair that has this suffix, in the same case and packed or not."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    if plain.suffix.lower() == suffix:
        return path
    member = plain.with_suffix(suffix.upper() if plain.suffix.isupper() else suffix)
    names = [member, member.with_name(f"{member.name}.gz")]
    return next((name for name in names[:: 1 if plain == path else -1] if name.exists()), member)


def is_pair(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".hdr", ".img"))


def nifti_files(path: Path) -> list[Path]:
    if not is_pair(path):
        return [path]
    spm_matrix = pair_member(path, ".mat")
    pair = [pair_member(path, ".hdr"), pair_member(path, ".img")]
    return [*pair, spm_matrix] if spm_matrix.exists() else pair


def _read_header(path: Path) -> Any:
    import nibabel

    with unpacked(nifti_files(path)[0]) as stream:
        block = stream.read(max(_HEADER_SIZES))
    size = header_size(block)
    if size is None or len(block) < size:
        raise damaged(path, "its header is incomplete")
    if size == 540:
        return nibabel.Nifti2Header(block[:size], check=False)
    is_nifti = block[344:347] in (b"n+1", b"ni1")
    if not is_nifti and not is_pair(path):
        raise damaged(path, "its header lacks NIfTI's mark")
    kind = nibabel.Nifti1Header if is_nifti else nibabel.Spm2AnalyzeHeader
    return kind(block[:size], check=False)


def nifti_shape(path: Path) -> list[int]:
    return _shape(_read_header(path))


def _shape(header: Any) -> list[int]:
    shape = [*header.get_data_shape(), 1, 1]
    return [*shape[:3], *(length for length in shape[3:] if length != 1)]


def read_nifti(path: Path, *, for_image: bool = False) -> Stack:
    header = _read_header(path)
    dtype = header.get_data_dtype()
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        raise not_scalar(path, "colour (RGB)" if dtype.names else dtype.name)
    shape = _shape(header)
    require_size(path, shape, dtype.itemsize)
    offset = int(header["vox_offset"])
    if not is_pair(path):
        offset = max(offset, int(header["sizeof_hdr"]) + 4)
    if not 0 <= offset <= MAX_HEADER_BYTES:
        raise damaged(path, f"its voxels are said to start at byte {offset:,}")
    data = pair_member(path, ".img") if is_pair(path) else path
    slope, intercept = header.get_slope_inter()
    slope, intercept = slope or 1.0, intercept or 0.0
    affine, doubt = _geometry(path, header, tuple(shape[:3]))
    is_final = for_image and (slope, intercept) == (1, 0)
    with unpacked(data) as stream:
        stream.seek(offset)
        values = read_voxels(stream, data, shape, dtype, affine if is_final else None)
    values = rescaled(values.reshape(-1, shape[1], shape[0]), slope, intercept)
    return stack_of(path, values.reshape(shape[::-1]), affine, doubt)


def _geometry(path: Path, header: Any, size: tuple[int, ...]) -> tuple[Matrix, str | None]:
    if "qform_code" not in header:
        import nibabel

        files = nifti_files(path)
        if len(files) == 3:  # SPM keeps the orientation in a .mat file.
            return RAS_TO_LPS @ nibabel.Spm2AnalyzeImage.from_filename(files[0]).affine, None
        return RAS_TO_LPS @ header.get_best_affine(), "an Analyze header states no orientation"

    unit = _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    scale = np.diag([unit, unit, unit, 1.0])
    pixdim = header["pixdim"]
    pixdim[0] = -1 if pixdim[0] < 0 else 1
    pixdim[1 + int(header["dim"][0]) :] += pixdim[1 + int(header["dim"][0]) :] == 0
    pixdim[1:] = np.abs(pixdim[1:])
    forms = [scale @ RAS_TO_LPS @ header.get_sform()] if header["sform_code"] > 0 else []
    if header["qform_code"] > 0:
        forms.append(scale @ RAS_TO_LPS @ header.get_qform())
    if not forms:
        return scale @ np.diag([*pixdim[1:4], 1.0]), "its header has neither a qform nor an sform"
    require_geometry(path, forms[0])
    grid = Grid(size, forms[0])
    # A qform cannot hold a shear, and rounds rotations near 180° coarsely.
    apart = np.abs(Grid(size, forms[-1]).indices_in(grid) - np.eye(4))[:3] @ [*size, 1]
    agree = apart.max() < 1 or not grid.squared().coincides(grid)
    return forms[0], None if agree else "its qform and sform disagree, and we follow the sform"
