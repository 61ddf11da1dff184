"""DICOM and raster files, read into one grey image."""

import warnings
from pathlib import Path

from mammo_infer.errors import MammoError, OutOfScopeError, UnreadableError
from mammo_infer.images.formats import detect_format
from mammo_infer.images.grey import MAX_FILE_BYTES, GreyImage

__all__ = ["GreyImage", "read_image"]


def read_image(path: Path) -> GreyImage:
    """Raises `UnreadableError` for a broken file, and `OutOfScopeError` for the wrong kind of image."""
    try:
        kind = detect_format(path)
        if kind is None:
            empty = path.stat().st_size == 0
            raise UnreadableError("empty file" if empty else "not a DICOM, PNG, JPEG, PGM or TIFF image")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise OutOfScopeError(f"file is over the limit of {MAX_FILE_BYTES // 10**6} MB; send one 2D mammogram")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pydicom's warnings quote header values
            if kind == "DICOM":
                from mammo_infer.images.dicom import read_dicom

                return read_dicom(path)
            from mammo_infer.images.raster import read_raster

            return read_raster(path)
    except MammoError:
        raise
    except Exception as error:  # each decoder fails in its own way
        if isinstance(error, OSError) and error.strerror:
            raise UnreadableError(error.strerror.lower()) from error
        # The decoder's own message may quote the header, so it stays out of the reason.
        raise UnreadableError(f"damaged or truncated file ({type(error).__name__}); export it again") from error
