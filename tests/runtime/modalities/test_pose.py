"""Pictures that are stored turned, or with oblong pixels."""

import cv2
import numpy as np
import pytest
from dicoms import item, write_dicom
from pydicom import uid

from mammo_infer import Box, analyse
from mammo_infer.domain.image import Pose
from mammo_infer.domain.request import Request
from mammo_infer.preprocess.posing import in_pose

OPPOSITE = str.maketrans("APLRHF", "PARLFH")
TURNS = [(transposed, down, across) for transposed in (0, 1) for down in (1, -1) for across in (1, -1)]


def turned(pixels, orientation, transposed, down, across):
    tags = [
        each if step > 0 else each.translate(OPPOSITE) for each, step in zip(orientation, (across, down), strict=True)
    ]
    pixels = pixels[::down, ::across]
    return np.ascontiguousarray(pixels.T if transposed else pixels), tags[:: -1 if transposed else 1]


def mask_of(box, shape):
    return cv2.rectangle(np.zeros(shape, np.uint8), tuple(box), 1, cv2.FILLED)


@pytest.mark.parametrize("seed", range(20))
def test_a_box_follows_its_pixels_through_any_pose(seed):
    rng = np.random.default_rng(seed)
    pose, box = Pose(rng.choice([1, 0.5, 1.7]), *(rng.random(3) < 0.5).tolist()), Box(*rng.integers(10, 40, 4).tolist())
    posed, mapping = in_pose(mask_of(box, (90, 130)), pose, int(rng.choice([50, 1000])))
    assert mapping.to_copy(box) == pytest.approx(cv2.boundingRect((posed > posed.max() / 2).view(np.uint8)), abs=1.1)
    assert mapping.to_source(mapping.to_copy(box)) == pytest.approx(box)


@pytest.mark.parametrize("turn", [each for each in TURNS if each[:2] != (0, 1)])
@pytest.mark.parametrize(("orientation", "side"), [(("A", "FR"), None), (("P", "FL"), "R"), (("A", "R"), "L")])
def test_patient_orientation_gives_the_upright_answer_in_the_stored_pixels(
    model, breast, tmp_path, turn, orientation, side
):
    def examined(pixels, tags):
        return model.examine(
            write_dicom(tmp_path / "a.dcm", pixels, PatientOrientation=list(tags), ImageLaterality=side),
            Request(min_score=0),
        )

    upright, stored = examined(breast, orientation), examined(*turned(breast, orientation, *turn))
    assert stored.result.probability == upright.result.probability
    [wanted, *_], [found, *_] = upright.result.findings, stored.result.findings
    assert found.box == cv2.boundingRect(turned(mask_of(wanted.box, breast.shape), orientation, *turn)[0])
    given = [model.predict(tmp_path / "a.dcm", found.box), model.predict(breast, wanted.box)]
    assert given[0].probability == pytest.approx(given[1].probability, abs=0.02)


@pytest.mark.parametrize("orientation", ["CC", ["L", "F"], ["A", "P"], ["A", ""], ["F", "A"]])
def test_an_orientation_that_is_senseless_or_that_the_pixels_belie_is_not_used(
    model, breast, png, tmp_path, orientation
):
    path = write_dicom(tmp_path / "a.dcm", breast, PatientOrientation=orientation)
    assert model.predict(path).probability == model.predict(png).probability


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("tag", ["PixelSpacing", "ImagerPixelSpacing", "PixelAspectRatio"])
def test_oblong_pixels_give_the_square_answer_and_size(model, breast, tmp_path, axis, tag):
    square = model.predict(write_dicom(tmp_path / "a.dcm", breast, PixelSpacing=[0.2, 0.2]), min_score=0)
    steps = np.roll([1, 2], axis) / (1 if tag == "PixelAspectRatio" else 10)
    values = [int(each) if tag == "PixelAspectRatio" else each for each in steps]
    oblong = model.predict(write_dicom(tmp_path / "b.dcm", breast.repeat(2, axis), **{tag: values}), min_score=0)
    assert oblong.probability == pytest.approx(square.probability, abs=0.02)
    [wanted, *_], [found, *_] = square.findings, oblong.findings
    assert found.box == pytest.approx(wanted.box * np.tile(np.roll([1, 2], axis), 2), abs=2)
    assert tag == "PixelAspectRatio" or found.size_mm == pytest.approx(wanted.size_mm, abs=0.3)


