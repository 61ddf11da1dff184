import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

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
