"""Decode one frame's stored values. imagecodecs is faster than pydicom's plugins, and reads 12-bit JPEG."""

from itertools import islice

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.processing import convert_color_space

from mammo_infer.domain.errors import UnreadableError
from mammo_infer.images.codestreams import check_is_whole, jpeg2000_shape, jpeg_shape
from mammo_infer.images.dicom.bits import stored_bits
from mammo_infer.images.dicom.tags import frame_count

# Decoders go by name, since imagecodecs loads each one's library on first use.
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, ("jpeg8_decode", jpeg_shape)),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, ("jpegls_decode", jpeg_shape)),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, ("jpeg2k_decode", jpeg2000_shape)),
}
# All that can be read, best first: a sender that offers a choice must not be asked to lose detail.
TRANSFER_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    *(syntax for syntax in uid.UncompressedTransferSyntaxes if syntax != uid.ExplicitVRLittleEndian),
    uid.RLELossless,
    *sorted(_CODECS, key=lambda syntax: "Lossless" not in syntax.keyword or "Near" in syntax.keyword),
)


def stored_values(dataset: Dataset, threads: int, index: int = 0) -> np.ndarray:
    """Rows by columns, with a last axis of RGB for a colour image."""
    syntax = dataset.file_meta.TransferSyntaxUID
    shape = dataset.Rows, dataset.Columns, dataset.get("SamplesPerPixel") or 1
    if shape[2] not in (1, 3) or dataset.BitsAllocated not in (8, 16, 32):
        raise UnreadableError("the header describes no valid picture; export the file again")
    if syntax in _CODECS:
        values = _decompress(dataset, _frame(dataset, index), shape, threads)
    elif syntax not in (*uid.UncompressedTransferSyntaxes, uid.RLELossless):
        raise UnreadableError("compressed in a way that is not supported; export it uncompressed")
    elif shape[2] > 1 or not syntax.is_little_endian:
        dataset.pixel_array_options(index=index, correct_unused_bits=False)
        values = dataset.pixel_array.astype(dataset.pixel_array.dtype.newbyteorder("="), copy=False)
    else:
        dtype = np.dtype(f"<u{dataset.BitsAllocated // 8}")
        count = shape[0] * shape[1]
        if syntax.is_compressed:
            values = np.frombuffer(imagecodecs.dicomrle_decode(_frame(dataset, index), dtype), dtype, count)
        else:
            values = np.frombuffer(dataset.PixelData, dtype, count, index * count * dtype.itemsize)
        values = values.reshape(shape[:2])
    return values if values.ndim == 3 else stored_bits(values, dataset)


def _frame(dataset: Dataset, index: int) -> bytes:
    frames = generate_frames(dataset.PixelData, number_of_frames=frame_count(dataset))
    return next(islice(frames, index, None))


def _decompress(dataset: Dataset, frame: bytes, shape: tuple[int, int, int], threads: int) -> np.ndarray:
    syntax = dataset.file_meta.TransferSyntaxUID
    decoder, claimed_shape = _CODECS[syntax]
    check_is_whole(frame)
    if claimed_shape(frame) != shape:
        raise UnreadableError("the compressed picture is not the size that the header states; export the file again")
    is_bare_htj2k = "HTJ2K" in syntax.keyword and shape[2] == 1 and frame.startswith(b"\xff\x4f")
    if is_bare_htj2k and hasattr(imagecodecs, "htj2k_decode"):  # several times faster, but not on Python 3.10
        decoder = "htj2k_decode"
    options = {"numthreads": threads} if decoder == "jpeg2k_decode" else {}
    values: np.ndarray = getattr(imagecodecs, decoder)(frame, **options)
    if syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1) and _ran_below_zero(values, dataset):
        raise UnreadableError("the compressed picture is damaged; export the file again")
    lossy_jpeg = syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)  # which converts by itself
    if values.ndim == 3 and dataset.PhotometricInterpretation == "YBR_FULL" and not lossy_jpeg:
        return convert_color_space(values, "YBR_FULL", "RGB")
    return values


def _ran_below_zero(values: np.ndarray, dataset: Dataset) -> bool:
    """Lossless JPEG adds up differences, so after damage its sums drift, and slide from 0 round to 65,535."""
    bits = dataset.get("BitsStored") or 16
    if values.itemsize != 2 or dataset.get("PixelRepresentation") == 1 or not int(values.max()) >> bits:
        return False
    just_below, just_above = (values > 0xFF00) & (values < 0xFFFF), values < 0x100
    return bool((just_below[:, 1:] & just_above[:, :-1]).any())
