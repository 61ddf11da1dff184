"""Codestreams without their comments and metadata. The coded pixels are copied, and only RLE is decoded.

Only what a decoder is known to need is kept, since any other segment or box may name the patient.
"""

import re
import struct
from collections.abc import Iterator
from copy import deepcopy
from itertools import accumulate

import imagecodecs
import numpy as np
from pydicom import Dataset
from pydicom.encaps import encapsulate

from mammo_infer.domain.errors import UnreadableError
from mammo_infer.images.codestreams import JPEG_START
from mammo_infer.images.dicom.codecs import RLE
from mammo_infer.images.dicom.fragments import frames
from mammo_infer.images.dicom.layout import Layout
from mammo_infer.images.dicom.reconcile import reconcile
from mammo_infer.images.dicom.tags import frame_count

_DAMAGED = "the compressed picture is damaged or was cut short; export the file again"
_END = b"\xff\xd9"
_RLE_HEADER = 64

# JPEG and JPEG-LS (ITU T.81 B.1, T.87 C.1). Coded data holds no 0xFF before a byte from 0x80, but for restarts.
_JPEG_MARKER = re.compile(rb"\xff[\x80-\xcf\xd8-\xfe]")
_SOI, _EOI, _SOS, _APP0 = 0xD8, 0xD9, 0xDA, 0xE0
_JPEG_CODING = {*range(0xC0, 0xD0), *range(_SOS, _APP0), 0xF7, 0xF8, 0xF9} - {0xC8}
# These say how colours were transformed. For each: its name, and the length of its fixed fields.
_JPEG_COLOUR = {_APP0: (b"JFIF\0", 12), 0xE8: (b"mrfx", 5), 0xEE: (b"Adobe", 12)}

# JPEG 2000 and HTJ2K (ITU T.800 A.2 and I.4).
_SOC, _SOT, _SOD, _TLM = b"\xff\x4f", b"\xff\x90", b"\xff\x93", 0x55
_JPEG2000_CODING = {*range(0x50, 0x64), *range(0x70, 0x7A)}
_JP2_SIGNATURE = b"\0\0\0\x0cjP  \r\n\x87\n"
_JP2_CODING = (b"ihdr", b"bpcc", b"pclr", b"cmap", b"cdef")
_ENUMERATED, _SRGB, _GREY = 1, 16, 17


def strip_pixel_data(dataset: Dataset) -> None:
    """Keep only what the reader takes for the picture. Raises `UnreadableError` if that can't be parsed.

    Each compressed frame becomes one fragment, under a new offset table.
    """
    if not dataset.get("PixelData"):
        return
    try:
        reconcile(found := deepcopy(dataset))
        if found.file_meta.TransferSyntaxUID.is_compressed:
            every = frames(found.PixelData, frame_count(found))
            dataset.PixelData = encapsulate([_stripped(b"".join(each), found) for each in every])
        else:
            dataset.file_meta.TransferSyntaxUID = found.file_meta.TransferSyntaxUID
            length = Layout.stated(found).total_bytes
            dataset.PixelData = found.PixelData[: length + length % 2]  # the padding may be half of a swapped pair
            dataset["PixelData"].is_undefined_length = False
    except (ValueError, IndexError, struct.error) as error:
        raise UnreadableError(_DAMAGED) from error
    for keyword in ("ExtendedOffsetTable", "ExtendedOffsetTableLengths", "EncapsulatedPixelDataValueTotalLength"):
        dataset.pop(keyword, None)


def _stripped(frame: bytes, dataset: Dataset) -> bytes:
    strip = next((strip for signature, strip in _STRIPPERS.items() if frame.startswith(signature)), None)
    return strip(frame) if strip else _rle(RLE.decode(frame, dataset, 1))


def _rle(picture: np.ndarray) -> bytes:
    """Packed again, since nothing marks a segment's end. Each is one byte of one channel, high first (PS3.5 G.2)."""
    planes = picture.astype(f">u{picture.itemsize}", order="C").view(np.uint8).reshape(*picture.shape[:2], -1)
    segments = [bytes(imagecodecs.packbits_encode(plane.copy())) for plane in np.moveaxis(planes, -1, 0)]
    segments = [segment + bytes(len(segment) % 2) for segment in segments]
    offsets = list(accumulate(map(len, segments[:-1]), initial=_RLE_HEADER))
    return np.array([len(segments), *offsets], "<u4").tobytes().ljust(_RLE_HEADER, b"\0") + b"".join(segments)


def _segment(content: bytes, at: int) -> bytes:
    """With its marker and length."""
    [length] = struct.unpack_from(">H", content, at + 2)
    if content[at] != 0xFF or not 2 <= length <= len(content) - at - 2:
        raise UnreadableError(_DAMAGED)
    return content[at : at + 2 + length]


