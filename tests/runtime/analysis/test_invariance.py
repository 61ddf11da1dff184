"""Seeded properties over real mammograms: how a picture is stored or framed must not change what is found."""

import cv2
import numpy as np
import pytest
from dicoms import LOSSLESS, write_dicom
from pydicom import uid

from mammo_infer import Box
from mammo_infer.domain.geometry import Mapping
from mammo_infer.images.levels import stretch
from mammo_infer.images.read import read_image

IN_PLACE = Mapping(0, 0, 1, 1)
# A mark this near the cut-off may be listed for one copy and not for the other.
SCORE_MARGIN = 0.1
# How far a probability may move for a copy whose pixels differ a little: at most, and on average.
NEAR_COPY, NEAR_COPIES = 0.2, 0.04


@pytest.fixture
def search(model, tmp_path):
    def run(pixels, suffix=".pgm"):
        cv2.imwrite(str(tmp_path / f"x{suffix}"), pixels)
        return model.predict(tmp_path / f"x{suffix}")

    return run


def assert_same_masses(model, original, copy, mapping=IN_PLACE, tolerance=NEAR_COPY):
    assert copy.status == "ok", copy.reason
    ours = [(mapping.to_copy(finding.box), finding) for finding in original.findings]
    theirs = [(finding.box, finding) for finding in copy.findings]
    for these, those in ((ours, theirs), (theirs, ours)):
        for box, finding in these:
            twins = [twin for place, twin in those if box.contains(*place.centre)]
            assert twins or finding.score < model.masses.calibration.min_score + SCORE_MARGIN
            if twins:
                assert twins[0].probability == pytest.approx(finding.probability, abs=tolerance)
    assert copy.probability == pytest.approx(original.probability, abs=tolerance)


@pytest.mark.parametrize("seed", range(len(LOSSLESS)))
def test_any_lossless_encoding_polarity_and_depth(model, search, breasts, tmp_path, seed):
    rng = np.random.default_rng(seed)
    pixels, bits, inverted = breasts[seed % len(breasts)], int(rng.choice([12, 14, 16])), rng.random() < 0.5
    stored = pixels << (bits - 12)
    tags = {"PhotometricInterpretation": "MONOCHROME1"} if inverted else {}
    path = write_dicom(
        tmp_path / "x.dcm", (1 << bits) - 1 - stored if inverted else stored, LOSSLESS[seed], bits, **tags
    )
    assert_same_masses(model, search(pixels), model.predict(path), tolerance=0.02)


@pytest.mark.parametrize("number", range(8))
def test_a_negative_with_no_tag_to_say_so(model, search, breasts, number):
    negative = search(4095 - breasts[number], ".tif")
    assert_same_masses(model, search(breasts[number]), negative, tolerance=0.02)
    assert "negative" in negative.notes[0]


@pytest.mark.parametrize("number", range(8))
def test_eight_bits_in_a_deeper_file(model, search, breasts, tmp_path, number):
    pixels = (breasts[number] >> 4).astype(np.uint8)
    deep = pixels.astype(np.uint16) * [16, 256, 257][number % 3]
    assert_same_masses(model, search(pixels), search(deep, ".png"), tolerance=0.02)
    assert_same_masses(model, search(pixels), model.predict(write_dicom(tmp_path / "x", deep)), tolerance=0.02)


@pytest.mark.parametrize("number", range(8))
def test_rounding_to_eight_bits_finds_the_same_masses(model, search, samples, number):
    pixels = stretch(read_image(samples[number]).pixels)
    assert_same_masses(model, search(pixels), search(np.rint(pixels / 257).astype(np.uint8)))


@pytest.mark.parametrize("number", range(8))
def test_mirrored_padded_and_rescaled_copies(model, search, breasts, number):
    rng, pixels = np.random.default_rng(number), breasts[number]
    original = search(pixels)
    assert_same_masses(model, original, search(pixels[:, ::-1]), Mapping(pixels.shape[1], 0, -1, 1))

    (top, _), (left, _) = margins = rng.integers(0, 500, (2, 2))
    padded = np.pad(pixels, margins, constant_values=rng.choice([0, 4095]))
    assert_same_masses(model, original, search(padded), Mapping(-left, -top, 1, 1), tolerance=0.02)

    scale = rng.uniform(0.6, 2)
    rescaled = cv2.resize(
        pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
    assert_same_masses(model, original, search(rescaled), Mapping(0, 0, scale, scale))


@pytest.mark.parametrize("number", range(8))
def test_a_full_size_dicom_and_its_1024_px_jpeg(model, search, samples, number):
    pixels = read_image(samples[number]).pixels
    scale = 1024 / pixels.shape[0]
    small = (cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) >> 8).astype(np.uint8)
    assert_same_masses(model, model.predict(samples[number]), search(small, ".jpg"), Mapping(0, 0, scale, scale))


@pytest.mark.parametrize(
    "alter",
    [
        np.fliplr,
        lambda pixels: pixels >> 1,
        lambda pixels: cv2.resize(pixels, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC),
        lambda pixels: cv2.imdecode(cv2.imencode(".jpg", pixels)[1], cv2.IMREAD_GRAYSCALE),
    ],
    ids=["mirrored", "rounded", "rescaled", "JPEG"],
)
def test_a_near_copy_changes_the_probability_little_on_average(model, breasts, alter):
    originals = [(breast >> 4).astype(np.uint8) for breast in breasts]
    changes = [abs(model.predict(alter(each)).probability - model.predict(each).probability) for each in originals]
    assert np.mean(changes) < NEAR_COPIES
    assert max(changes) < NEAR_COPY


def test_the_digital_mammogram_as_shown_and_as_stored(model, search, data, tmp_path):
    source = data / "dicom/mg_ge_sigmoid.dcm"
    shown, original = read_image(source).pixels, model.predict(source)
    assert_same_masses(model, original, search(shown, ".tif"), tolerance=0.02)
    assert_same_masses(model, original, search(np.rint(shown / 257).astype(np.uint8)))
    copy = write_dicom(tmp_path / "x.dcm", 65535 - shown, uid.JPEGLSLossless, PhotometricInterpretation="MONOCHROME1")
    assert_same_masses(model, original, model.predict(copy), tolerance=0.02)


def test_a_box_survives_any_mapping():
    rng = np.random.default_rng(0)
    for _ in range(50):
        box, mapping = Box(*rng.uniform(1, 500, 4)), Mapping(*rng.uniform(-500, 500, 2), *rng.choice([-2, 0.3, 1], 2))
        assert mapping.to_source(mapping.to_copy(box)) == pytest.approx(box)
