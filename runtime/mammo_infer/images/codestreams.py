"""What is checked of a compressed picture before a decoder allocates it: its size, and its end."""

import struct

from mammo_infer.domain.errors import UnreadableError

JPEG_START = b"\xff\xd8\xff"
# A bare codestream, and one in a JP2 wrapper.
JPEG_2000_STARTS = b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  "
_END_OF_IMAGE = b"\xff\xd9"
_FRAME_MARKERS = {0xC0, 0xC1, 0xC2, 0xC3, 0xC5, 0xC6, 0xC7, 0xC9, 0xCA, 0xCB, 0xCD, 0xCE, 0xCF, 0xF7}


def jpeg_shape(stream: bytes) -> tuple[int, int, int]:
    """Rows, columns and samples, from the frame header of JPEG or JPEG-LS (ITU T.81 B.2.2, T.87 C.2.2)."""
    return struct.unpack_from(">HHB", stream, _frame_header(stream) + 5)


def jpeg_process(stream: bytes) -> int:
    """The frame header's marker, which says how the picture is coded (ITU T.81 table B.1)."""
    return stream[_frame_header(stream) + 1]


def _frame_header(stream: bytes) -> int:
    at = 2
    while (marker := stream[at + 1]) not in _FRAME_MARKERS:
        at += 1 if marker == 0xFF else 2 + int.from_bytes(stream[at + 2 : at + 4], "big")
    return at


def jpeg2000_shape(stream: bytes) -> tuple[int, int, int]:
    """The same from the SIZ segment, inside a JP2 wrapper or not (ITU T.800 A.5.1)."""
    right, bottom, left, top, samples = struct.unpack_from(">4I16xH", stream, stream.index(JPEG_2000_STARTS[0]) + 8)
    return bottom - top, right - left, samples


def jpeg2000_sample(stream: bytes) -> tuple[int, bool]:
    """The bits of the first component, and whether it is signed (ITU T.800 table A.11)."""
    depth = stream[stream.index(JPEG_2000_STARTS[0]) + 42]
    return (depth & 0x7F) + 1, depth > 0x7F


def is_high_throughput(stream: bytes) -> bool:
    """Whether it is a bare HTJ2K codestream, by bit 14 of its capabilities (ITU T.814 A.2)."""
    return stream.startswith(JPEG_2000_STARTS[0]) and bool(stream[6] & 0x40)


def check_is_whole(stream: bytes) -> None:
    """libjpeg would fill in all that follows an early end, or a missing one, with grey."""
    is_jpeg = stream.startswith(b"\xff\xd8")
    end = stream.find(_END_OF_IMAGE, _frame_header(stream)) if is_jpeg else stream.rfind(_END_OF_IMAGE)
    if end < 0 or len(stream[end:].rstrip(b"\0")) > 1024:
        raise UnreadableError("the compressed picture is damaged or was cut short; export the file again")
