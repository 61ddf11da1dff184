"""DICOM and raster files, read into one grey image."""

from pathlib import Path

from mammo_infer.errors import OutOfScopeError, UnreadableError
from mammo_infer.images.errors import decoding
from mammo_infer.images.formats import detect_format
from mammo_infer.images.grey import MAX_FILE_BYTES, TOO_MANY_BYTES, GreyImage

__all__ = ["GreyImage", "read_image"]


def read_image(path: Path, threads: int = 1) -> GreyImage:
    """Raises `UnreadableError` for a broken file, and `OutOfScopeError` for the wrong kind of image."""
    with decoding():
        kind, size = detect_format(path), path.stat().st_size
        if kind is None:
            raise UnreadableError("not a DICOM, PNG, JPEG, PGM or TIFF image" if size else "empty file")
        if size > MAX_FILE_BYTES:
            raise OutOfScopeError(TOO_MANY_BYTES)
        if kind == "DICOM":
            from mammo_infer.images.dicom import read_dicom

            return read_dicom(path, threads)
        from mammo_infer.images.raster import read_raster

        return read_raster(path, kind)
