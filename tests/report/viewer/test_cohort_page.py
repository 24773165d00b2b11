"""The cohort in the browser: sorting, filtering, and users' text."""

from dataclasses import replace

import numpy as np
import pytest

from tests.report.viewer.cohorts import AWKWARD, synthetic_cohort, synthetic_crops

NAMES = ".card b.name"


def test_sorting_and_filtering(viewer, cohort):
    facts = [  # P0, P2 and P4 are benign
        ("train", 5, "benign", -2.0),
        ("train", 40, "benign", -0.5),
        ("test", 10, "malign", 1.5),
        ("test", 30, "malign", 3.0),
        ("validation", 20, "benign", -1.0),
    ]
    names = ("cohort", "volume_ml", "prediction", "score")
    cohort.write(
        replace(record, **dict(zip(names, row, strict=True)))
        for record, row in zip(cohort.records, facts, strict=False)
    )
    viewer.open(cohort.folder)
    page = viewer.page

    def shown():
        return "".join(name[1] for name in viewer.texts(NAMES))

    orders = {"score": "32140", "volume": "13420", "class": "24031", "cohort": "32104"}
    for key, order in (orders | {"error": "21403", "subject": "01234"}).items():
        page.select_option("[name=sort]", key)
        assert shown() == order, key
    for name, choice, kept in [
        ("class", "malign", "13"),
        ("cohort", "test", "23"),
        ("outcome", "Wrong", "12"),
    ]:
        page.select_option(f"[name={name}]", choice)
        assert shown() == kept, name
        page.select_option(f"[name={name}]", label=viewer.texts(f"[name={name}] option")[0])
    page.fill("[name=score-from]", "-1")
    page.fill("[name=volume-to]", "30")
    assert shown() == "234"
    page.get_by_role("button", name="Reverse").click()

    page.locator(".card").first.click()
    viewer.wait_for("P4")
    page.keyboard.press("ArrowRight")
    viewer.wait_for("P3")
    page.get_by_text("All cases").click()
    assert shown() == "432"


def test_every_one_of_a_thousand_subjects_can_be_reached(viewer, cohort):
    cohort.write(replace(cohort.records[0], subject=f"S{n}", score=-n) for n in range(1000))
    viewer.open(cohort.folder)
    viewer.page.locator(".card").last.scroll_into_view_if_needed()
    viewer.page.get_by_text("S150", exact=True).wait_for(state="attached")
    assert viewer.texts(NAMES) == [f"S{n}" for n in range(200)]

    viewer.page.fill("[name=subject]", "s999")
    assert viewer.texts(NAMES) == ["S999"]
    assert viewer.texts(".count") == ["1 of 1,000 tumours"]


def test_choosing_a_neuron_ranks_the_tumours_by_it(viewer, cohort):
    viewer.open(cohort.folder)
    viewer.point_at_neuron(5, (3, 4), page=".cohort")
    viewer.click()

    activations = [cohort.training.maps[int(name[1:]), 5] for name in viewer.texts(NAMES)]
    assert activations == sorted(activations, reverse=True)
    assert np.ptp(activations) > 0

    first, second = viewer.texts(NAMES)[:2]
    viewer.page.locator(".card").first.click()
    viewer.wait_for(first)
    viewer.page.keyboard.press("ArrowRight")
    viewer.wait_for(second)
    assert viewer.texts(".case .neuron h3 b") == ["Neuron 6"]


def test_the_cohort_can_be_shown_as_one_channels_pictures(viewer, cohort):
    crops = synthetic_crops(0)
    crops.tumour.values[0], crops.tumour.values[1] = 0, 900
    crops.tumour.values[:, :, 0] = [[[900]], [[0]]]
    cohort.add("plain", crops)
    cohort.write(cohort.records[-1:])
    viewer.open(cohort.folder)

    for channel, grey in [("t2", 0), ("t1", 255)]:
        viewer.page.select_option("[name=show]", channel)
        picture = viewer.page.locator(".preview")
        picture.evaluate("picture => picture.decode()")
        assert np.median(viewer.picture_of(picture)) == pytest.approx(grey, abs=3)


def test_a_score_from_a_model_that_saw_the_tumour_is_marked(viewer, cohort):
    cohort.add("P2", synthetic_crops(77))  # Another hospital's P2.
    cohort.write([replace(cohort.records[0], out_of_fold=False), *cohort.records[1::7]])

    viewer.open(cohort.folder, "P0")
    assert "no evidence" in viewer.texts(".verdict .remark")[0]
    viewer.open(cohort.folder, "P1")
    assert "Cross-validated" in viewer.texts(".verdict")[0]
    viewer.open(cohort.folder, "P2")
    assert viewer.texts(".verdict .remark") == []


def test_users_text_stays_text(viewer, tmp_path):
    folder = tmp_path / "a #1 ü" / "viewer"
    cohort = synthetic_cohort(folder, subjects=AWKWARD, channels=AWKWARD, classes=AWKWARD[:2])
    cohort.write([replace(record, remarks=AWKWARD) for record in cohort.records], AWKWARD[0])
    viewer.open(folder)

    assert sorted(viewer.texts(NAMES)) == sorted(AWKWARD)
    assert viewer.texts(".cohort h1") == AWKWARD[:1]
    order = viewer.texts(NAMES)
    viewer.page.locator(".card").first.click()
    for subject in order:
        viewer.wait_for(subject)
        assert viewer.texts(".channel .title") == viewer.texts(".verdict .remark") == AWKWARD
        assert viewer.page.locator("img:not(.preview)").count() == 0
        viewer.page.keyboard.press("ArrowRight")
    assert {path.parent for path in tmp_path.rglob("*.js")} == {folder, folder / "cases"}
