"""PNG, JPEG, PGM and TIFF."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mammo_infer.errors import OutOfScopeError
from mammo_infer.images.grey import MAX_PIXELS, GreyImage, check_size, to_unsigned


def read_raster(path: Path) -> GreyImage:
    try:
        opened = Image.open(path, formats=("PNG", "JPEG", "PPM", "TIFF"))
    except Image.DecompressionBombError:
        raise OutOfScopeError(f"over the limit of {MAX_PIXELS // 10**6} megapixels; send a smaller copy") from None
    with opened:
        check_size(opened.height, opened.width)
        picture = ImageOps.exif_transpose(opened)
    if picture.mode.startswith(("I", "F")):
        return GreyImage(to_unsigned(np.asarray(picture)))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return GreyImage(np.asarray(picture.convert("L")))
