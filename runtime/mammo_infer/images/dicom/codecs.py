"""Decompress one frame. imagecodecs is faster than pydicom's plugins, and reads 12-bit JPEG."""

from collections.abc import Callable
from typing import NamedTuple

import imagecodecs
import numpy as np
from pydicom import Dataset, uid

from mammo_infer.domain.errors import UnreadableError
from mammo_infer.images.codestreams import (
    JPEG_2000_STARTS,
    JPEG_START,
    check_is_whole,
    is_high_throughput,
    jpeg2000_shape,
    jpeg_process,
    jpeg_shape,
)
from mammo_infer.images.dicom.colour import is_miscoloured, least_coloured, saturation, ybr_to_rgb
from mammo_infer.images.limits import check_size

_NOT_THE_SIZE = "the compressed picture is not the size that the header states; export the file again"
_LOSSLESS_PROCESS, _LS_PROCESS = 0xC3, 0xF7
# The samples and the bytes of each, by the number of segments (PS3.5 G.2).
_RLE_FORMS = {1: (1, 1), 2: (1, 2), 3: (3, 1), 4: (1, 4), 6: (3, 2), 12: (3, 4)}
# Lossy compression leaves about this much colour in a grey picture.
_GREY = 4
# Black that was taken for YBR, clipped and converted back is no darker than this.
_CLIPPED_BLACK = 50


class Codec(NamedTuple):
    syntaxes: tuple[uid.UID, ...]
    decode: Callable[[bytes, Dataset, int], np.ndarray]
    gives_rgb: bool = False


def codec_of(frame: bytes) -> Codec:
    """By the frame's own start, since a converter may leave the old transfer syntax on it."""
    if frame.startswith(JPEG_START):
        return {_LOSSLESS_PROCESS: _JPEG_LOSSLESS, _LS_PROCESS: _JPEG_LS}.get(jpeg_process(frame), _JPEG)
    return _JPEG_2000 if frame.startswith(JPEG_2000_STARTS) else RLE


def _check(frame: bytes, shape_of: Callable[[bytes], tuple[int, int, int]], dataset: Dataset) -> int:
    """Gives the number of samples. A picture of another size was resampled or cropped, and its spacing is unknown."""
    check_is_whole(frame)
    rows, columns, samples = shape_of(frame)
    stated = dataset.get("Rows") or rows, dataset.get("Columns") or columns
    if stated not in ((rows, columns), (columns, rows)):
        raise UnreadableError(_NOT_THE_SIZE)
    check_size(rows, columns)
    if samples not in (1, 3):
        raise UnreadableError(f"the compressed picture has {samples} channels; export it in grey or RGB")
    return samples


def _jpeg(frame: bytes, dataset: Dataset, _threads: int) -> np.ndarray:
    """libjpeg guesses the colour space from markers, which DICOM's JPEG often lacks or has wrong (PS3.5 8.2.1)."""
    samples, guessed = _check(frame, jpeg_shape, dataset), imagecodecs.jpeg8_decode(frame)
    if samples == 1 or saturation(guessed) < _GREY:
        return guessed
    others = [imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace="RGB") for space in ("RGB", "YCbCr")]
    best = least_coloured(guessed, *others, ybr_to_rgb(guessed))
    was_clipped_before_encoding = is_miscoloured(guessed) and best.min() > _CLIPPED_BLACK and saturation(best) > 1
    return guessed if was_clipped_before_encoding else best


def _jpeg_lossless(frame: bytes, dataset: Dataset, _threads: int) -> np.ndarray:
    is_grey = _check(frame, jpeg_shape, dataset) == 1
    space = None if is_grey else "RGB"  # which leaves the samples as they are
    values: np.ndarray = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space)
    if _ran_below_zero(values, dataset):
        raise UnreadableError("the compressed picture is damaged; export the file again")
    return values


def _ran_below_zero(values: np.ndarray, dataset: Dataset) -> bool:
    """Lossless JPEG adds up differences, so after damage its sums drift, and slide from 0 round to 65,535."""
    bits = dataset.get("BitsStored") or 16
    if values.itemsize != 2 or dataset.get("PixelRepresentation") == 1 or not int(values.max()) >> bits:
        return False
    just_below, just_above = (values > 0xFF00) & (values < 0xFFFF), values < 0x100
    return bool((just_below[:, 1:] & just_above[:, :-1]).any())


def _jpeg_ls(frame: bytes, dataset: Dataset, _threads: int) -> np.ndarray:
    _check(frame, jpeg_shape, dataset)
    values: np.ndarray = imagecodecs.jpegls_decode(frame)
    is_in_planes = values.ndim == 3 and values.shape != jpeg_shape(frame)
    return np.moveaxis(values, 0, -1) if is_in_planes else values


def _jpeg_2000(frame: bytes, dataset: Dataset, threads: int) -> np.ndarray:
    is_grey = _check(frame, jpeg2000_shape, dataset) == 1
    if is_grey and is_high_throughput(frame) and hasattr(imagecodecs, "htj2k_decode"):
        return imagecodecs.htj2k_decode(frame)  # several times faster, but not on Python 3.10
    return imagecodecs.jpeg2k_decode(frame, numthreads=threads)


def _rle(frame: bytes, dataset: Dataset, _threads: int) -> np.ndarray:
    if frame[0] not in _RLE_FORMS:
        raise UnreadableError(f"the compressed picture has {frame[0]} segments; export it in grey or RGB")
    (samples, itemsize), rows, columns = _RLE_FORMS[frame[0]], dataset.get("Rows") or 0, dataset.get("Columns") or 0
    dtype = np.dtype(f"<u{itemsize}")
    values = np.frombuffer(imagecodecs.dicomrle_decode(frame, dtype), dtype)
    # Some encoders pad each segment before they compress it.
    if values.size % samples or values.size // samples - rows * columns not in range(min(rows, columns, 8)):
        raise UnreadableError(_NOT_THE_SIZE)
    planes = values.reshape(samples, -1)[:, : rows * columns].reshape(samples, rows, columns)
    return planes[0] if samples == 1 else np.moveaxis(planes, 0, -1)


RLE = Codec((uid.RLELossless,), _rle)
_JPEG = Codec((uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit), _jpeg, gives_rgb=True)
_JPEG_LOSSLESS = Codec((uid.JPEGLossless, uid.JPEGLosslessSV1), _jpeg_lossless)
_JPEG_LS = Codec(tuple(uid.JPEGLSTransferSyntaxes), _jpeg_ls)
_JPEG_2000 = Codec(tuple(uid.JPEG2000TransferSyntaxes), _jpeg_2000)
SYNTAXES = tuple(syntax for codec in (RLE, _JPEG, _JPEG_LOSSLESS, _JPEG_LS, _JPEG_2000) for syntax in codec.syntaxes)
