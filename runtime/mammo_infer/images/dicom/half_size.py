"""Decode JPEG 2000 at half its size, which leaves out three quarters of the work."""

from io import BytesIO

import imagecodecs
import numpy as np
from pydicom import Dataset, uid

from mammo_infer.images.codestreams import check_is_whole, is_high_throughput, jpeg2000_sample, jpeg2000_shape
from mammo_infer.images.dicom.bits import is_as_stated
from mammo_infer.images.dicom.fragments import frames
from mammo_infer.images.dicom.tags import frame_count

_MAX_RINGING_BITS = 14


def half_size_values(dataset: Dataset, enough: int) -> np.ndarray | None:
    """None unless that leaves `enough` pixels on the long side, and a blend of stored values means what they do.

    Anything unusual is left to the full decoder, which puts it right or says what is wrong.
    """
    shape = dataset.get("Rows") or 0, dataset.get("Columns") or 0
    is_jpeg_2000 = dataset.file_meta.TransferSyntaxUID in uid.JPEG2000TransferSyntaxes
    if not (is_jpeg_2000 and max(shape) >= 2 * enough and frame_count(dataset) == 1 and _blends(dataset)):
        return None
    frame = b"".join(frames(dataset.PixelData, 1)[0])
    check_is_whole(frame)
    bits, signed = jpeg2000_sample(frame)
    if jpeg2000_shape(frame) != (*shape, 1) or signed or not 8 < bits <= 16:
        return None
    try:
        values = _decoded(frame, bits, dataset.get("BitsStored") or bits)
    except (OSError, ValueError, RuntimeError):  # as when it was encoded with no smaller level
        return None
    if values is None or values.shape != tuple((side + 1) // 2 for side in shape):
        return None
    return values if is_as_stated(values, dataset) else None


def _blends(dataset: Dataset) -> bool:
    """Padding must be the darkest value, or the blend at its edge would show as a bright line."""
    shown_as = dataset.get("PhotometricInterpretation")
    pads_with_black = shown_as == "MONOCHROME2" and dataset.get("PresentationLUTShape") != "INVERSE"
    padding = dataset.get("PixelPaddingValue")
    is_plain = dataset.get("BitsAllocated") == 16 and dataset.get("PixelRepresentation") == 0
    return (
        is_plain
        and shown_as in ("MONOCHROME1", "MONOCHROME2")
        and (padding is None or (pads_with_black and not padding))
    )


def _decoded(frame: bytes, bits: int, stored: int) -> np.ndarray | None:
    if is_high_throughput(frame) and hasattr(imagecodecs, "htj2k_decode"):
        # The smaller level rings at an edge, and OpenJPH lets it wrap around, which shows only in bits that are spare.
        values = imagecodecs.htj2k_decode(frame, skipres=1) if stored <= _MAX_RINGING_BITS else None
        return values if values is None else np.where(values > 0xFFFF - (1 << stored - 1), 0, values)
    from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

    with Jpeg2KImageFile(BytesIO(frame)) as picture:
        if picture.mode != "I;16":  # it takes 9 bits in a wrapper for 8
            return None
        picture.reduce = 1
        picture.load()
        return np.asarray(picture) >> 16 - bits  # Pillow fills all 16
