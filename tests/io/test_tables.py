"""Tables and manifests as people save them."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from somlvq import InputError
from somlvq.io.cohort import manifest_problems
from somlvq.io.manifest import read_manifest, write_manifest
from somlvq.io.tables import read_table

ROWS = [
    ["subject", "label", "mask", "image_t2w"],
    ["007", "bénin, kystique", "a/mask.nii::label=2", "a/t2.nii"],
    ["NA", "malin", "b/mask.nii", "b/t2.nii"],
]


def saved(folder, rows, separator=",", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    (path := folder / "table.csv").write_bytes(text.getvalue().encode(encoding))
    return path


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_untidy_manifest_equals_the_clean_one(tmp_path, separator, encoding):
    clean = read_manifest(saved(tmp_path, ROWS))
    padded = [[f" {cell} ".replace("/", "\\") for cell in row] + ["", ""] for row in ROWS[1:]]
    header = ["SUBJECT ", " Label", "Mask", "Image T2W", "", ""]
    untidy = [["Kidney study, second export"], [], header, padded[0], [""] * 6, padded[1]]
    assert read_manifest(saved(tmp_path, untidy, separator, encoding)) == clean
    assert [subject.id for subject in clean.subjects] == ["007", "NA"]


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *((word, "utf-8") for word in ("ÄÖÜ", "Loë Sîlô-Guçnänü", "則債表イズ", "ok ✅")),
        *((word, "cp1252") for word in ("não", "niño", "œdème", "Läsion", "5 µm")),
        ("非肉瘤样肾细胞癌", "gb18030"),
        ("доброкачественная", "cp1251"),
    ],
)
def test_labels_keep_their_letters(tmp_path, word, encoding):
    rows = [["subject", "label"], *([f"S{n}", word] for n in range(4))]
    assert read_table(saved(tmp_path, rows, ";", encoding)).text("label") == [word] * 4


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=6),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), (",", ","), (";", ".")]),
)
def test_numbers_survive_either_decimal_mark(tmp_path_factory, numbers, style):
    numbers, (separator, mark) = [*numbers, 0.5], style
    rows = [["id", "x"], *([f"S{n}", repr(x).replace(".", mark)] for n, x in enumerate(numbers))]
    table = read_table(saved(tmp_path_factory.mktemp("numbers"), rows, separator))
    assert table.is_numeric("x") and not table.is_numeric("id")
    assert_array_equal(table.numbers("x"), numbers)


@pytest.mark.parametrize(
    ("cell", "other", "expected"),
    [
        ("1,234", "0.5", 1234),
        ("1,234", "0,5", 1.234),
        ("1.234,5", "7", 1234.5),
        ("n/a", "7", np.nan),
        ("１０．２５", "7", 10.25),
    ],
)
def test_the_rest_of_the_table_settles_a_thousands_mark(tmp_path, cell, other, expected):
    table = read_table(saved(tmp_path, [["x", "y"], [cell, other]], "\t"))
    assert_array_equal(table.numbers("x"), [expected])


@pytest.mark.parametrize(("cell", "other"), [("1,234", "7"), ("1.234", "0,5"), ("1_0", "7")])
def test_a_doubtful_number_is_refused(tmp_path, cell, other):
    with pytest.raises(InputError, match=f"line 2, column 'x': '{cell}'"):
        read_table(saved(tmp_path, [["x", "y"], [cell, other]], "\t")).numbers("x")


def test_a_workbook_shows_cells_as_excel_does(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet()
    for row in (["Study"], ["subject", "x"], [7, 1.234], [12.0, None]):
        sheet.append(row)
    sheet["A3"].number_format = "000"
    workbook.save(tmp_path / "table.xlsx")
    table = read_table(tmp_path / "table.xlsx", expect=["subject"])
    assert table.text("subject") == ["007", "12"]
    assert_array_equal(table.numbers("x"), [1.234, np.nan])


def test_a_merged_cohort_cell_holds_for_all_its_rows(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["subject", "cohort"], ["A", "test"], ["B"], ["C"]):
        workbook.active.append(row)
    workbook.active.merge_cells("B2:B3")
    workbook.save(tmp_path / "table.xlsx")
    assert read_table(tmp_path / "table.xlsx").text("cohort") == ["test", "test", ""]


@pytest.mark.parametrize("limit", ["MAX_TABLE_BYTES", "MAX_TABLE_CELLS"])
def test_a_table_that_inflates_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    (path := tmp_path / "table.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 600))
    assert len(read_table(path)) == 600
    monkeypatch.setattr(f"somlvq.io.tables.{limit}", 1000)
    with pytest.raises(InputError, match="too large"):
        read_table(path)


def with_column(folder, name, *cells):
    rows = [[*row, cell] for row, cell in zip(ROWS, (name, *cells), strict=True)]
    return read_manifest(saved(folder, rows))


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("cohrot", ("test", "train"), "Did you mean 'cohort'"),
        ("imgae_art", ("a.nii", "b.nii"), "Did you mean 'image_art'"),
        ("cohort", ("tset", "train"), "Did you mean 'test'"),
        ("image_art", ("", "b.nii"), "The cell is empty"),
        ("image_art", ("same.nii", "same.nii"), "The same scan"),
        ("reference_t2w", ("0", "3"), "above zero"),
        ("reference_seed", ("1 2 3", ""), "not a point"),
        ("drawn_on", ("art", ""), "one of t2w"),
    ],
)
def test_faults_of_the_table_itself(tmp_path, name, cells, message):
    assert message in manifest_problems(with_column(tmp_path, name, *cells))[0].message


def test_labels_that_differ_in_case_or_spacing_are_one_class(tmp_path):
    labels = ["clear cell", "Clear  Cell", "clear cell", "other"]
    rows = [ROWS[0], *([f"S{n}", label, f"m{n}", f"i{n}"] for n, label in enumerate(labels))]
    manifest = read_manifest(saved(tmp_path, rows))
    assert [subject.label for subject in manifest.subjects] == ["clear cell"] * 3 + ["other"]


def test_seeds_and_transforms(tmp_path):
    seeds = with_column(tmp_path, "reference_seed", "RAS (1.5, -2, 3)", "lps 1,5 2 3").subjects
    assert [subject.reference_seed for subject in seeds] == [(-1.5, 2, 3), (1.5, 2, 3)]
    first, second = with_column(tmp_path, "transform_t2w", "Accept", "b.tfm").subjects
    assert (first.transforms["t2w"], second.transforms["t2w"].path.name) == ("accept", "b.tfm")


def test_a_rewritten_manifest_names_the_same_files(tmp_path):
    manifest, out = with_column(tmp_path, "note", "=1+1", "-"), tmp_path / "new" / "split.csv"
    write_manifest(manifest, out, {"007": "test"})
    moved = read_manifest(out)
    assert [subject.cohort for subject in moved.subjects] == ["test", None]
    for old, new in zip(manifest.subjects, moved.subjects, strict=True):
        assert (old.sources, old.extra) == (new.sources, new.extra)
