"""The view that shrinks first, and the canvas that follows the breast."""

import cv2
import imagecodecs
import numpy as np
import pytest
from dicoms import jpeg2000, make_dicom
from pydicom import uid

from mammo_infer.domain.geometry import Box
from mammo_infer.domain.image import Image
from mammo_infer.images.levels import reduce
from mammo_infer.images.read import read_image
from mammo_infer.modalities.mammogram import MAMMOGRAM
from mammo_infer.modalities.reading import read_as
from mammo_infer.preprocess.canvas import STRIDE, anchored_canvas, tissue_shares
from mammo_infer.preprocess.view import ReducedViewSpec, ViewSpec

SPEC = ReducedViewSpec(512, [{"step": "border"}])
HALVING = [
    (uid.JPEG2000Lossless, 12),
    (uid.JPEG2000Lossless, 16),
    *[(uid.HTJ2KLossless, 14)] * hasattr(imagecodecs, "htj2k_encode"),
]


def read(pixels, *arguments, spec=SPEC, **tags):
    return read_as(make_dicom(pixels, *arguments, **tags), MAMMOGRAM, enough=lambda _facts: spec.enough)


def canvas_of(image):
    return anchored_canvas(SPEC.view_of(image), 256, 160)[0]


def breast_in_the_file(image):
    view = SPEC.view_of(image)
    return view.mapping.to_source(view.breast.box)


@pytest.mark.parametrize("shape", [(4097, 3001), (2048, 1500), (2047, 1501), (1500, 1100), (700, 500)])
def test_the_scale_that_reducing_gives_is_the_true_one(shape):
    rows, columns = np.indices(shape, np.float32) + 0.5
    (across, (scale_x, _)), (down, (_, scale_y)) = reduce(columns, 1024), reduce(rows, 1024)
    assert max(across.shape) == min(max(shape), 1024)
    assert across[0, -3] * scale_x == pytest.approx(across.shape[1] - 2.5, abs=0.02)
    assert down[-3, 0] * scale_y == pytest.approx(len(down) - 2.5, abs=0.02)


@pytest.mark.parametrize("inverted", [False, True])
def test_a_window_applied_after_shrinking_shows_the_same_breast(breast, inverted):
    window = {"WindowCenter": 2048, "WindowWidth": 3600, "VOILUTFunction": "SIGMOID"}
    shown_as = {"PhotometricInterpretation": "MONOCHROME1"} if inverted else {}
    image = read(4095 - breast if inverted else breast, bits=12, **window, **shown_as)
    late = canvas_of(image)
    assert "pixels" not in vars(image)  # the table never ran at full size
    assert np.abs(late - canvas_of(Image(image.pixels))).mean() < 0.01


def test_white_padding_leaves_no_bright_line_at_its_edge(breast):
    padded = breast.copy()
    padded[:301, :101] = 0xFFFF
    view = SPEC.view_of(read(padded, PixelPaddingValue=0xFFFF))
    padded[:301, :101] = breast.min()
    assert np.array_equal(view.pixels, SPEC.view_of(read(padded)).pixels)


