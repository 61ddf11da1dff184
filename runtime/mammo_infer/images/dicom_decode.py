"""Decode one frame's stored values. imagecodecs is faster than pydicom's plugins, and reads 12-bit JPEG."""

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.processing import convert_color_space

from mammo_infer.errors import UnreadableError
from mammo_infer.images.codestreams import jpeg2000_shape, jpeg_shape

_END_OF_IMAGE = b"\xff\xd9"
# Decoders go by name, since imagecodecs loads each one's library on first use.
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, ("jpeg8_decode", jpeg_shape)),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, ("jpegls_decode", jpeg_shape)),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, ("jpeg2k_decode", jpeg2000_shape)),
}


def stored_values(dataset: Dataset) -> np.ndarray:
    """Rows by columns, with a last axis of RGB for a colour image."""
    syntax = dataset.file_meta.TransferSyntaxUID
    shape = dataset.Rows, dataset.Columns, dataset.get("SamplesPerPixel") or 1
    if shape[2] not in (1, 3) or dataset.BitsAllocated > 32:
        raise UnreadableError("the header describes no valid picture; export the file again")
    if syntax in uid.UncompressedTransferSyntaxes or (syntax == uid.RLELossless and shape[2] > 1):
        dataset.pixel_array_options(index=0)
        values = dataset.pixel_array
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    if syntax != uid.RLELossless and syntax not in _CODECS:
        raise UnreadableError("compressed in a way that is not supported; export it uncompressed")

    frame = next(generate_frames(dataset.PixelData, number_of_frames=1))
    if syntax == uid.RLELossless:
        dtype = np.dtype(f"<u{dataset.BitsAllocated // 8}")
        decoded = imagecodecs.dicomrle_decode(frame, dtype)
        return _keep_stored_bits(np.frombuffer(decoded, dtype, count=shape[0] * shape[1]).reshape(shape[:2]), dataset)

    decoder, claimed_shape = _CODECS[syntax]
    if _END_OF_IMAGE not in frame[-1024:]:  # libjpeg would fill in the rest with grey
        raise UnreadableError("the compressed picture was cut short; export the file again")
    if claimed_shape(frame) != shape:
        raise UnreadableError("the compressed picture is not the size that the header states; export the file again")
    values = getattr(imagecodecs, decoder)(frame)
    if values.ndim == 2:
        return _with_sign(values, dataset)
    if dataset.PhotometricInterpretation == "YBR_FULL" and syntax not in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
        return convert_color_space(values, "YBR_FULL", "RGB")  # only lossy JPEG converts by itself
    return values


def _keep_stored_bits(values: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Old files keep overlays in the bits above the stored ones."""
    if dataset.BitsStored < dataset.BitsAllocated:
        values = values & values.dtype.type((1 << dataset.BitsStored) - 1)
    return _with_sign(values, dataset)


def _with_sign(values: np.ndarray, dataset: Dataset) -> np.ndarray:
    """JPEG, JPEG-LS and RLE know nothing of signs, so a signed image's sign bit is extended here."""
    if dataset.get("PixelRepresentation") != 1 or values.dtype.kind == "i":
        return values
    unused = max(8 * values.itemsize - dataset.BitsStored, 0)
    return (values << unused).view(f"i{values.itemsize}") >> unused
