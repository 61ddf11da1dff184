"""What is checked of a compressed picture before a decoder allocates it: its size, and its end."""

import struct

from mammo_infer.errors import UnreadableError

_FRAME_MARKERS = {0xC0, 0xC1, 0xC2, 0xC3, 0xC5, 0xC6, 0xC7, 0xC9, 0xCA, 0xCB, 0xCD, 0xCE, 0xCF, 0xF7}


def jpeg_shape(stream: bytes) -> tuple[int, int, int]:
    """Rows, columns and samples, from the frame header of JPEG or JPEG-LS (ITU T.81 B.2.2, T.87 C.2.2)."""
    at = 2
    while (marker := stream[at + 1]) not in _FRAME_MARKERS:
        at += 1 if marker == 0xFF else 2 + int.from_bytes(stream[at + 2 : at + 4], "big")
    return struct.unpack_from(">HHB", stream, at + 5)


def jpeg2000_shape(stream: bytes) -> tuple[int, int, int]:
    """The same from the SIZ segment, inside a JP2 wrapper or not (ITU T.800 A.5.1)."""
    right, bottom, left, top, samples = struct.unpack_from(">4I16xH", stream, stream.index(b"\xff\x4f\xff\x51") + 8)
    return bottom - top, right - left, samples


def check_is_whole(stream: bytes) -> None:
    """libjpeg would fill in a missing end with grey."""
    if b"\xff\xd9" not in stream.rstrip(b"\0")[-1024:]:
        raise UnreadableError("the compressed picture was cut short; export the file again")
