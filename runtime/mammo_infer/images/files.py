"""An image file, on disk or in memory."""

import os
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from mammo_infer.domain.errors import UnreadableError
from mammo_infer.domain.formats import SIGNATURE_BYTES, format_of

if TYPE_CHECKING:
    from pydicom import Dataset


@dataclass(eq=False)
class ImageFile:
    """`stored` is its path, or else its content."""

    stored: Path | bytes
    _dataset: "Dataset | None" = field(default=None, init=False)

    def open(self) -> BinaryIO:
        if isinstance(self.stored, bytes):
            return BytesIO(self.stored)
        if os.path.exists(self.stored) and not os.path.isfile(self.stored):
            raise UnreadableError("not a regular file")
        return self.stored.open("rb")

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def size(self) -> int:
        return len(self.stored) if isinstance(self.stored, bytes) else self.stored.stat().st_size

    def format(self) -> str | None:
        with self.open() as file:
            return format_of(file.read(SIGNATURE_BYTES))

    def dataset(self) -> "Dataset":
        """Of a DICOM file. It is parsed once, for the analysis and for the report."""
        if self._dataset is None:
            from mammo_infer.images.dicom.file import read_with_pixels

            self._dataset = read_with_pixels(self)
        return self._dataset
