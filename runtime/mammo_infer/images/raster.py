"""PNG, JPEG, PGM and TIFF. Pillow keeps only 8 bits of a colour file, so it decodes little besides JPEG."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from mammo_infer.errors import OutOfScopeError
from mammo_infer.images.codestreams import check_is_whole, jpeg_shape
from mammo_infer.images.grey import TOO_MANY_PIXELS, GreyImage, check_size
from mammo_infer.images.levels import to_unsigned

_MAX_TIFF_PAGES = 8
# For each EXIF orientation: whether to transpose, then the steps down and across.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def read_raster(path: Path, kind: str) -> GreyImage:
    samples, orientation = _read_tiff(path) if kind == "TIFF" else _read_other(path)
    transpose, down, across = _UPRIGHT.get(orientation, (False, 1, 1))
    upright = (samples.swapaxes(0, 1) if transpose else samples)[::down, ::across]
    return _to_grey(np.ascontiguousarray(to_unsigned(upright)))


def _read_other(path: Path) -> tuple[np.ndarray, int]:
    try:
        picture = Image.open(path, formats=("PNG", "JPEG", "PPM"))
    except Image.DecompressionBombError:
        raise OutOfScopeError(TOO_MANY_PIXELS) from None
    except UnidentifiedImageError:
        return _read_deep_jpeg(path.read_bytes()), 1
    with picture:
        check_size(picture.height, picture.width)
        if picture.format == "PNG":
            samples = imagecodecs.png_decode(path.read_bytes())
        elif picture.format == "PPM" and picture.mode == "I":  # Pillow rescales these pixel by pixel, in Python
            samples = np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED), np.uint16)
        else:
            samples = np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)
        # The PNG class's own getexif would decode the picture a second time.
        return samples, Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)


def _read_deep_jpeg(stream: bytes) -> np.ndarray:
    """Of more than 8 bits, which Pillow can't open."""
    check_size(*jpeg_shape(stream)[:2])
    check_is_whole(stream)
    return np.asarray(imagecodecs.jpeg8_decode(stream))


def _read_tiff(path: Path) -> tuple[np.ndarray, int]:
    import tifffile

    kinds = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(path) as file:
        pages = [page.aspage() for page in islice(file.pages, _MAX_TIFF_PAGES)]
        page, *others = sorted(pages, key=lambda each: -each.imagelength * each.imagewidth)
        check_size(page.imagelength, page.imagewidth)
        # A much smaller page is a thumbnail, or a level of a pyramid.
        if page.imagedepth > 1 or page.samplesperpixel > 4 or (others and others[0].imagewidth > 0.6 * page.imagewidth):
            raise OutOfScopeError("a stack of several images; send one 2D mammogram in each file")
        samples = page.asarray(maxworkers=1)
        if page.axes.startswith("S"):
            samples = np.moveaxis(samples, 0, -1)
        if page.photometric == kinds.PALETTE and page.colormap is not None:
            samples = page.colormap.T[samples]
        elif page.photometric == kinds.MINISWHITE and samples.ndim == 2:
            samples = ~to_unsigned(samples)
        elif page.photometric == kinds.YCBCR and page.compression != tifffile.COMPRESSION.JPEG:
            samples = cv2.cvtColor(samples[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
        elif page.photometric == kinds.SEPARATED:
            samples = ~samples[..., :3] * np.float32(1) * ~samples[..., 3:]
        return samples, int(page.tags.valueof("Orientation", 1))


def _to_grey(samples: np.ndarray) -> GreyImage:
    if samples.ndim == 2:
        return GreyImage(samples)
    channels, alpha = samples.shape[2], samples[..., -1]
    image = GreyImage.of(samples[..., :3] if channels >= 3 else np.ascontiguousarray(samples[..., 0]))
    if channels in (2, 4) and alpha.min() != alpha.max():  # what is transparent is background
        return replace(image, pixels=cv2.multiply(image.pixels, alpha, scale=1 / int(alpha.max())))
    return image
