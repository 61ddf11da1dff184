import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from dicoms import read_mammogram, unit_range
from PIL import Image, ImageOps

from mammo_infer.domain.errors import OutOfScopeError, UnreadableError

TWELVE = (np.arange(60 * 80).reshape(60, 80) * 7 % 4096).astype(np.uint16)
EIGHT = (TWELVE >> 4).astype(np.uint8)


def with_channels(grey, count):
    opaque = np.full_like(grey, np.iinfo(grey.dtype).max)
    return {1: grey, 2: np.dstack([grey, opaque]), 3: np.dstack([grey] * 3), 4: np.dstack([grey] * 3 + [opaque])}[count]


def assert_shows(path, expected):
    np.testing.assert_allclose(unit_range(read_mammogram(path).pixels), unit_range(expected), atol=1e-4)


@pytest.mark.parametrize("grey", [EIGHT, TWELVE, TWELVE * 16], ids=["8", "12", "16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_and_tiff_keep_every_bit(tmp_path, grey, channels):
    samples = with_channels(grey, channels)
    (tmp_path / "x.png").write_bytes(imagecodecs.png_encode(samples))
    extra = {"extrasamples": ["unassalpha"]} if channels in (2, 4) else {}
    tifffile.imwrite(
        tmp_path / "x.tif", samples, photometric="rgb" if channels > 2 else "minisblack", compression="lzw", **extra
    )
    assert_shows(tmp_path / "x.png", grey)
    assert_shows(tmp_path / "x.tif", grey)


@pytest.mark.parametrize("grey", [EIGHT, TWELVE])
@pytest.mark.parametrize("binary", [0, 1])
def test_pgm(tmp_path, grey, binary):
    cv2.imwrite(str(tmp_path / "x.pgm"), grey, [cv2.IMWRITE_PXM_BINARY, binary])
    assert_shows(tmp_path / "x.pgm", grey)


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (TWELVE, {"byteorder": ">"}),
        (4095 - TWELVE, {"photometric": "miniswhite"}),
        (TWELVE / np.float32(4095), {}),
        (TWELVE.astype(np.int16) - 2000, {}),
        (np.dstack([TWELVE, *[np.full_like(TWELVE, 1 << 15)] * 2]), {"photometric": "ycbcr", "subsampling": (1, 1)}),
        (np.dstack([*[np.zeros_like(TWELVE)] * 3, ~TWELVE]), {"photometric": "separated"}),
        (np.stack([TWELVE] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
    ],
)
def test_tiff_variants(tmp_path, samples, options):
    tifffile.imwrite(tmp_path / "x.tif", samples, **options)
    assert_shows(tmp_path / "x.tif", TWELVE)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_palette(tmp_path, suffix):
    picture = Image.fromarray(255 - EIGHT)
    picture.putpalette(np.repeat(np.arange(256, dtype=np.uint8)[::-1], 3).tobytes())
    picture.save(tmp_path / f"x.{suffix}")
    assert_shows(tmp_path / f"x.{suffix}", EIGHT)


def test_what_is_transparent_is_background(tmp_path):
    alpha = np.where(np.arange(80) < 40, 255, 0).astype(np.uint8) * np.ones_like(EIGHT)
    Image.fromarray(np.dstack([EIGHT, alpha])).save(tmp_path / "x.png")
    assert_shows(tmp_path / "x.png", EIGHT * (alpha > 0))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"x.{suffix}"
    Image.fromarray(EIGHT).save(path, exif=exif)
    with path.open("rb") as file:
        assert_shows(path, ImageOps.exif_transpose(Image.open(file)))


def test_the_content_decides_the_format_whatever_the_name(tmp_path):
    path = tmp_path / "乳房 снимок (1).dcm"
    Image.fromarray(EIGHT).save(path, "PNG")
    assert_shows(path, EIGHT)


def test_a_thumbnail_before_the_picture_is_passed_over(tmp_path):
    tifffile.imwrite(tmp_path / "x.tif", EIGHT[::4, ::4])
    tifffile.imwrite(tmp_path / "x.tif", TWELVE, append=True)
    assert_shows(tmp_path / "x.tif", TWELVE)


def test_twelve_bit_pgm_and_jpeg(tmp_path):
    pgm = b"P5 80 60 4095\n" + TWELVE.astype(">u2").tobytes()
    for content in (pgm, imagecodecs.jpeg8_encode(TWELVE, lossless=True, bitspersample=12)):
        (tmp_path / "x").write_bytes(content)
        assert_shows(tmp_path / "x", TWELVE)
        (tmp_path / "x").write_bytes(content[:-99])
        with pytest.raises(UnreadableError):
            read_mammogram(tmp_path / "x")


def test_a_tiff_stack_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "x.tif", np.stack([TWELVE] * 5))
    with pytest.raises(OutOfScopeError, match="stack"):
        read_mammogram(tmp_path / "x.tif")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "pgm"])
def test_a_truncated_file_is_never_read(tmp_path, suffix):
    path = tmp_path / f"x.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(80, 80), dtype=np.uint8)).save(path)
    whole = path.read_bytes()
    for share in (0, 0.002, 0.1, 0.5, 0.9):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(UnreadableError):
            read_mammogram(path)
