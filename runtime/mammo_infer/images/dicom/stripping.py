"""Codestreams without their comments and metadata. The coded pixels are copied, and never decoded.

Only what a decoder is known to need is kept, since any other segment or box may name the patient.
"""

import re
import struct
from collections.abc import Iterator
from itertools import accumulate

from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels.utils import get_expected_length

from mammo_infer.domain.errors import UnreadableError
from mammo_infer.images.dicom.fragments import fragments

_DAMAGED = "the compressed picture is damaged or was cut short; export the file again"
_ITEM, _END = b"\xfe\xff\x00\xe0", b"\xff\xd9"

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
    """Each frame becomes one fragment, under a new offset table. Raises `UnreadableError` if it can't be parsed."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if not (content := dataset.get("PixelData")) or (not syntax.is_compressed and _is_plain(content, dataset)):
        return
    try:
        frames = list(_stripped_frames(list(map(bytes, fragments(content)))))
    except (ValueError, IndexError, struct.error) as error:
        raise UnreadableError(_DAMAGED) from error
    if frames:
        dataset.PixelData = encapsulate(frames)
        for keyword in ("ExtendedOffsetTable", "ExtendedOffsetTableLengths", "EncapsulatedPixelDataValueTotalLength"):
            dataset.pop(keyword, None)
    elif syntax != uid.RLELossless:  # which has no place for metadata
        raise UnreadableError("compressed in a way that is not supported; export it uncompressed")


def _is_plain(content: bytes, dataset: Dataset) -> bool:
    """A converter may state an uncompressed syntax over a codestream. Plain pixels seldom start like one."""
    return not content.startswith((_ITEM, *_STRIPPERS)) or len(content) - get_expected_length(dataset) in (0, 1)


def _stripped_frames(items: list[bytes]) -> Iterator[bytes]:
    """A frame starts an item (PS3.5 A.4). It is known by its content, since offsets and frame counts can be wrong."""
    content, end = b"".join(items), 0
    for start in accumulate(map(len, items), initial=0):
        for signature, strip in _STRIPPERS.items():
            if start >= end and content.startswith(signature, start):
                frame, end = strip(content, start)
                yield frame


def _segment(content: bytes, at: int) -> bytes:
    """With its marker and length."""
    [length] = struct.unpack_from(">H", content, at + 2)
    if content[at] != 0xFF or not 2 <= length <= len(content) - at - 2:
        raise UnreadableError(_DAMAGED)
    return content[at : at + 2 + length]


def _jpeg(content: bytes, start: int) -> tuple[bytes, int]:
    kept, at, in_scan = [content[start : start + 2]], start + 2, False
    while (found := _JPEG_MARKER.search(content, at)) and (marker := found[0][1]) != _SOI:
        if in_scan:
            kept.append(content[at : found.start()])
        if marker == _EOI:
            return b"".join([*kept, _END]), found.end()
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


def _jpeg2000(content: bytes, start: int) -> tuple[bytes, int]:
    header, at = _coding_segments(content, start + 2, until=_SOT)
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
    return b"".join([_SOC, *header, *parts, _END]), at + 2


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


def _jp2(content: bytes, start: int) -> tuple[bytes, int]:
    """The wrapper stays, since a palette or a colour space in it changes what is decoded."""
    kept = [_JP2_SIGNATURE]
    for kind, at, end in _boxes(content, start, len(content)):
        if kind == b"ftyp":
            brand = b"jph " if content.startswith(b"jph ", at) else b"jp2 "
            kept.append(_box(kind, brand + bytes(4) + brand))
        elif kind == b"jp2h":
            kept.append(_box(kind, _jp2_header(content, at, end)))
        elif kind == b"jp2c":
            codestream, end = _jpeg2000(content, at)
            return b"".join([*kept, _box(kind, codestream)]), end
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


# By signature. Given a codestream's start in the content, each returns it stripped, and the original's end.
_STRIPPERS = {b"\xff\xd8\xff": _jpeg, _SOC + b"\xff\x51": _jpeg2000, _JP2_SIGNATURE: _jp2}