def test_a_scan_with_oblong_pixels(scan, tmp_path):
    def result(pixels, down):
        corners = {"MinX0": 0, "MinY0": 0, "MaxX1": pixels.shape[1] - 1, "MaxY1": len(pixels) - 1}
        units = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3, "PhysicalDeltaX": 0.02}
        located = {f"RegionLocation{name}": value for name, value in corners.items()}
        region = item(RegionSpatialFormat=1, RegionDataType=1, PhysicalDeltaY=down, **units, **located)
        tags = {"Modality": "US", "SOPClassUID": uid.UltrasoundImageStorage, "SequenceOfUltrasoundRegions": [region]}
        return analyse(write_dicom(tmp_path / "a.dcm", pixels, **tags))

    square, oblong = result(scan, 0.02), result(scan.repeat(2, 0), 0.01)
    assert oblong.probability == pytest.approx(square.probability, abs=0.05)
    assert oblong.findings[0].box == pytest.approx(np.multiply(square.findings[0].box, (1, 2, 1, 2)), abs=2)
    assert oblong.findings[0].size_mm == pytest.approx(square.findings[0].size_mm, abs=0.3)


def test_an_absurd_spacing_is_refused(model, breast, tmp_path):
    assert "spacing" in model.predict(write_dicom(tmp_path / "a.dcm", breast, PixelSpacing=[0.1, 100])).reason


@pytest.mark.parametrize("quarters", [1, 3])
def test_an_untagged_picture_on_its_side_is_refused(breasts, quarters):
    assert all("sideways" in analyse(np.rot90(breast, quarters)).reason for breast in breasts)


def test_an_untagged_oblique_view_that_is_upside_down_is_put_right(samples, breasts):
    obliques = [breast for path, breast in zip(samples, breasts, strict=True) if analyse(path).view == "MLO"]
    assert len(obliques) == 4
    for breast in obliques:
        upright, flipped = analyse(breast), analyse(breast[::-1])
        assert (flipped.probability, upright.notes) == (upright.probability, ())
        assert "upside down" in flipped.notes[0]
        assert [len(breast) - each.box.y - each.box.height for each in flipped.findings] == [
            each.box.y for each in upright.findings
        ]


@pytest.mark.parametrize(("across", "down", "word"), [(0.5, 1, "narrow"), (1, 0.5, "wide"), (2, 1, "wide")])
def test_an_untagged_picture_that_is_squashed_is_refused(breasts, across, down, word):
    for breast in breasts:
        assert word in analyse(cv2.resize(breast, None, fx=across, fy=down, interpolation=cv2.INTER_AREA)).reason


def test_a_spacing_that_was_kept_through_a_resize_vouches_for_nothing(breast, tmp_path):
    narrow = cv2.resize(breast, None, fx=0.5, fy=1, interpolation=cv2.INTER_AREA)
    assert "squashed" in analyse(write_dicom(tmp_path / "a.dcm", narrow, ImagerPixelSpacing=[0.07, 0.07])).reason


def test_a_box_does_not_excuse_a_sideways_picture_that_is_squashed(breast):
    sideways = cv2.resize(breast, None, fx=1, fy=0.4, interpolation=cv2.INTER_AREA).T
    y, x = np.mean(np.nonzero(sideways > sideways.mean()), axis=1)
    assert "squashed" in analyse(sideways, roi=(x, y, 30, 30)).reason


@pytest.mark.parametrize("spacing", [[0.2, 0.1], [0.1, 0.2]])
def test_oblong_tags_on_a_picture_that_is_in_proportion_are_set_aside(breast, tmp_path, spacing):
    result = analyse(write_dicom(tmp_path / "a.dcm", breast, PixelSpacing=spacing), min_score=0)
    assert result.probability == analyse(breast).probability
    assert result.findings[0].size_mm == pytest.approx(np.multiply(result.findings[0].box[2:], spacing[::-1]))
    assert "oblong" in result.notes[0]


def test_pixels_that_really_are_oblong_are_never_taken_for_a_squash(breasts, tmp_path):
    for breast in breasts:
        short = cv2.resize(breast, (breast.shape[1] * 768 // len(breast), 384), interpolation=cv2.INTER_AREA)
        result = analyse(write_dicom(tmp_path / "a.dcm", short, PixelAspectRatio=[2, 1]))
        assert (result.reason, result.notes) == (None, ())
