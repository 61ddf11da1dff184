"""PNG, JPEG, PGM and TIFF. Pillow keeps only 8 bits of a colour file, so it decodes little besides JPEG."""

from io import BytesIO
from itertools import islice

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, UnidentifiedImageError
from PIL import Image as Pillow

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.domain.image import Image
from mammo_infer.images.arrays import STACK, to_grey
from mammo_infer.images.codestreams import check_is_whole, jpeg_shape
from mammo_infer.images.files import ImageFile
from mammo_infer.images.levels import to_unsigned
from mammo_infer.images.limits import TOO_MANY_PIXELS, check_size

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


def read_raster(file: ImageFile, kind: str) -> Image:
    samples, orientation = _read_tiff(file) if kind == "TIFF" else _read_other(file.read())
    transpose, down, across = _UPRIGHT.get(orientation, (False, 1, 1))
    upright = (samples.swapaxes(0, 1) if transpose else samples)[::down, ::across]
    return to_grey(upright)


def _read_other(content: bytes) -> tuple[np.ndarray, int]:
    try:
        picture = Pillow.open(BytesIO(content), formats=("PNG", "JPEG", "PPM"))
    except Pillow.DecompressionBombError:
        raise OutOfScopeError(TOO_MANY_PIXELS) from None
    except UnidentifiedImageError:
        return _read_deep_jpeg(content), 1
    with picture:
        check_size(picture.height, picture.width)
        if picture.format == "PNG":
            samples = imagecodecs.png_decode(content)
        elif picture.format == "PPM" and picture.mode == "I":  # Pillow rescales these pixel by pixel, in Python
            samples = np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED), np.uint16)
        else:
            samples = np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)
        # The PNG class's own getexif would decode the picture a second time.
        return samples, Pillow.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)


def _read_deep_jpeg(stream: bytes) -> np.ndarray:
    """Of more than 8 bits, which Pillow can't open."""
    check_size(*jpeg_shape(stream)[:2])
    check_is_whole(stream)
    return np.asarray(imagecodecs.jpeg8_decode(stream))


def _read_tiff(file: ImageFile) -> tuple[np.ndarray, int]:
    import tifffile

    kinds = tifffile.PHOTOMETRIC
    with file.open() as stream, tifffile.TiffFile(stream) as tiff:
        pages = [page.aspage() for page in islice(tiff.pages, _MAX_TIFF_PAGES)]
        page, *others = sorted(pages, key=lambda each: -each.imagelength * each.imagewidth)
        check_size(page.imagelength, page.imagewidth)
        # A much smaller page is a thumbnail, or a level of a pyramid.
        if page.imagedepth > 1 or page.samplesperpixel > 4 or (others and others[0].imagewidth > 0.6 * page.imagewidth):
            raise OutOfScopeError(STACK)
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
