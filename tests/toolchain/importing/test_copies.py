import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from dicoms import ENCODERS, file_bytes, make_dicom
from PIL import Image, PngImagePlugin
from pydicom import uid
from pydicom.encaps import encapsulate

from mammo_export.importing.copies import clean_copy
from mammo_infer import analyse
from mammo_infer.images.read import read_image

NAME = "Secretname"


def copy_of(tmp_path, content):
    (tmp_path / "source").write_bytes(content)
    suffix, copy = clean_copy(tmp_path / "source", b"key", "P1")
    assert suffix == ".png"
    assert NAME.encode() not in copy
    return copy


def saved(samples, kind, **options):
    Image.fromarray(samples).save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_copy_is_read_as_its_source_is(tmp_path, channels, dtype):
    samples = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(60, 50, *channels), dtype=dtype)
    source = bytes(imagecodecs.png_encode(samples))
    ours, theirs = read_image(copy_of(tmp_path, source)), read_image(source)
    np.testing.assert_array_equal(ours.pixels, theirs.pixels)
    assert ours.is_in_colour == theirs.is_in_colour


def test_no_formats_metadata_gets_through(tmp_path, scan):
    exif, chunks = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x010E], exif[0x0112] = NAME, 6
    chunks.add_text("Patient", NAME)
    tifffile.imwrite(tiff := io.BytesIO(), scan, description=NAME)
    for source in (
        saved(scan, "PNG", pnginfo=chunks, exif=exif, icc_profile=NAME.encode()),
        saved(scan, "JPEG", comment=NAME, exif=exif) + NAME.encode(),
        saved(scan, "PPM").replace(b"\n", f"\n# {NAME}\n".encode(), 1),
        tiff.getvalue(),
    ):
        np.testing.assert_array_equal(read_image(copy_of(tmp_path, source)).pixels, read_image(source).pixels)


def test_what_was_rubbed_out_is_gone(tmp_path):
    samples = np.full((20, 20, 4), 255, np.uint8)
    samples[:5, :, 3] = 0
    assert not imagecodecs.png_decode(copy_of(tmp_path, saved(samples, "PNG")))[:5].any()


def test_doppler_is_still_refused(tmp_path, scan):
    colours, (height, width) = np.dstack([scan] * 3), scan.shape
    colours[height // 2 : height // 2 + 30, width // 2 : width // 2 + 30] = 230, 20, 20
    copy = copy_of(tmp_path, source := saved(colours, "PNG"))
    assert "Doppler" in analyse(source).reason
    assert analyse(copy).reason == analyse(source).reason


def dicom_copy(tmp_path, content):
    (tmp_path / "source").write_bytes(content)
    copy = clean_copy(tmp_path / "source", b"key", "P1")[1]
    assert NAME.encode() not in copy
    np.testing.assert_array_equal(read_image(copy).pixels, read_image(content).pixels)
    return copy


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless])
@pytest.mark.parametrize(
    "opening", [b"", b"\xe1\x7f\x10\0LO\x20\0", b"\x10\0\x10\0PN\x20\0", b"\xfc\xff\xfc\xffOB\0\0\x20\0\0\0"]
)
@pytest.mark.parametrize("form", ["grey", "deep", "colour"])
def test_nothing_that_follows_the_picture_gets_through(tmp_path, scan, syntax, opening, form):
    pixels = {"grey": scan, "deep": scan * np.uint16(200), "colour": np.dstack([scan, scan // 2, scan // 3])}[form]
    content = file_bytes(make_dicom(pixels, syntax))
    without_delimiter = content[:-8] if syntax.is_compressed and opening > b"\xe0" else content
    dicom_copy(tmp_path, without_delimiter + opening + NAME.encode().ljust(32))


def test_nor_does_a_surplus_inside_the_pixel_data(tmp_path, scan):
    dicom_copy(tmp_path, file_bytes(make_dicom(scan, PixelData=scan.tobytes() + NAME.encode().ljust(32))))


@pytest.mark.parametrize("stated", [uid.JPEGBaseline8Bit, uid.RLELossless])
def test_plain_pixels_under_a_compressed_syntax_are_copied(tmp_path, scan, stated):
    dicom_copy(tmp_path, file_bytes(make_dicom(scan), stated))


def test_a_loop_in_one_fragment_is_copied(tmp_path, scan):
    frames = b"".join(bytes(ENCODERS[uid.JPEGBaseline8Bit](each, 8)) for each in (scan, scan // 2))
    loop = make_dicom(scan, uid.JPEGBaseline8Bit, PixelData=encapsulate([frames]), NumberOfFrames=2)
    assert len(read_image(dicom_copy(tmp_path, file_bytes(loop))).frames) == 2
