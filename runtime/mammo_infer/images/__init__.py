"""DICOM and raster files, read into one grey image."""

from pathlib import Path

from mammo_infer.errors import OutOfScopeError, UnreadableError
from mammo_infer.facts import MAMMOGRAM
from mammo_infer.images.errors import decoding
from mammo_infer.images.formats import detect_format
from mammo_infer.images.grey import MAX_FILE_BYTES, TOO_MANY_BYTES, GreyImage, check_is_grey

__all__ = ["GreyImage", "check_untagged", "read_image"]


def read_image(path: Path, threads: int = 1, modality: str | None = MAMMOGRAM) -> GreyImage:
    """Raises `UnreadableError` for a broken file, and `OutOfScopeError` for one that is not of the `modality`.

    With None, either will do.
    """
    image = _read(path, threads, modality)
    if MAMMOGRAM in (modality, image.facts.modality):
        with decoding(image.facts):
            check_is_grey(image)
    return image


def check_untagged(path: Path, image: GreyImage, modality: str) -> None:
    """Apply the rules of `modality` to an image that names none and was read as either, without decoding it again."""
    with decoding(image.facts):
        if modality == MAMMOGRAM:  # whose rules its tags have met already
            check_is_grey(image)
        elif detect_format(path) == "DICOM":
            from mammo_infer.images.dicom_file import read_header
            from mammo_infer.images.dicom_scope import check_tags

            check_tags(read_header(path), image.facts, modality)


def _read(path: Path, threads: int, modality: str | None) -> GreyImage:
    with decoding():
        kind, size = detect_format(path), path.stat().st_size
        if kind is None:
            raise UnreadableError("not a DICOM, PNG, JPEG, PGM or TIFF image" if size else "empty file")
        if size > MAX_FILE_BYTES:
            raise OutOfScopeError(TOO_MANY_BYTES)
        if kind == "DICOM":
            from mammo_infer.images.dicom import read_dicom

            return read_dicom(path, threads, modality)
        from mammo_infer.images.raster import read_raster

        return read_raster(path, kind)
