"""The forms in which a caller may hand over a picture."""

import os
import sys
from io import BytesIO, TextIOBase
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias, TypeGuard

import numpy as np

from mammo_infer.domain.errors import OutOfScopeError, UnreadableError, UsageError
from mammo_infer.images.files import ImageFile
from mammo_infer.images.limits import MAX_FILE_BYTES, TOO_MANY_BYTES

if TYPE_CHECKING:
    from pydicom import Dataset

Source: TypeAlias = (
    "str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO | Dataset | np.ndarray | ImageFile"
)
_CHUNK_BYTES = 1 << 20
# A file has one position, and threads may share a file.
_REWINDING = Lock()


def is_dataset(source: object) -> "TypeGuard[Dataset]":
    """Without importing pydicom, which a caller who has a dataset has done."""
    return isinstance(source, getattr(sys.modules.get("pydicom"), "Dataset", ()))


def name_of(source: Source) -> str:
    """What a result calls it: its path, or else its form."""
    if isinstance(source, ImageFile):
        return name_of(source.stored)
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return "<bytes>"
    if isinstance(source, np.ndarray):
        return "<array>"
    if is_dataset(source):
        return "<dataset>"
    if isinstance(source, TextIOBase):
        raise UsageError("the file is open as text; open it with the mode 'rb'")
    if not hasattr(source, "read"):
        raise UsageError(
            f"can't analyse a {type(source).__name__}; "
            "pass a path, bytes, an open file, a pydicom Dataset or a NumPy array"
        )
    return name if isinstance(name := getattr(source, "name", None), str) and name else "<file>"


def as_file(source: Any) -> ImageFile:
    """Of a source that is neither a dataset nor an array."""
    if isinstance(source, ImageFile):
        return source
    if isinstance(source, str | os.PathLike):
        return ImageFile(Path(source))
    if isinstance(source, bytes | bytearray | memoryview):
        return ImageFile(bytes(source))
    if getattr(source, "closed", False):
        raise UnreadableError("the file is closed; pass it while it is open")
    if not (hasattr(source, "seekable") and source.seekable()):
        return ImageFile(_up_to_the_limit(source))
    with _REWINDING:
        position = source.tell()
        try:
            source.seek(0)
            return ImageFile(_up_to_the_limit(source))
        finally:
            source.seek(position)


def _up_to_the_limit(stream: BinaryIO) -> bytes:
    """A pipe or a socket gives what it has, and may never end."""
    content = BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        if content.tell() + len(chunk) > MAX_FILE_BYTES:
            raise OutOfScopeError(TOO_MANY_BYTES)
        content.write(chunk)
    return content.getvalue()
