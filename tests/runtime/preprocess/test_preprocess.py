import cv2
import numpy as np
import pytest
from phantoms import phantom

from mammo_infer import Box
from mammo_infer.preprocess.border import remove_border
from mammo_infer.preprocess.hrat import dark_channel, hrat, local_ranks
from mammo_infer.preprocess.patches import breast_canvas, cut_square
from mammo_infer.preprocess.steps import apply_steps
from mammo_infer.preprocess.view import ViewSpec

PIXELS, MASS = phantom(np.random.default_rng(0), malignant=False)


def test_a_white_edge_goes_and_white_tissue_stays():
    film = PIXELS.copy()
    film[100:300, :60] = 255
    clean = film.copy()
    film[:6] = film[:, -8:] = 255
    np.testing.assert_array_equal(remove_border(film), clean)


def test_a_film_label_is_not_part_of_the_breast():
    film = PIXELS.copy()
    film[5:35, 200:250] = 255
    view = ViewSpec(1024, []).view(film)
    assert view.mapping.to_source(view.breast.box) == pytest.approx((0, 22, 211, 341), abs=6)


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_canvas_has_the_chest_wall_at_the_left(mirrored):
    view = ViewSpec(1024, []).view(PIXELS[:, ::-1] if mirrored else PIXELS)
    mass = Box(PIXELS.shape[1] - MASS[0] - MASS[2], *MASS[1:]) if mirrored else Box(*MASS)
    canvas, mapping = breast_canvas(view, 256, 192)
    x, y = mapping.to_copy(view.mapping.to_copy(mass)).centre
    assert canvas[int(y), int(x)] > 2
    assert canvas[:, :20].mean() > canvas[:, -20:].mean() + 1


@pytest.mark.parametrize("side", [32, 128])
def test_a_square_is_cut_where_it_is_asked_for(side):
    patch = cut_square(PIXELS.astype(np.uint16) * 100, Box(40, 150, side, side), 32)
    expected = 100.0 * PIXELS[150 : 150 + side, 40 : 40 + side].reshape(32, side // 32, 32, -1).mean(axis=(1, 3))
    np.testing.assert_allclose(patch, expected, atol=1)


def test_nlm_smooths_and_clahe_stretches():
    noisy = np.random.default_rng(0).normal(128, 5, (64, 64)).astype(np.uint8)
    assert apply_steps(noisy, [{"step": "nlm", "strength": 8}]).std() < 0.5 * noisy.std()
    assert apply_steps(noisy, [{"step": "clahe", "clip": 4}]).std() > 2 * noisy.std()


@pytest.mark.parametrize("lossy", [False, True])
def test_a_page_with_a_title_is_trimmed_to_its_picture(lossy):
    page = np.pad(PIXELS, ((90, 40), (300, 200)), constant_values=255)
    cv2.putText(page, "Figure 2: left MLO", (100, 50), cv2.FONT_HERSHEY_SIMPLEX, 1, 0, 2)
    if lossy:
        page = cv2.imdecode(cv2.imencode(".jpg", page)[1], cv2.IMREAD_GRAYSCALE)
    plain, framed = (ViewSpec(1024, []).view(pixels) for pixels in (PIXELS, page))
    x, y, width, height = plain.mapping.to_source(plain.breast.box)
    assert framed.mapping.to_source(framed.breast.box) == pytest.approx((x + 300, y + 90, width, height), abs=4)


def test_a_label_far_above_the_tissue_does_not_flatten_it():
    plain = PIXELS.astype(np.uint16) * 16
    labelled = plain.copy()
    labelled[5:15, 200:240] = 65535
    first, second = (ViewSpec(1024, []).view(pixels) for pixels in (plain, labelled))
    assert second.breast.spread > 0.4 * first.breast.spread
    assert second.mapping.to_source(second.breast.box) == pytest.approx(
        first.mapping.to_source(first.breast.box), abs=4
    )


def test_hrat_gives_the_papers_worked_examples():
    colours = [
        [[120, 100, 90], [80, 70, 110], [130, 95, 85]],
        [[115, 105, 95], [75, 65, 108], [125, 100, 88]],
        [[118, 102, 92], [78, 68, 107], [128, 98, 86]],
    ]
    assert dark_channel(np.dstack(colours).astype(np.uint8), 3)[1, 1] == 65
    assert local_ranks(np.array([[52, 55, 61], [60, 59, 55], [58, 57, 54]], np.uint8), 3)[1, 1] == 198


@pytest.mark.parametrize("weighs", ["dehazed", "equalized"])
def test_hrat_raises_local_contrast(weighs):
    hazy = np.random.default_rng(0).integers(100, 110, (64, 64)).astype(np.uint8)
    hazy[:, 40:] += 100
    assert hrat(hazy, weighs=weighs)[:, :25].std() > 1.5 * hazy[:, :25].std()
    assert np.ptp(hrat(0 * hazy, weighs=weighs)) == 0


def test_an_oblong_window_is_stretched_into_the_square():
    pixels = np.zeros((100, 100), np.uint16)
    pixels[40:50, 10:50] = 1000
    np.testing.assert_allclose(cut_square(pixels, Box(10, 40, 80, 20), 16)[:6, :7], 1000, rtol=0.11)
    assert cut_square(pixels, Box(10, 40, 80, 20), 16)[9:].max() == 0