def _jpeg(content: bytes) -> bytes:
    kept, at, in_scan = [content[:2]], 2, False
    while (found := _JPEG_MARKER.search(content, at)) and (marker := found[0][1]) != _SOI:
        if in_scan:
            kept.append(content[at : found.start()])
        if marker == _EOI:
            return b"".join([*kept, _END])
        segment = _segment(content, found.start())
        kept.append(segment if marker in _JPEG_CODING else _colour_fields(segment))
        at, in_scan = found.start() + len(segment), marker == _SOS
    raise UnreadableError(_DAMAGED)


def _colour_fields(segment: bytes) -> bytes:
    """The segment cut down to them, or nothing if it has none."""
    name, length = _JPEG_COLOUR.get(segment[1], (b"", 0))
    fields = segment[4 : 4 + length]
    if not name or not fields.startswith(name) or len(fields) < length:
        return b""
    fields += b"\0\0" if segment[1] == _APP0 else b""  # the size of a thumbnail
    return segment[:2] + struct.pack(">H", 2 + len(fields)) + fields


def _jpeg2000(content: bytes) -> bytes:
    header, at = _coding_segments(content, 2, until=_SOT)
    parts = []
    while content.startswith(_SOT, at):
        [length] = struct.unpack_from(">I", content, at + 6)
        segments, data = _coding_segments(content, at + 12, until=_SOD)
        end = at + length if length else content.index(_END, data)  # the last part need not state its length
        if not data < end <= len(content):
            raise UnreadableError(_DAMAGED)
        body = b"".join([*segments, content[data:end]])
        parts.append(content[at : at + 6] + struct.pack(">I", 12 + len(body)) + content[at + 10 : at + 12] + body)
        at = end
    if not content.startswith(_END, at):
        raise UnreadableError(_DAMAGED)
    lengths = [len(part) for part in reversed(parts)]
    header = [_with_lengths(segment, lengths) if segment[1] == _TLM else segment for segment in header]
    return b"".join([_SOC, *header, *parts, _END])


def _coding_segments(content: bytes, at: int, until: bytes) -> tuple[list[bytes], int]:
    kept = []
    while not content.startswith(until, at):
        segment = _segment(content, at)
        kept += [segment] if segment[1] in _JPEG2000_CODING else []
        at += len(segment)
    return kept, at


def _with_lengths(segment: bytes, lengths: list[int]) -> bytes:
    """A TLM segment lists the tile-parts' lengths (T.800 A.7.1). It takes them from the end of `lengths`."""
    index_size, length_size = segment[5] >> 4 & 3, 4 if segment[5] & 0x40 else 2
    return segment[:6] + b"".join(
        segment[at : at + index_size] + lengths.pop().to_bytes(length_size, "big")
        for at in range(6, len(segment), index_size + length_size)
    )


def _jp2(content: bytes) -> bytes:
    """The wrapper stays, since a palette or a colour space in it changes what is decoded."""
    kept = [_JP2_SIGNATURE]
    for kind, at, end in _boxes(content, 0, len(content)):
        if kind == b"ftyp":
            brand = b"jph " if content.startswith(b"jph ", at) else b"jp2 "
            kept.append(_box(kind, brand + bytes(4) + brand))
        elif kind == b"jp2h":
            kept.append(_box(kind, _jp2_header(content, at, end)))
        elif kind == b"jp2c":
            return b"".join([*kept, _box(kind, _jpeg2000(content[at:]))])
    raise UnreadableError(_DAMAGED)


def _jp2_header(content: bytes, start: int, end: int) -> bytes:
    """An ICC profile holds text, and gives way to the plain colour space."""
    kept, channels = [], 1
    for kind, first, last in _boxes(content, start, end):
        fields = content[first:last]
        if kind == b"ihdr":
            [channels] = struct.unpack_from(">H", fields, 8)
        if kind == b"colr":
            plain = struct.pack(">B2xI", _ENUMERATED, _SRGB if channels >= 3 else _GREY)
            kept.append(_box(kind, fields[:7] if fields[0] == _ENUMERATED else plain))
        elif kind in _JP2_CODING:
            kept.append(_box(kind, fields))
    return b"".join(kept)


def _boxes(content: bytes, at: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each one's type, and where its content starts and ends."""
    while at < end:
        (length, kind), header = struct.unpack_from(">I4s", content, at), 8
        if length == 1:
            [length], header = struct.unpack_from(">Q", content, at + 8), 16
        if (length := length or end - at) < header:
            raise UnreadableError(_DAMAGED)
        yield kind, at + header, at + length
        at += length


def _box(kind: bytes, fields: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(fields), kind) + fields


# By the signature that a frame starts with.
_STRIPPERS = {JPEG_START: _jpeg, _SOC + b"\xff\x51": _jpeg2000, _JP2_SIGNATURE: _jp2}
