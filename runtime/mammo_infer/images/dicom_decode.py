"""Decode one frame's stored values. imagecodecs is faster than pydicom's plugins, and reads 12-bit JPEG."""

from collections.abc import Callable

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames

from mammo_infer.errors import UnreadableError

_END_OF_IMAGE = b"\xff\xd9"


def stored_values(dataset: Dataset) -> np.ndarray:
    """Rows by columns, with a last axis of RGB for a colour image."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.UncompressedTransferSyntaxes:
        values = dataset.pixel_array
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    if syntax not in _DECODERS:
        name = syntax.name if syntax.is_transfer_syntax else "a private transfer syntax"
        raise UnreadableError(f"compressed as {name}, which is not supported; export it uncompressed")
    frame = next(generate_frames(dataset.PixelData, number_of_frames=1))
    values = _DECODERS[syntax](frame, dataset)
    return _keep_stored_bits(values, dataset) if values.ndim == 2 else values


def _shape(dataset: Dataset) -> tuple[int, ...]:
    samples = dataset.get("SamplesPerPixel") or 1
    return (dataset.Rows, dataset.Columns) + ((samples,) if samples > 1 else ())


def _rle(frame: bytes, dataset: Dataset) -> np.ndarray:
    shape, dtype = _shape(dataset), np.dtype(f"<u{dataset.BitsAllocated // 8}")
    if len(shape) == 3:
        return dataset.pixel_array
    size = shape[0] * shape[1]
    return np.frombuffer(imagecodecs.dicomrle_decode(frame, dtype, out=size * dtype.itemsize), dtype).reshape(shape)


def _codestream(decode: Callable[..., np.ndarray]) -> Callable[[bytes, Dataset], np.ndarray]:
    def decoder(frame: bytes, dataset: Dataset) -> np.ndarray:
        # libjpeg would fill the rest of a truncated picture with grey.
        if _END_OF_IMAGE not in frame[-1024:]:
            raise UnreadableError("the compressed picture was cut short; export the file again")
        values = decode(frame)
        if values.shape != _shape(dataset):
            raise UnreadableError(
                "the compressed picture is not the size that the header states; export the file again"
            )
        return values

    return decoder


def _keep_stored_bits(values: np.ndarray, dataset: Dataset) -> np.ndarray:
    """JPEG, JPEG-LS and RLE know nothing of signs, so a signed image's sign bit is extended here."""
    if dataset.get("PixelRepresentation") != 1 or values.dtype.kind == "i":
        return values
    unused = max(8 * values.itemsize - dataset.BitsStored, 0)
    return (values << unused).view(f"i{values.itemsize}") >> unused


_DECODERS: dict[uid.UID, Callable[[bytes, Dataset], np.ndarray]] = {
    uid.RLELossless: _rle,
    **dict.fromkeys(uid.JPEGTransferSyntaxes, _codestream(lambda frame: imagecodecs.jpeg_decode(frame))),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, _codestream(lambda frame: imagecodecs.jpegls_decode(frame))),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, _codestream(lambda frame: imagecodecs.jpeg2k_decode(frame))),
}
