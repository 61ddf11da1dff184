import dataclasses
from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest
from dicoms import write_dicom
from msgspec import structs

from mammo_infer import Model
from mammo_infer.domain.errors import UsageError
from mammo_infer.parts.calibration import Scale
from mammo_infer.reports.text import describe


def with_calibration(model, **changes):
    return model.with_masses(calibration=structs.replace(model.masses.calibration, **changes))


def test_a_result_is_frozen_and_consistent(model, png):
    result = model.predict(png)
    assert (result.status, result.modality, result.model.name) == ("ok", "mammogram", "mammogram")
    assert (result.label == "suspicious") == (result.probability >= result.threshold)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.probability = 0


def test_min_score_changes_the_list_and_not_the_verdict(model, png, breast):
    default, every, none = (model.predict(png, min_score=score) for score in (None, 0, 1))
    assert default.probability == every.probability == none.probability
    assert (len(every.findings), len(none.findings)) == (10, 0)
    assert set(default.findings) <= set(every.findings)
    scores = [finding.score for finding in every.findings]
    assert scores == sorted(scores, reverse=True)
    for x, y, width, height in (finding.box for finding in every.findings):
        assert 0 <= x < x + width <= breast.shape[1]
        assert 0 <= y < y + height <= breast.shape[0]


def test_no_mass_found_has_a_probability_and_never_reads_as_healthy(model, png):
    result = with_calibration(model, min_score=1, image=Scale(1, -20, 0.5)).predict(png)
    assert (result.label, result.findings) == ("no mass found", ())
    assert result.to_dict()["findings"] == []
    assert 0 <= result.probability < 0.5
    assert "does not mean that the breast is healthy" in describe(result)


@pytest.mark.parametrize("pooled", [True, False])
def test_a_flagged_image_shows_the_mass_that_flagged_it(model, png, pooled):
    chance = with_calibration(model, min_score=1, image=Scale(), pooled=pooled).predict(png).probability
    result = with_calibration(model, min_score=1, image=Scale(threshold=chance), pooled=pooled).predict(png)
    assert (result.label, [each.label for each in result.findings]) == ("suspicious", ["suspicious"])


def test_where_marks_are_classified_a_given_box_is_judged_like_the_found_one(model, png, mass):
    model = with_calibration(model, pooled=False)
    found, given = model.predict(png, min_score=0).findings[0], model.predict(png, roi=list(mass))
    assert [(finding.box, finding.score) for finding in given.findings] == [(mass, None)]
    assert given.probability == given.findings[0].probability == found.probability


def test_descriptors_count_singly_and_together(model, png, mass):
    def chance(**descriptors):
        return model.predict(png, mass, **descriptors).probability

    assert chance(margins="spiculated") > chance(margins="circumscribed") + 0.1
    assert chance(assessment=5) > chance(assessment=2) + 0.1
    assert chance(shape="irregular", margins="spiculated", density="b", assessment="5", subtlety=5) > chance()


@pytest.mark.parametrize(
    "arguments",
    [
        {"shape": "round"},
        {"roi": (1, 2, 3)},
        {"roi": (1, 2, 0, 5)},
        {"roi": (1, 2, 30, 40), "cropped": True},
        {"min_score": 2},
    ],
)
def test_a_senseless_request_raises(model, png, arguments):
    with pytest.raises(UsageError):
        model.predict(png, **arguments)


def test_sizes_side_and_view(model, breast, mass, tmp_path):
    path = write_dicom(tmp_path / "x.dcm", breast, PixelSpacing=[0.2, 0.1], ImageLaterality="L", ViewPosition="CC")
    result = model.predict(path, mass)
    assert (result.side, result.view, result.size_estimated) == ("left", "CC", False)
    assert result.findings[0].size_mm == pytest.approx((0.1 * mass.width, 0.2 * mass.height))
    assert "(left breast, CC)" in describe(result)
    assert f"{0.2 * mass.height:.0f} mm" in describe(result)


def test_a_synthesized_image_is_marked(model, breast, tmp_path):
    result = model.predict(
        write_dicom(tmp_path / "x.dcm", breast, ImageType=["DERIVED", "PRIMARY", "", "GENERATED_2D"])
    )
    assert result.status == "ok"
    assert "not validated" in result.notes[0]


def test_onnx_agrees_with_litert(model, png, mass):
    onnx = Model.load(engine="onnx")
    assert onnx.predict(png, mass).probability == pytest.approx(model.predict(png, mass).probability, abs=0.03)
    assert mass.contains(*onnx.predict(png, min_score=0).findings[0].box.centre)


def test_one_model_serves_several_threads(model, breasts, tmp_path):
    paths = [tmp_path / f"{number}.pgm" for number in range(4)]
    for path, pixels in zip(paths, breasts, strict=False):
        cv2.imwrite(str(path), pixels)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict, paths * 3)) == [model.predict(path) for path in paths] * 3
