import csv
import json

import numpy as np
import pytest
import SimpleITK as sitk

from somlvq import extract_features
from somlvq.cli import main
from somlvq.io.scans import Scans
from tests.radiomics.engine.generated import lesion

SPACING = (0.75, 0.875, 2.5)


def write(folder, rows, header="subject,image_t2,mask"):
    """Save each row's images, and a manifest that names them."""
    lines = [header]
    for subject, *cells in rows:
        for column, cell in enumerate(cells):
            if isinstance(cell, sitk.Image):
                cells[column] = f"{len(lines)}_{column}.nrrd"
                sitk.WriteImage(cell, str(folder / cells[column]))
        lines.append(",".join([subject, *cells]))
    (folder / "manifest.csv").write_text("\n".join(lines))


def run(folder, *options, out="table.csv"):
    arguments = ["features", folder / "manifest.csv", "--out", folder / out, "--jobs", 1, *options]
    return main([str(argument) for argument in arguments])


def table(folder):
    rows = csv.DictReader((folder / "table.csv").read_text().splitlines())
    return {row.pop("subject"): row for row in rows}


def channel(row, name="t2"):
    prefix = f"{name}_"
    return {k.removeprefix(prefix): float(v) for k, v in row.items() if k.startswith(prefix)}


def test_rows_equal_extract_features_and_the_settings_are_saved(tmp_path):
    lesions = {"007": lesion(0, spacing=SPACING), "NA": lesion(1, spacing=SPACING)}
    rows = [(subject, "x", *images, "61") for subject, images in lesions.items()]
    write(tmp_path, rows, "subject,label,image_t2,mask,age")

    assert run(tmp_path, "--params", "1046") == 0

    for (subject, images), row in zip(lesions.items(), table(tmp_path).values(), strict=True):
        assert channel(row) == pytest.approx(extract_features(*images, "1046")), subject
        assert (row["label"], len(row)) == ("x", 1047)
    record = json.loads((tmp_path / "table.settings.json").read_text())
    assert record["parameters"]["imageType"]["LoG"]["sigma"] == [2.0, 4.0, 6.0]
    assert "somlvq" in record["versions"]


def test_storage_order_counts_only_when_asked_for(tmp_path):
    plain = lesion(spacing=SPACING)
    flipped = [sitk.DICOMOrient(image, "RAS") for image in plain]
    write(tmp_path, [("plain", *plain), ("flipped", *flipped)])

    assert run(tmp_path, "--params", "851") == 0
    oriented = table(tmp_path)
    assert run(tmp_path, "--params", "851", "--as-stored") == 0
    stored = channel(table(tmp_path)["flipped"])

    assert channel(oriented["flipped"]) == pytest.approx(channel(oriented["plain"]))
    assert stored == pytest.approx(extract_features(*flipped, "851"))
    assert stored != pytest.approx(channel(oriented["plain"]), rel=0.01)


def test_a_bad_subject_costs_no_other_row(tmp_path, capsys):
    image, mask = lesion()
    rows = [("missing", "absent.nrrd", mask, ""), ("empty", image, mask * 0, "")]
    rows += [("wide", image * 1e4, mask, ""), ("out", image, mask, "moved"), ("ok", *lesion(1), "")]
    write(tmp_path, rows, "subject,image_t2,mask,exclude")

    assert run(tmp_path, "--params", "1691") == 2

    assert list(table(tmp_path)) == ["ok"]
    said = capsys.readouterr().err
    for words in "Subject missing", "Subject empty", "Subject wide", "Excluded: moved", "1 of 5":
        assert words in said
    assert len(json.loads((tmp_path / "table.settings.json").read_text())["problems"]) == 3


@pytest.mark.parametrize("options", [(), ("--as-stored",)])
@pytest.mark.parametrize("drawn_on", ["t2", "late"])
def test_another_channel_is_measured_through_its_transform(tmp_path, drawn_on, options):
    image, mask = lesion(spacing=SPACING)
    shift = (6.0, -3.5, 5.0)
    late = sitk.Image(image)
    late.SetOrigin(shift)
    if drawn_on == "late":
        mask.SetOrigin(shift)
    sitk.WriteTransform(sitk.TranslationTransform(3, shift), str(tmp_path / "late.tfm"))
    header = "subject,image_t2,image_late,mask,transform_late,drawn_on"
    write(tmp_path, [("a", image, late, mask, "late.tfm", drawn_on)], header)

    assert run(tmp_path, "--registration", "header", *options) == 0

    row = table(tmp_path)["a"]
    late, fixed = channel(row, "late"), channel(row)
    original = [name for name in fixed if name.startswith("original")]
    assert [late[n] for n in original] == pytest.approx([fixed[n] for n in original])


def test_a_displaced_channel_is_registered(tmp_path):
    image, mask = lesion(shape=(30, 60, 60), spacing=(1.5, 1.5, 2.5))
    late = sitk.Image(image)
    late.SetOrigin((3.0, -2.0, 2.5))
    write(tmp_path, [("a", image, late, mask)], "subject,image_t2,image_late,mask")
    errors = []
    for method in "header", "rigid":
        assert run(tmp_path, "--registration", method) == 0
        means = [
            channel(table(tmp_path)["a"], c)["original_firstorder_Mean"] for c in ("t2", "late")
        ]
        errors.append(abs(np.diff(means)[0] / means[0]))

    assert errors[0] > 0.05 and errors[1] < 0.005


def test_a_second_run_reads_no_image_and_repeats_its_notes(tmp_path, monkeypatch, capsys):
    write(tmp_path, [("a", *lesion())])
    (tmp_path / "params.yaml").write_text("setting: {normalize: true, label: 1}")
    assert run(tmp_path, "--params", tmp_path / "params.yaml") == 0
    first = table(tmp_path), capsys.readouterr().err
    monkeypatch.delattr(Scans, "image")

    assert run(tmp_path, "--params", tmp_path / "params.yaml") == 0

    assert table(tmp_path) == first[0]
    for said in first[1], capsys.readouterr().err:
        assert "Subject a: In image_t2, binWidth 25 leaves 2 grey level" in said


def test_the_settings_label_picks_the_region(tmp_path):
    image, mask = lesion(spacing=SPACING)
    labels = 2 * mask
    labels[:3, :3, :3] = 1
    write(tmp_path, [("a", image, labels)])
    (tmp_path / "params.yaml").write_text("setting: {label: 2}")

    assert run(tmp_path, "--params", tmp_path / "params.yaml") == 0

    assert channel(table(tmp_path)["a"]) == pytest.approx(extract_features(image, mask, {}))


@pytest.mark.parametrize("out", ["manifest.csv", "params.yaml", "."])
def test_no_input_is_overwritten(tmp_path, out):
    write(tmp_path, [("a", *lesion())])
    (tmp_path / "params.yaml").write_text("setting: {binCount: 8}")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    assert run(tmp_path, "--params", tmp_path / "params.yaml", out=out) == 2

    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
