import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from somlvq.output import write_bytes
from somlvq.prepare.calibrate import PAPER_DIVISORS
from somlvq.prepare.cohort import summarise
from somlvq.prepared import Crop, Crops
from somlvq.report.parts import Bullets, Picture, Table
from somlvq.report.quality import picture_path, quality_sections, subject_picture
from somlvq.report.quality.picture import FAILURE, GAP, LINE, NO_DATA, REFERENCE, TILE, TUMOUR
from somlvq.subject import Subject


def pixels(alignment, crops):
    return np.asarray(Image.open(io.BytesIO(subject_picture(alignment, crops, "png"))))


def tile(page, row, column):
    top, left = 3 * LINE + GAP + row * (TILE + LINE), GAP + column * (TILE + GAP)
    return page[top : top + TILE, left : left + TILE]


def shows(page, colour):
    return (page == colour).all(axis=-1).any()


def only(crop):
    return Crops(crop, (crop.widest_plane(0), crop.widest_plane(1)), None)


def test_each_channel_is_shown_before_and_after_with_its_reference(usual):
    page = pixels(*usual)

    for row in range(4):
        assert all(shows(tile(page, row, column), TUMOUR) for column in range(4))
        assert all(shows(tile(page, row, column), REFERENCE) for column in (4, 5))
        assert (tile(page, row, 2) == tile(page, row, 3)).all() == (row == 0)
    assert not shows(page, FAILURE)


def test_the_head_and_the_front_are_up_and_the_patients_left_is_right(usual):
    values = np.zeros((1, 20, 20, 20), np.float32)
    values[0, 8:, :12, 8:] = 1  # superior, anterior, left
    crop = Crop(values, np.ones((20, 20, 20), bool), np.eye(4))
    page = pixels(replace(usual[0], channels=("t2w",)), only(crop))

    for column in (1, 3):
        corners = tile(page, 0, column)[20::136, 20::136, 0]
        assert (corners > 100).tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 300, 2), (9, 9, 9)])
def test_a_failure_without_data_is_still_drawn(usual, shape):
    values = np.zeros((2, *shape), np.float32)
    values[1] = np.nan
    failed = {"art": replace(usual[0].fits["art"], verdict="failed")}
    alignment = replace(usual[0], subject="患者 1\n", channels=("t2w", "art"), fits=failed)

    page = pixels(alignment, only(Crop(values, np.ones(shape, bool), np.eye(4))))

    assert shows(page, FAILURE)
    assert shows(tile(page, 1, 1), NO_DATA) or min(shape) == 1


def test_the_report_lists_poor_fits_and_outliers_with_their_pictures(usual, tmp_path):
    subjects = [Subject(f"P{number}") for number in range(8)]
    alignments = [replace(usual[0], subject=subject.id) for subject in subjects]
    doubtful = replace(usual[0].fits["ven"], verdict="doubtful", reasons=("It is flat.",))
    alignments[2] = replace(alignments[2], fits={"ven": doubtful})
    means = usual[0].reference_means
    alignments[5] = replace(alignments[5], reference_means=means | {"t2w": 3 * means["t2w"]})
    for subject in subjects:
        write_bytes(picture_path(tmp_path, subject.id), subject.id.encode())

    (section,) = quality_sections(summarise(subjects, alignments, PAPER_DIVISORS), tmp_path)

    def blocks(kind):
        return [block for block in section.blocks if isinstance(block, kind)]

    assert blocks(Table)[0].rows == [("P2", "ven", "tumour", "fitted", "doubtful", "It is flat.")]
    assert blocks(Bullets)[0].items == ["P5: the reference mean of t2w is 3 times the median."]
    assert [picture.content for picture in blocks(Picture)] == [b"P2", b"P5"]
