"""Pass each form and format to its reader. A reader is imported on first use, since some are slow to load."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from mammo_infer.domain.errors import OutOfScopeError, UnreadableError
from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Enough, Image, every_pixel
from mammo_infer.images.arrays import read_array
from mammo_infer.images.decoding import decoding
from mammo_infer.images.limits import MAX_FILE_BYTES, TOO_MANY_BYTES
from mammo_infer.images.sources import Source, as_file, is_dataset

if TYPE_CHECKING:
    from pydicom import Dataset


def read_image(
    source: Source,
    threads: int = 1,
    check_header: "Callable[[Dataset, Facts], None]" = lambda _header, _facts: None,
    enough: Enough = every_pixel,
) -> Image:
    """Raises `UnreadableError` if it is broken, and `OutOfScopeError` past a limit or if `check_header` does."""
    with decoding():
        if isinstance(source, np.ndarray):
            return read_array(source)
        if is_dataset(source):
            from mammo_infer.images.dicom.read import private_copy, read_dicom

            return read_dicom(private_copy(source), threads, check_header, enough)
        file = as_file(source)
        kind, size = file.format(), file.size()
        if kind is None:
            raise UnreadableError("not a DICOM, PNG, JPEG, PGM or TIFF image" if size else "empty file")
        if size > MAX_FILE_BYTES:
            raise OutOfScopeError(TOO_MANY_BYTES)
        if kind == "DICOM":
            from mammo_infer.images.dicom.read import read_dicom

            return read_dicom(file.dataset(), threads, check_header, enough)
        from mammo_infer.images.raster import read_raster

        return read_raster(file, kind)