@pytest.mark.parametrize(("syntax", "bits"), HALVING)
@pytest.mark.parametrize("cut", [(0, 0), (1, 0), (3, 1), (2, 3)])
def test_jpeg_2000_is_decoded_at_half_size_and_measured_in_the_files_pixels(breast, syntax, cut, bits):
    pixels = np.ascontiguousarray(breast[cut[0] :, cut[1] :] // 3 * 2 << bits - 12)
    half, whole = read(pixels, syntax, bits), read(pixels, bits=bits)
    assert (half.stored.shape, half.shape) == (tuple((side + 1) // 2 for side in pixels.shape), pixels.shape)
    assert half.stored.mean() == pytest.approx(pixels.mean(), rel=0.01)
    assert SPEC.view_of(half).source == SPEC.view_of(whole).source
    np.testing.assert_allclose(breast_in_the_file(half), breast_in_the_file(whole), atol=8)


def test_a_half_size_picture_that_lies_on_its_side_is_measured_in_the_files_pixels(breast):
    pixels, tags = np.ascontiguousarray(breast.T), {"PatientOrientation": ["FR", "A"], "bits": 12}
    half, whole = read(pixels, uid.JPEG2000Lossless, **tags), read(pixels, **tags)
    assert (half.full_shape, half.pose.transposed) == (pixels.shape, True)
    np.testing.assert_allclose(breast_in_the_file(half), breast_in_the_file(whole), atol=8)


@pytest.mark.parametrize(
    "how",
    [
        {"spec": ViewSpec(512, [])},
        {"spec": ReducedViewSpec(1024, [])},
        {"PixelPaddingValue": 4095},
        {"PixelRepresentation": 1},
        {"frame": "one level"},
    ],
)
def test_jpeg_2000_is_decoded_whole_where_half_would_not_do(breast, how):
    if "frame" in how:
        how = {"frame": imagecodecs.jpeg2k_encode(breast, codecformat="J2K", reversible=True, resolutions=1)}
    image = read(breast, uid.JPEG2000Lossless, **how)
    assert (image.stored.shape, image.full_shape) == (breast.shape, None)


@pytest.mark.skipif(not hasattr(imagecodecs, "htj2k_encode"), reason="no HTJ2K encoder")
@pytest.mark.parametrize("bits", [12, 16])
def test_ringing_at_a_sharp_edge_never_wraps_around(breast, bits):
    pixels = breast << bits - 12
    pixels[100:200, 100:200], pixels[140:160, 140:160] = 0, 2**bits - 1
    image = read(pixels, uid.HTJ2KLossless, bits)
    step = 2 if image.full_shape else 1
    assert np.abs(image.pixels.astype(int) - pixels[::step, ::step]).max() < 2 ** (bits - 1)


@pytest.mark.parametrize("container", ["J2K", "JP2"])
@pytest.mark.parametrize("bits", [9, 10, 12])
def test_every_depth_keeps_its_values_wrapped_or_not(breast, bits, container):
    pixels = breast >> 12 - bits
    image = read(pixels, uid.JPEG2000Lossless, bits, frame=jpeg2000(pixels, bits, container))
    assert image.stored.mean() == pytest.approx(pixels.mean(), rel=0.01)
    assert image.full_shape or bits == 9


def test_the_canvas_moves_with_the_breast(samples):
    """Where a point of the tissue lies within its cell, before and after the picture moves by a pixel of the view."""
    spec, moves = ReducedViewSpec(1024, SPEC.steps), []
    for path in samples:
        pixels = reduce(read_image(path).pixels, 1024)[0]
        places = []
        for shift, copy in enumerate([pixels, np.pad(pixels, (1, 0), "edge")[:-1, :-1]]):
            view = spec.view(copy)
            point = view.mapping.to_copy(Box(pixels.shape[1] / 2 + shift, 512 + shift, 0, 0))
            places.append(anchored_canvas(view, 512, 288)[1].to_copy(point).centre)
        moves.append(np.abs((np.diff(places, axis=0) + STRIDE / 2) % STRIDE - STRIDE / 2).max())
    assert np.median(moves) < 0.2  # a canvas that was fixed to the frame would move by 0.5


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("width", [150, 380])
def test_the_canvas_holds_the_whole_breast_where_its_mapping_says(width, mirrored):
    pixels = cv2.ellipse(
        np.random.default_rng(0).integers(5, size=(500, 400), dtype=np.uint8),
        (0, 260),
        (width, 220),
        0,
        0,
        360,
        120,
        -1,
    )
    pixels[290:310, 60:80] = 255
    view = SPEC.view(pixels[:, ::-1] if mirrored else pixels)
    canvas, mapping = anchored_canvas(view, 256, 160)
    spot = mapping.to_copy(view.mapping.to_copy(Box(320 if mirrored else 60, 290, 20, 20)))
    weights = np.maximum(canvas - (canvas.max() + np.median(canvas[canvas > -1])) / 2, 0)
    assert [np.average(each + 0.5, weights=weights) for each in np.indices(canvas.shape)[::-1]] == pytest.approx(
        spot.centre, abs=0.3
    )
    breast = mapping.to_copy(view.breast.box)
    assert breast.intersection(Box(0, 0, 160, 256)).area == pytest.approx(breast.area)
    assert breast.x < STRIDE
    shares = tissue_shares(view, mapping, 16, 10)
    assert (shares[8, 1], shares[0, -1]) == (1, 0)
