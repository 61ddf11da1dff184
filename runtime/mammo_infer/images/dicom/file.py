"""Parse a DICOM file. A deflated one is inflated here, since pydicom sets no limit and needs the whole stream."""

import zlib
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_dataset, read_partial, read_preamble
from pydicom.tag import Tag

from mammo_infer.domain.errors import OutOfScopeError, UnreadableError
from mammo_infer.images.limits import MAX_PIXELS, TOO_MANY_PIXELS

if TYPE_CHECKING:
    from mammo_infer.images.files import ImageFile

PIXEL_DATA = Tag("PixelData")
_DELIMITERS = 0xFFFE0000
_MAX_INFLATED_BYTES = 2 * MAX_PIXELS + 10**7


def read_header(source: "ImageFile", before: int = PIXEL_DATA) -> Dataset:
    """Also of a file that was cut short further on."""
    return _parse(source, before)[0]


def read_with_pixels(source: "ImageFile") -> Dataset:
    dataset, is_cut_short = _parse(source, before=1 << 32)
    if is_cut_short:
        raise UnreadableError("damaged or truncated file; export it again")
    return dataset


def _parse(source: "ImageFile", before: int) -> tuple[Dataset, bool]:
    """And whether a deflated stream lacks its end."""

    def is_past(tag: int, _vr: str | None, _length: int) -> bool:
        return before <= int(tag) < _DELIMITERS  # some writers leave a stray item among the elements

    with source.open() as file:
        read_preamble(file, force=True)
        meta = read_dataset(file, False, True, stop_when=lambda tag, _vr, _length: tag >> 16 != 2)
        if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
            file.seek(0)
            # What is deferred is read later by the file's name, which content in memory has none of.
            return read_partial(file, is_past, 10**6 if isinstance(source.stored, Path) else None, force=True), False
        content, is_whole = _inflate(file)
    dataset = read_dataset(content, False, True, stop_when=is_past)
    dataset.file_meta = FileMetaDataset(meta)
    return dataset, not is_whole


def _inflate(file: BinaryIO) -> tuple[BytesIO, bool]:
    """As far as it goes, and whether that is its end."""
    inflater, content = zlib.decompressobj(-zlib.MAX_WBITS), BytesIO()
    while not inflater.eof and (chunk := file.read(1 << 12)):
        try:
            content.write(inflater.decompress(chunk))
        except zlib.error:
            break
        if content.tell() > _MAX_INFLATED_BYTES:
            raise OutOfScopeError(TOO_MANY_PIXELS)
    content.seek(0)
    return content, inflater.eof
