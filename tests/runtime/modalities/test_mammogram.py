import cv2
import numpy as np
import pytest
import skimage.data
from dicoms import write_dicom

from mammo_infer import Box, analyse
from mammo_infer.images.levels import shrink

rng = np.random.default_rng(0)


def text_card():
    card = np.zeros((1000, 800), np.uint8)
    for line, words in enumerate(["EXAM SUMMARY", "Views: 4", "Dose: 1.4 mGy", "Compression: 90 N"], 1):
        cv2.putText(card, words, (40, 150 * line), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 3)
    return card


NOT_MAMMOGRAMS = {
    "black": (lambda: np.zeros((900, 700), np.uint16), "blank"),
    "grey": (lambda: np.full((900, 700), 90, np.uint8), "blank"),
    "one pixel": (lambda: np.ones((1, 1), np.uint8), "blank"),
    "strip": (lambda: rng.integers(256, size=(2, 3000), dtype=np.uint8), "too narrow"),
    "noise": (lambda: rng.integers(4096, size=(2000, 1500), dtype=np.uint16), "don't look like"),
    "ramp": (lambda: np.indices((900, 700)).sum(axis=0).astype(np.uint16), "don't look like"),
    "text": (text_card, "don't look like"),
    "page": (skimage.data.page, "don't look like"),
    "colour photograph": (skimage.data.astronaut, "colour"),
    "grey photograph": (skimage.data.camera, "don't look like"),
    "cat": (lambda: skimage.data.chelsea()[..., 1].copy(), "don't look like"),
    "head slice": (lambda: (255 * skimage.data.shepp_logan_phantom()).astype(np.uint8), "don't look like"),
}


@pytest.mark.parametrize("name", NOT_MAMMOGRAMS)
@pytest.mark.parametrize("cropped", [False, True])
def test_the_pixels_are_checked_whatever_the_tags_say(model, tmp_path, name, cropped):
    draw, reason = NOT_MAMMOGRAMS[name]
    result = model.predict(write_dicom(tmp_path / "x.dcm", draw()), cropped=cropped)
    assert (result.status, result.probability) == ("refused", None)
    assert reason in result.reason


def test_every_sample_is_accepted(model, samples):
    assert {model.predict(path).status for path in samples} == {"ok"}


@pytest.mark.parametrize("size", [128, 700])
def test_a_crop_is_judged_only_when_it_is_said_to_be_one(model, breast, mass, tmp_path, size):
    x, y, width, height = Box.around(*mass.centre, 1.4 * mass.side, 1.4 * mass.side).rounded()
    cv2.imwrite(
        str(tmp_path / "x.png"), cv2.resize(breast[max(y, 0) : y + height, max(x, 0) : x + width], (size, size))
    )
    assert "add --cropped" in model.predict(tmp_path / "x.png").reason
    [finding] = model.predict(tmp_path / "x.png", cropped=True).findings
    assert (finding.box, finding.score) == ((0, 0, size, size), None)


def test_a_whole_mammogram_is_not_a_crop(model, png):
    assert "drop --cropped" in model.predict(png, cropped=True).reason


def test_boxes_that_hold_no_mass(model, png, breast):
    height, width = breast.shape
    empty_side = width - 60 if breast[:, :100].mean() > breast[:, -100:].mean() else 20
    for box, reason in [
        ((width + 5, 10, 50, 50), "outside the"),
        ((-300, 500, 50, 50), "outside the"),
        ((-1e9, -1e9, 2e9 + 500, 2e9 + 500), "outside the"),
        ((empty_side, height - 150, 40, 40), "background"),
        ((0, 0, width, height), "whole breast"),
    ]:
        result = model.predict(png, box)
        assert result.status == "refused"
        assert reason in result.reason


def test_real_ultrasound_is_refused_and_digital_mammograms_are_not(model, data):
    for folder, status in (("busi", "refused"), ("bus-uclm", "refused"), ("cdd-cesm", "ok")):
        paths = sorted((data / folder / "images").rglob("*.jpg"))
        assert {model.predict(path).status for path in paths[:: len(paths) // 20]} == {status}


def test_a_viewers_screenshot_is_refused(breasts):
    for number, breast in enumerate(breasts):
        screen = np.zeros((1080, 1920), np.uint8)
        screen[: 40 + 10 * number], screen[:, : 200 * (number % 3)] = 210, 70
        for line in range(6):
            cv2.putText(screen, f"Series {line}", (20, 200 + 40 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 2)
        shown = shrink((breast >> 4).astype(np.uint8), 940)
        screen[125 : 125 + len(shown), 800 : 800 + shown.shape[1]] = shown
        assert "screenshot" in analyse(screen).reason


def test_small_soft_and_recompressed_copies_are_read_down_to_the_smallest_size(breasts):
    for breast in breasts:
        small = shrink((breast >> 4).astype(np.uint8), 512)
        lossy = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 50])[1].tobytes()
        copies = small, lossy, cv2.GaussianBlur(breast, (0, 0), 3), shrink(breast, 384)
        assert [analyse(copy).modality for copy in copies] == ["mammogram"] * 4
        assert "384 px or more" in analyse(shrink(breast, 380)).reason
        assert "too small" in analyse(np.pad(shrink(breast, 150), 400)).reason


@pytest.mark.parametrize("grey", [170, 200, 245])
def test_a_light_window_is_not_taken_for_a_negative(breasts, grey):
    for breast in breasts:
        shown = cv2.resize(breast, (breast.shape[1] * 960 // len(breast), 960), interpolation=cv2.INTER_AREA)
        screen = np.full((1080, 1920), grey, np.uint8)
        screen[90:1050, 700 : 700 + shown.shape[1]] = cv2.normalize(shown, None, 0, 255, cv2.NORM_MINMAX)
        cv2.putText(screen, "File Edit View", (10, 22), 0, 0.6, 20)
        assert not [note for note in analyse(screen).notes if "negative" in note]
