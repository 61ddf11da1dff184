"""The frames of encapsulated pixel data (PS3.5 A.4), told by how they start, since offset tables are often wrong."""

import re

from mammo_infer.images.codestreams import JPEG_2000_STARTS, JPEG_START

ITEM, DELIMITER = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_TRAILERS = b"\xfc\xff\xfc\xff", b"\xe1\x7f"  # what may end a file: padding, and the next private group
_TAGS = re.compile(re.escape(ITEM) + b"|" + re.escape(DELIMITER))
_RLE_START = rb"[\x01-\x0f]\0\0\0\x40\0\0\0"  # the number of segments, and where the first lies (PS3.5 G.5)
_MARKED_START = b"|".join(map(re.escape, (JPEG_START, *JPEG_2000_STARTS)))
_START = re.compile(_RLE_START + b"|" + _MARKED_START)
_BETWEEN_FRAMES = re.compile(rb"(?<=\xff\xd9)\0?(?=" + _MARKED_START + b")")


def starts_a_frame(content: bytes | memoryview, at: int = 0) -> bool:
    return bool(_START.match(content, at))


def fragments(content: bytes) -> list[memoryview]:
    """With the offset table, if there is one. A codestream that lacks its item is one fragment."""
    found, at, view = [], 0, memoryview(content)
    while content.startswith(ITEM, at):
        end = _stated_end(content, at)
        if not _is_boundary(content, end):
            end = _true_end(content, at)
        found.append(view[at + 8 : end])
        at = end
    return found or [view]


def frames(content: bytes, expected: int) -> list[list[memoryview]]:
    """Each frame's fragments. There are none if it is in no format that is known."""
    found: list[list[memoryview]] = []
    for fragment in fragments(content):
        if starts_a_frame(fragment):
            found.append([])
        if found:
            found[-1].append(fragment)
    if len(found) == 1 < expected:
        return [[memoryview(each)] for each in _BETWEEN_FRAMES.split(b"".join(found[0]))]
    return found


def listed_frames(content: bytes) -> int:
    """How many the offset table lists."""
    table = fragments(content)[0]
    return 0 if starts_a_frame(table) else len(table) // 4


def _stated_end(content: bytes, item: int) -> int:
    return item + 8 + int.from_bytes(content[item + 4 : item + 8], "little")


def _is_boundary(content: bytes, at: int) -> bool:
    return at == len(content) or content.startswith((ITEM, DELIMITER, *_TRAILERS), at)


def _true_end(content: bytes, item: int) -> int:
    """Compressed data can hold an item's tag by chance, so what follows the tag must fit too."""
    for tag in _TAGS.finditer(content, item + 8):
        at = tag.start()
        if tag[0] == DELIMITER or starts_a_frame(content, at + 8) or _is_boundary(content, _stated_end(content, at)):
            return at
    stated = _stated_end(content, item)
    return stated if b"\xff\xd9" in content[stated - 3 : stated] else len(content)
