"""A blinded reading, from `somlvq blind` through the reader's browser to `somlvq readers`."""

import csv
import json
from dataclasses import replace

import pytest
from scipy.stats import binomtest

from somlvq.cli import main
from somlvq.report.viewer.casefile import read_case
from somlvq.report.viewer.index import read_cohort
from tests.report.viewer.cohorts import AWKWARD, synthetic_cohort


def blind(cohort, *options, name="blinded"):
    """The study, the reader's folder, and the key's cases."""
    study = cohort.folder.parent
    out = study.parent / name
    assert main(["blind", str(study), "--out", str(out), *options]) == 0
    key = study / "readings" / f"{read_cohort(out)['reading']}.json"
    return study, out, json.loads(key.read_bytes())["cases"]


def score(study, text, encoding="utf-8"):
    calls = study.parent / "calls.csv"
    calls.write_bytes(text.encode(encoding))
    return main(["readers", str(study), str(calls)])


def scores(study):
    return json.loads((study / "readings/scores/readers.json").read_bytes())["readers"]


def test_the_readers_folder_does_not_depend_on_names_labels_or_scores(cohort):
    def contents(out):
        shown = read_cohort(out)
        cases = [[case["map"], read_case(out, case["file"])] for case in shown.pop("cases")]
        return sorted(cases, key=lambda case: case[0]), shown | {"title": "", "reading": ""}

    _, first, _ = blind(cohort)
    swapped = {"benign": "malign", "malign": "benign"}
    cohort.training = replace(cohort.training, labels=cohort.training.labels[::-1])
    cohort.classifier.lvq_.prototypes_ = cohort.classifier.lvq_.prototypes_[::-1]
    for record in [cohort.records.pop(0) for _ in range(8)]:
        cohort.add(f"x{record.subject}", cohort.crops[record.subject], swapped[record.label])
    cohort.write(title="another title")
    _, second, _ = blind(cohort, name="again")

    assert contents(first) == contents(second)
    assert not [path for path in second.rglob("*") if "xP" in path.name or path.suffix == ".jpg"]


def test_a_reader_calls_saves_and_is_scored_with_awkward_text(viewer, tmp_path, capsys):
    classes = ["=1+1", AWKWARD[0]]
    cohort = synthetic_cohort(tmp_path / "study/viewer", classes=classes, subjects=AWKWARD[:4])
    study, out, key = blind(cohort)
    codes, page = list(key), viewer.page
    viewer.open(out)
    page.fill("[name=reader]", '=Dr "A", B')
    page.get_by_role("button", name="Read the next case").click()
    viewer.wait_for(codes[0])
    page.locator(".calls").get_by_role("button", name=key[codes[0]]["label"]).click()
    viewer.wait_for(codes[1])
    page.reload()  # The reading is resumed.
    viewer.wait_for(codes[1])
    wrong = "2" if key[codes[1]]["label"] == min(classes) else "1"
    for _ in range(2):  # The key is held, which must call one case only.
        page.keyboard.down(wrong)
        viewer.wait_for(codes[2])
    with page.expect_download() as download:
        page.locator(".calls").get_by_role("button", name="Save calls").click()
    saved = download.value.path().read_text("utf-8-sig")

    assert score(study, saved) == 0
    (result,) = scores(study)
    assert result["reader"] == '=Dr "A", B'
    assert [case["call"] == case["label"] for case in result["cases"][:2]] == [True, False]
    assert result["not_called"] == 2
    assert "1/2" in capsys.readouterr().out
    for text in (saved, (study / "readings/scores/readers.csv").read_text("utf-8-sig")):
        cells = [cell for row in csv.reader(text.splitlines(keepends=True)) for cell in row]
        assert '\'=Dr "A", B' in cells
        assert not [cell for cell in cells if cell.startswith("=")]


def test_the_reader_and_the_model_are_compared_on_the_same_cases(cohort):
    # The model says benign throughout, and saw P0; the reader skips P6 and is wrong only on P2.
    records = [replace(record, prediction="benign") for record in cohort.records]
    cohort.write([replace(records[0], out_of_fold=False), *records[1:]])
    study, _, key = blind(cohort)
    odd = {"P6": "", "P2": "malign"}
    rows = [f"A;{code};{odd.get(c['subject'], c['label']).upper()} " for code, c in key.items()]

    assert score(study, "\r\n".join(["My calls;;", "Reader;Case;Call", *rows]), "utf-16") == 0
    (result,) = scores(study)
    assert result["reader_results"]["accuracy"]["value"] == pytest.approx(6 / 7)
    assert result["model_results"]["accuracy"]["value"] == pytest.approx(3 / 7)
    assert result["reader_results"]["by_class"]["benign"]["value"] == pytest.approx(2 / 3)
    assert (result["only_reader_right"], result["only_model_right"]) == (4, 1)
    assert result["mcnemar_p"] == pytest.approx(binomtest(1, 5).pvalue)
    assert (result["seen_in_training"], result["not_called"]) == (1, 1)


@pytest.mark.parametrize(
    "text",
    [
        "reader,case,call\nDr A,{0},benign\ndr\u00a0a,{1},malign",
        "reader,case,call\nDr A,{0},benign\n,{1},malign",
        "case,call\n{0},benign\n{1},malign",
    ],
)
def test_one_reader_stays_one_however_the_name_is_typed(cohort, text):
    study, _, key = blind(cohort)
    assert score(study, text.format(*map(str.lower, key))) == 0
    assert [result["not_called"] for result in scores(study)] == [6]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,{0},maybe", "line 2: the call 'maybe' is none of"),
        ("A,QQQQ-001,benign", "is no case of a reading of this study"),
        ("A,{0},benign\nA,{0},malign", "line 3: this reader also called"),
        ("A,{0},", "There is no call"),
    ],
)
def test_calls_that_cannot_be_scored_are_refused(cohort, capsys, rows, message):
    study, _, key = blind(cohort)
    assert score(study, "reader,case,call\n" + rows.format(*key)) == 2
    assert message in capsys.readouterr().err


def test_blind_takes_only_the_cohort_asked_for_and_only_an_empty_folder(cohort, capsys):
    cohort.write([replace(cohort.records[0], cohort="validation"), *cohort.records[1:]])
    study, out, key = blind(cohort, "--cohort", "validation")
    assert [case["subject"] for case in key.values()] == ["P0"]

    for source, options, message in [
        (study, ["--out", out], "is not empty"),
        (study, ["--out", out / "new", "--cohort", "test"], "only after `somlvq test`"),
        (out, ["--out", out / "new"], "has no viewer"),
    ]:
        assert main(["blind", str(source), *map(str, options)]) == 2
        assert message in capsys.readouterr().err
