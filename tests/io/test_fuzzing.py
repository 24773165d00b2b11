"""Whatever the bytes, our parsers give a result or our own error.

SOMLVQ_FUZZ=2000 pytest tests/io/test_fuzzing.py makes a longer run.
"""

import os

import numpy as np
import pytest
from roifile import ImagejRoi

from somlvq import InputError, read_image, read_mask
from somlvq.io.manifest import read_manifest
from somlvq.io.survey import survey
from somlvq.study.scan_patterns import Pattern
from tests.io import files
from tests.io.files import save, save_series, scan, slices, tumour, write

ROUNDS = int(os.environ.get("SOMLVQ_FUZZ", 40))
ODD_BYTES = [b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", b"nan", b"1e99", b"-", b"0", b"\\", b"\n"]
ODD_NUMBERS = ["", "0", "-1", "1e9", "1e308", "1e-300", "nan", "inf", "2.5", "65535", "x"]


def mutations(content, reach=None):
    rng = np.random.default_rng(0)
    for _ in range(ROUNDS):
        changed = bytearray(content)
        for at in rng.integers(reach or len(content), size=rng.integers(1, 4)):
            patch = ODD_BYTES[rng.integers(len(ODD_BYTES))] if rng.random() < 0.5 else rng.bytes(1)
            changed[at : at + len(patch)] = patch
        yield changed[: rng.integers(len(changed))] if rng.random() < 0.1 else changed


def assert_some_are_refused(attempts, read):
    """Any exception but ours fails the test, and no message may quote a patient."""
    messages = []
    for attempt in attempts:
        try:
            read(attempt)
        except InputError as error:
            messages.append(str(error))
    assert messages
    assert not any("Secret" in message or "19510203" in message for message in messages)


def rewritten(path, reach=None):
    for content in mutations(path.read_bytes(), reach):
        path.write_bytes(content)
        yield path


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".hdr", ".nhdr", ".nrrd", ".mhd", ".mha"])
def test_image_headers(tmp_path, suffix):
    def read(path):
        survey(tmp_path)
        read_mask(path, read_image(path))

    path = write(tumour((5, 10, 15)), tmp_path / f"scan{suffix}")
    assert_some_are_refused(rewritten(path, min(path.stat().st_size, 348)), read)


@pytest.mark.parametrize("z", [0, 3])
def test_a_slices_bytes(tmp_path, z):
    path = save_series(slices(scan()), tmp_path) / f"I{z}"
    assert_some_are_refused(rewritten(path), lambda _: (survey(tmp_path), read_image(tmp_path)))


def test_a_series_values(tmp_path):
    from pydicom.dataelem import RawDataElement

    names = ["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness"]
    names += ["RescaleSlope", "RescaleIntercept", "NumberOfFrames", "InstanceNumber", "EchoTime"]
    names += ["AcquisitionTime", "SeriesNumber", "MagneticFieldStrength"]
    datasets, rng = (
        slices(
            scan()[:, :, :3], **dict.fromkeys(names[4:7], 1), EchoTime=2, AcquisitionTime="1010"
        ),
        np.random.default_rng(0),
    )
    originals = [
        save(dataset, tmp_path / str(z)).read_bytes() for z, dataset in enumerate(datasets)
    ]

    def read(_):
        name, odd, count = rng.choice(names), rng.choice(ODD_NUMBERS), rng.choice([1, 3])
        element = datasets[0][str(name)]
        at = rng.integers(element.VM)
        for z, dataset in enumerate(datasets):
            (tmp_path / str(z)).write_bytes(originals[z])
            if z < count:
                sound = dataset[element.tag]
                parts = [str(part) for part in (sound.value if sound.VM > 1 else [sound.value])]
                raw = "\\".join([*parts[:at], odd, *parts[at + 1 :]]).encode()
                raw += b" " * (len(raw) % 2)
                dataset[element.tag] = RawDataElement(
                    element.tag, "LO", len(raw), raw, 0, False, True
                )
                save(dataset, tmp_path / str(z))
                dataset[element.tag] = sound
        survey(tmp_path)
        read_image(tmp_path)

    assert_some_are_refused(range(ROUNDS), read)


@pytest.mark.parametrize("kind", ["structure_set", "segmentation", "imagej"])
def test_contour_files(tmp_path, kind):
    if kind == "imagej":
        roi = ImagejRoi.frompoints([[1.5, 2], [5, 2], [5, 4.5], [1, 4]])
        roi.position = 2
        roi.tofile(path := tmp_path / "mask.roi")
    else:
        path = save(getattr(files, kind)(slices(scan()), {"GTV": tumour()}), tmp_path / "mask")
    assert_some_are_refused(rewritten(path), lambda _: (survey(tmp_path), read_mask(path, scan())))


def texts(words):
    rng = np.random.default_rng(0)
    return ["".join(rng.choice(words, rng.integers(1, 7))) for _ in range(5 * ROUNDS)]


def test_selectors(tmp_path):
    path = write(tumour(), tmp_path / "mask.nii")
    words = [f"::{key}=" for key in ("label", "segment", "threshold", "volume", "series")] * 2
    words += [*ODD_NUMBERS, *"+,:= .²٣\0", "::", "1", "9" * 30]
    assert_some_are_refused(texts(words), lambda text: read_mask(f"{path}{text}", scan()))


def test_scan_patterns():
    words = ["kind=", "phase=", "exam=", "water", "1/2", "t2", *"!|,*?[]\\(=/ 0²"]
    assert_some_are_refused(texts(words), lambda text: Pattern(text).matches("t2 [tra]"))


def test_manifests(tmp_path):
    path = tmp_path / "manifest.csv"
    path.write_text(
        "subject;label;cohort;mask;image_t1;reference_t1;reference_seed;age\n"
        'A;"x; y";test;a.nii::label=1;b.nii;1.234,5;RAS 1 2 3;4,5\nB;z;;c.nii;d.nii;7;;1,234\n'
    )
    assert_some_are_refused(rewritten(path), read_manifest)
