"""Parse a DICOM file. A deflated one is inflated here, since pydicom sets no limit and needs the whole stream."""

import struct
import zlib
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import ENCODED_VR, data_element_generator, read_dataset, read_partial, read_preamble
from pydicom.tag import Tag
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

from mammo_infer.domain.errors import OutOfScopeError, UnreadableError
from mammo_infer.images.dicom.fragments import DELIMITER
from mammo_infer.images.limits import MAX_PIXELS, TOO_MANY_PIXELS

if TYPE_CHECKING:
    from mammo_infer.images.files import ImageFile

PIXEL_DATA = Tag("PixelData")
UNDEFINED_LENGTH = 0xFFFFFFFF
_DELIMITERS = 0xFFFE0000
_CLOSING = DELIMITER + bytes(4)
_MAX_STRAY_DELIMITERS = 8
_MAX_TRAILER_BYTES = 1 << 16
_DEFERRED_BYTES = 10**6
_MAX_INFLATED_BYTES = 2 * MAX_PIXELS + 10**7


class _Element(NamedTuple):
    """What the pixel data's element says of itself."""

    vr: str | None
    length: int


def read_header(source: "ImageFile", before: int = PIXEL_DATA) -> Dataset:
    """Also of a file that was cut short further on."""
    with source.open() as file:
        return _parse(file, source, before)[0]


def read_with_pixels(source: "ImageFile") -> Dataset:
    """Up to the pixel data's end. If that comes early, the element's length is more than it holds."""
    with source.open() as file:
        dataset, rest, is_cut_short = _parse(file, source, PIXEL_DATA)
        if is_cut_short:
            raise UnreadableError("damaged or truncated file; export it again")
        if element := _skip_to_pixels(rest, dataset):
            dataset[PIXEL_DATA] = _pixel_data(rest, element, dataset, rest is file and isinstance(source.stored, Path))
    return dataset


def _parse(file: BinaryIO, source: "ImageFile", before: int) -> tuple[Dataset, BinaryIO, bool]:
    """With the rest of the content, and whether a deflated stream lacks its end."""

    def is_past(tag: int, _vr: str | None, _length: int) -> bool:
        return before <= int(tag) < _DELIMITERS  # some writers leave a stray item among the elements

    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, _vr, _length: tag >> 16 != 2)
    if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        file.seek(0)
        # What is deferred is read later by the file's name, which content in memory has none of.
        deferred = _DEFERRED_BYTES if isinstance(source.stored, Path) else None
        return read_partial(file, is_past, deferred, force=True), file, False
    content, is_whole = _inflate(file)
    dataset = read_dataset(content, False, True, stop_when=is_past)
    dataset.file_meta = FileMetaDataset(meta)
    return dataset, content, not is_whole


def _skip_to_pixels(rest: BinaryIO, dataset: Dataset) -> _Element | None:
    """Past any element that is out of order, and any stray delimiter, at which pydicom stops."""
    found = []

    def is_pixel_data(tag: int, vr: str | None, length: int) -> bool:
        if tag == PIXEL_DATA:
            found.append(_Element(vr, length))
        return bool(found)

    # The elements know how they were really encoded, which the transfer syntax may not.
    parsed = [each for each in dataset.values() if isinstance(each, RawDataElement)]
    is_implicit = parsed[0].is_implicit_VR if parsed else bool(dataset.original_encoding[0])
    for _ in range(_MAX_STRAY_DELIMITERS):
        elements = data_element_generator(rest, is_implicit, bool(dataset.original_encoding[1]), is_pixel_data)
        dataset.update({each.tag: each for each in elements})
        if found:
            return found[0]
    return None


def _pixel_data(rest: BinaryIO, element: _Element, dataset: Dataset, may_defer: bool) -> RawDataElement:
    """pydicom believes the length, and drops the whole dataset if the delimiter is missing."""
    order, length = "<" if dataset.original_encoding[1] else ">", element.length
    start = rest.tell() + (12 if element.vr in EXPLICIT_VR_LENGTH_32 else 8)
    held = max(rest.seek(0, SEEK_END) - start, 0)

    def read(offset: int, count: int = -1) -> bytes:
        rest.seek(start + offset)
        return rest.read(count)

    def holding(value: bytes | None, stated: int) -> RawDataElement:
        return RawDataElement(PIXEL_DATA, element.vr, stated, value, start, element.vr is None, order == "<")

    tail = max(held - _MAX_TRAILER_BYTES, 0)
    closing = read(tail).rfind(_CLOSING)
    if length == UNDEFINED_LENGTH:
        is_as_stated = closing >= 0
    else:
        is_as_stated = length == held or (length < held and _is_trailer(read(length, 8), held - length, element, order))
    if is_as_stated and may_defer and held > _DEFERRED_BYTES:
        return holding(None, length)  # so that a volume is refused without being loaded
    if is_as_stated and length != UNDEFINED_LENGTH:
        return holding(read(0, length), length)
    value = read(0, tail + closing if closing >= 0 else held)
    if closing >= 0 or length < held:
        return holding(value, len(value))
    return holding(value, held + len(_CLOSING) if length == UNDEFINED_LENGTH else length)


def _is_trailer(start: bytes, room: int, pixels: _Element, order: str) -> bool:
    """Whether these bytes open an element that may follow the pixel data, such as a private one or padding."""
    group, _number, length = struct.unpack(f"{order}HHI", start.ljust(8, b"\0"))
    is_element = start[4:6] in ENCODED_VR if pixels.vr else length <= room - 8
    return group > PIXEL_DATA.group and is_element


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
